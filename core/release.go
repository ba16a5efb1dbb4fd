package core

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
)

// Release breaks a job's lease, whoever holds it, and makes the job ready at no cost in attempts. If a
// live worker is running the job, it waits until that worker has stopped it.
func (q *Queue) Release(ctx context.Context, id JobID) error {
	return q.runUntilClosed(ctx, func(ctx context.Context) error {
		held, err := q.stopHolder(ctx, id, registry.Release)
		if err != nil {
			return err
		}
		return q.store.WithJob(ctx, id, func(job store.Entry) error {
			switch state := job.Name.State; {
			case held && state != Receipt && state != Dead:
				return nil // the worker has released it, and any lease now is a new one
			case state != Leased:
				return errs.New(ErrInvalid, "job %s is not leased: its state is %s", id, state)
			}
			t := ticket.Transition{Operation: ticket.Release, From: job.Name, To: store.Released(job.Name)}
			return q.store.Finish(q.store.Begin(ctx, job.Path, t))
		})
	})
}
