package core

import (
	"cmp"
	"context"

	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
)

// Move sends a ready, delayed or dead job to another queue on the same filesystem, where it is ready,
// with the same id and fresh attempts. It is never in both queues or in neither. Its key is freed, and
// it takes no key or group with it. It has not succeeded: it holds its group back until its id is given
// to [Queue.Remove].
func (q *Queue) Move(ctx context.Context, id JobID, to *Queue) error {
	return q.moving(ctx, to, func() error {
		return q.store.WithJob(ctx, id, func(entry store.Entry) error {
			if state := entry.Name.State; state == Leased || state == Receipt {
				return errs.New(ErrInvalid, "job %s cannot be moved: its state is %s", id, state)
			}
			o, err := q.store.OpenVerified(ctx, entry)
			if err != nil {
				return err
			}
			o.Close()
			if ties := coord.TiesOf(o.Extension.Metadata); ties.WaitsForGroup(entry.Name.NotBefore) {
				return errs.New(ErrInvalid, "job %s waits for group %q, and only the first lease after that is complete can free it; `steadq group` shows what is left", id, ties.After)
			}
			return q.transfer(ctx, o, to)
		})
	})
}

// Move settles the lease by sending its job to another queue, as [Queue.Move] does.
func (l *Lease) Move(to *Queue) error {
	ctx := context.Background()
	l.turn.Hold()
	defer l.turn.Leave()
	return l.q.moving(ctx, to, func() error {
		err := l.atCurrentName(func(held store.Object) error { return l.q.transfer(ctx, &held, to) })
		if err == nil {
			l.drop()
		}
		return err
	})
}

func (q *Queue) transfer(ctx context.Context, o *store.Object, to *Queue) error {
	if err := to.coord.ExpectGuest(o); err != nil {
		return err
	}
	return q.store.Transfer(ctx, o, to.store)
}

// moving runs move with both queues open, and after noting that a job is about to leave this one.
func (q *Queue) moving(ctx context.Context, to *Queue, move func() error) error {
	if to == nil {
		return errs.New(ErrInvalid, "a move needs a queue to move to")
	}
	if err := to.enter(); err != nil {
		return err
	}
	defer to.leave()
	return q.run(func() error {
		// Before any lock is held, or two moves in opposite directions could wait for each other.
		if err := cmp.Or(to.store.Disk.Healthy(), to.store.MergeOncePerBoot(ctx)); err != nil {
			return err
		}
		return q.forgetting(ctx, func() error { return q.coord.Exclusively(ctx, move) })
	})
}
