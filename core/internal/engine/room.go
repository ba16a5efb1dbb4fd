package engine

import (
	"context"
	"errors"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// madeRoom reports whether err is a full disk on which some space has now been freed, so that the step
// is worth repeating. It is for the steps that drain a queue, never for a put.
func (e *Engine) madeRoom(err error) bool {
	if errors.Is(err, reserve.ErrKept) {
		return e.room.Shed()
	}
	return errors.Is(err, errs.ErrNoSpace) && e.room.Make()
}

// WithRoom runs do, and again for as long as it finds the disk full and room can be made. The caller
// has entered.
func (e *Engine) WithRoom(do func() error) error {
	err := do()
	if !errors.Is(err, errs.ErrNoSpace) {
		return err
	}
	for e.madeRoom(err) {
		err = do()
	}
	_ = reserve.Protect(e.Disk) // at once, or the room would go to whoever comes next
	return err
}

// Floor returns the wall floor for a step that drains the queue, and so may make room on a full disk.
// The caller has entered.
func (e *Engine) Floor(ctx context.Context) (uint64, error) { return e.floor(ctx, lookAgain) }

func (e *Engine) floor(ctx context.Context, l look) (floor uint64, err error) {
	if floor, known := e.knownFloor(l); known {
		return floor, nil
	}
	err = e.WithRoom(func() error {
		floor, err = e.Wall.Floor(ctx)
		return err
	})
	return floor, err
}

// Rename is [store.Store.Begin] for a step that drains the queue, and so may make room on a full disk.
// The caller has entered.
func (e *Engine) Rename(ctx context.Context, from names.Path, t ticket.Transition) (change *store.Change, err error) {
	err = e.WithRoom(func() error {
		change, err = e.Store.Begin(ctx, from, t)
		return err
	})
	return change, err
}

// retryWithoutRoom reports whether a settlement that has no room to delay its job is worth repeating. A
// backoff is only a policy, so it is dropped. A time that was asked for may borrow from the reserve.
func (e *Engine) retryWithoutRoom(how *Settlement, to names.Name, failure error) bool {
	switch {
	case to.State != names.Delayed || !errors.Is(failure, errs.ErrNoSpace):
		return false
	case how.Backoff != nil:
		*how = Settlement{Kind: how.Kind}
		return true
	}
	return reserve.Lend(e.Disk)
}

// Apply is [store.Store.Apply] for such a step.
func (e *Engine) Apply(ctx context.Context, from names.Path, t ticket.Transition) error {
	return e.WithRoom(func() error { return e.Store.Apply(ctx, from, t) })
}

// quarantine is [store.Store.Quarantine] for such a step.
func (e *Engine) quarantine(cause error) (corrupt bool, err error) {
	for {
		if corrupt, err := e.Store.Quarantine(cause); !e.madeRoom(err) {
			return corrupt, err
		}
	}
}
