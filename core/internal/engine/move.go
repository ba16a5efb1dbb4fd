package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/counters"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Move sends a ready, delayed or dead job to another queue.
func (e *Engine) Move(ctx context.Context, id names.JobID, to *Engine) error {
	return e.moving(ctx, to, func() error {
		return e.Catalog.WithJob(ctx, id, func(entry catalog.Entry) error { return e.moveWaiting(ctx, entry, to) })
	})
}

func (e *Engine) moveWaiting(ctx context.Context, entry catalog.Entry, to *Engine) error {
	if job := entry.Name; job.State == names.Leased || job.State == names.Receipt {
		return errs.New(errs.ErrInvalid, "job %s cannot be moved: its state is %s", job.ID, job.State)
	}
	o, err := e.Store.OpenVerified(ctx, entry)
	if err != nil {
		return err
	}
	o.Close()
	if err := e.Rules.CheckMove(o); err != nil {
		return err
	}
	if err := e.Store.SyncOrigins(entry); err != nil {
		return err
	}
	return e.transfer(ctx, o, to)
}

// Move settles the lease by sending its job to another queue.
func (l *Lease) Move(to *Engine) error {
	ctx, cancel := context.WithTimeout(context.Background(), ownWait)
	defer cancel()
	l.turn.Hold()
	defer l.turn.Leave()
	return l.e.moving(ctx, to, func() error {
		err := l.atCurrentName(func(held store.Object) error { return l.e.transfer(ctx, &held, to) })
		if err == nil {
			l.drop()
		}
		return err
	})
}

// MoveAsDead is Move to a dead-letter queue. It leaves a note of that, and takes the job's failures along
// as far as it can: they are advisory.
func (l *Lease) MoveAsDead(to *Engine) error {
	id := l.Snapshot().Name.ID
	note := func() error { return history.NoteDeadLetter(l.e.Dir, to.Dir, id) }
	if err := l.e.Run(func() error { return l.e.WithRoom(note) }); err != nil {
		return store.Incidental(err)
	}
	failures, _ := Call(l.e, func() ([]history.Entry, error) { return history.Read(l.e.Dir, id) })
	if err := l.Move(to); err != nil {
		return err
	}
	l.e.Counters.Count(counters.Buries)
	_ = to.RecordFailures(id, failures...)
	return nil
}

func (e *Engine) transfer(ctx context.Context, o *store.Object, to *Engine) error {
	txn, err := e.Intents.BeginWith(ctx, o)
	if err != nil {
		return err
	}
	defer txn.Close()
	if err := to.Rules.ExpectMovedIn(o); err != nil {
		return err
	}
	transfer, err := e.Store.NewTransfer(o, to.Store)
	if err != nil {
		return err
	}
	defer transfer.Close()
	target, err := to.admitPut(lookAgain)
	if err != nil {
		return err
	}
	if limit := target.PayloadLimit(to.Format); o.Header.PayloadLength > limit {
		return store.TooLarge(limit)
	}
	err = transfer.Commit(ctx)
	to.Recount()
	if o.Name.State == names.Delayed {
		e.Recount()
	}
	if err != nil {
		return err
	}
	if o.Name.Attempt > 0 {
		_ = history.Remove(e.Dir, o.Name.ID) // or else it is swept
		attachments.Erase(e.Dir, o.Name)
	}
	e.Rules.Left(ctx, []rule.Departure{{Job: o}})
	return nil
}

// moving runs move with both queues open, and after noting that a job is about to leave this one.
func (e *Engine) moving(ctx context.Context, to *Engine, move func() error) error {
	if err := to.Enter(); err != nil {
		return err
	}
	defer to.Leave()
	if err := e.Enter(); err != nil {
		return err
	}
	defer e.Leave()
	// Before any lock is held, or two moves in opposite directions could wait for each other.
	if err := cmp.Or(to.Disk.Healthy(), to.Store.MergeOncePerBoot(ctx)); err != nil {
		return err
	}
	if err := e.Forget(ctx); err != nil {
		return err
	}
	for {
		// The other queue is on the same disk, and some of the room goes to its own directories.
		if err := e.WithRoom(move); !errors.Is(err, errs.ErrNoSpace) || !reserve.Lend(to.Disk) {
			return err
		}
	}
}
