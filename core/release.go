package core

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
)

// Release breaks a job's lease, whoever holds it, and makes the job ready at no cost in attempts. If a
// live worker is running the job, it waits until that worker has stopped it. A worker that has been
// told may release the job even though Release then fails.
func (q *Queue) Release(ctx context.Context, id JobID) error {
	return q.runUntilClosed(ctx, func(ctx context.Context) error {
		var lease store.Entry
		if err := q.store.WithJob(ctx, id, func(job store.Entry) error { lease = job; return nil }); err != nil {
			return err
		}
		held, err := q.stopHolder(ctx, id, registry.Release)
		if err != nil {
			return err
		}
		return q.store.WithJob(ctx, id, func(job store.Entry) error {
			switch state := job.Name.State; {
			case state == Leased && (!held || job.Name.Token == lease.Name.Token): // the worker may have died instead
				t := ticket.Transition{Operation: ticket.Release, From: job.Name, To: store.Released(job.Name)}
				return q.store.Finish(q.store.Begin(ctx, job.Path, t))
			case held && state != Receipt && state != Dead:
				return q.vouchFor(ctx, job)
			default:
				return errs.New(ErrInvalid, "job %s is not leased: its state is %s", id, state)
			}
		})
	})
}

// vouchFor makes durable the name that a worker gave a job it held. The worker may have died before
// its barrier, or given up after that failed.
func (q *Queue) vouchFor(ctx context.Context, job store.Entry) error {
	lock, err := q.store.LockRecovery(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	left := q.store.EntryOf(store.Released(job.Name)).Path.Dir // a lease is kept among the ready jobs
	return q.store.Stabilize(job, left)
}
