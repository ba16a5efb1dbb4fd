package engine

import (
	"context"
	"errors"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// madeRoom reports whether err is a full disk on which some space has now been freed, so that the step
// is worth repeating. It is for the steps that drain a queue, never for a put.
func (e *Engine) madeRoom(err error) bool { return errors.Is(err, errs.ErrNoSpace) && e.room.Make() }

// WithRoom runs do, and again for as long as it finds the disk full and room can be made. The caller
// has entered.
func (e *Engine) WithRoom(do func() error) error {
	for {
		if err := do(); !e.madeRoom(err) {
			return err
		}
	}
}

// Floor returns the wall floor for a step that drains the queue. The caller has entered.
func (e *Engine) Floor(ctx context.Context) (uint64, error) {
	for {
		if floor, err := e.Wall.Floor(ctx); !e.madeRoom(err) {
			return floor, err
		}
	}
}

// Rename is [store.Store.Begin] for a step that drains the queue. The caller has entered.
func (e *Engine) Rename(ctx context.Context, from names.Path, t ticket.Transition) (*store.Change, error) {
	for {
		if change, err := e.Store.Begin(ctx, from, t); !e.madeRoom(err) {
			return change, err
		}
	}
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
