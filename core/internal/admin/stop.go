package admin

import (
	"context"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Release breaks a job's lease at no cost in attempts, having had any live worker stop it first.
func Release(ctx context.Context, e *engine.Engine, id names.JobID) error {
	var lease catalog.Entry
	err := e.Catalog.WithJob(ctx, id, func(job catalog.Entry) error {
		lease = job
		return nil
	})
	if err != nil {
		return err
	}
	held, err := stopHolder(ctx, e, id, time.Time{}, registry.Release)
	if err != nil {
		return err
	}
	return e.Catalog.WithJob(ctx, id, func(job catalog.Entry) error {
		switch state := job.Name.State; {
		case state == names.Leased && (!held || job.Name.Token == lease.Name.Token): // the worker may have died instead
			t := ticket.Transition{Operation: ticket.Release, From: job.Name, To: ticket.Released(job.Name)}
			return e.Apply(ctx, job.Path, t)
		case held && state != names.Receipt && state != names.Dead:
			return stabilizeSettled(ctx, e, job)
		default:
			return errs.New(errs.ErrInvalid, "job %s is not leased: its state is %s", id, state)
		}
	})
}

// Cancel has a worker stop a running job and bury it, and waits until it has. Unless started is zero,
// it stops only the attempt that began then.
func Cancel(ctx context.Context, e *engine.Engine, id names.JobID, started time.Time) error {
	// A worker shows a job only once its claim is durable, so a fresh lease may seem to have no holder.
	const patience = time.Second
	deadline := e.Sys.Boottime() + patience
	return gate.Await(ctx, "a worker to show job "+id.String(), func() (done bool, err error) {
		held, err := stopHolder(ctx, e, id, started, registry.Cancel)
		if err != nil {
			return false, err
		}
		err = e.Catalog.WithJob(ctx, id, func(job catalog.Entry) error {
			switch state := job.Name.State; {
			case held && state == names.Dead:
				done = true
				return stabilizeSettled(ctx, e, job)
			case held && state == names.Receipt:
				return errs.New(errs.ErrInvalid, "job %s was acked before it could be cancelled", id)
			case !started.IsZero():
				return errs.New(errs.ErrInvalid, "that attempt of job %s is over, and the job is now %s", id, state)
			case state != names.Leased:
				return errs.Remove.Errorf(errs.ErrInvalid, "job %s is not running: its state is %s", id, state)
			case !held && e.Sys.Boottime() >= deadline:
				return errs.Release.Errorf(errs.ErrInvalid, "job %s is leased, but not by a live worker", id)
			}
			return nil
		})
		return done, err
	})
}

// stabilizeSettled makes durable the name that a worker gave a job it held. The worker may have died
// before its barrier, or given up after that failed.
func stabilizeSettled(ctx context.Context, e *engine.Engine, job catalog.Entry) error {
	lock, err := e.Store.AvoidRecovery(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	left := e.Format.Path(ticket.Released(job.Name)).Dir // a lease is kept among the ready jobs
	return e.Store.Stabilize(job, left)
}

// stopHolder has the live worker that holds a job, if there is one, cancel or release it, and waits
// until that attempt is over. The job may have been acked instead.
func stopHolder(
	ctx context.Context, e *engine.Engine, id names.JobID, started time.Time, action registry.Action,
) (held bool, err error) {
	worker, attempt, err := holderOf(e, id)
	if worker.ID == "" || !started.IsZero() && !started.Equal(attempt.Started) {
		return false, err
	}
	order := registry.Order{Action: action, Job: id, Started: started}
	if _, err := registry.Send(ctx, e.Disk, worker, order); err != nil {
		return true, err
	}
	// The job may take its grace to stop, and the worker may be suspended meanwhile.
	const pingEvery = time.Second
	heard := e.Sys.Boottime()
	return true, gate.Await(ctx, "worker "+worker.ID+" to stop job "+id.String(), func() (bool, error) {
		_, now, err := holderOf(e, id)
		if err == nil && now == attempt && e.Sys.Boottime()-heard >= pingEvery {
			_, err = registry.Send(ctx, e.Disk, worker, registry.Order{Action: registry.Ping})
			heard = e.Sys.Boottime()
		}
		return now != attempt, err
	})
}

func holderOf(e *engine.Engine, id names.JobID) (worker registry.Record, attempt registry.Running, err error) {
	workers, err := Workers(e)
	for _, w := range workers {
		for _, job := range w.Jobs {
			if job.ID == id && job.Started.After(attempt.Started) { // an earlier holder has lost its lease
				worker, attempt = w.Record, job
			}
		}
	}
	return worker, attempt, err
}

// Workers lists the live workers, oldest first.
func Workers(e *engine.Engine) ([]registry.Listed, error) { return registry.List(e.Disk) }

// SendOrder waits until a worker has acted on an order, and reports false if it ended first.
func SendOrder(ctx context.Context, e *engine.Engine, worker string, order registry.Order) (obeyed bool, err error) {
	workers, err := Workers(e)
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(workers, func(w registry.Listed) bool { return w.ID == worker })
	if i < 0 {
		return false, errs.ListWorkers.Errorf(errs.ErrNotFound, "%s has no live worker %q", e.Root, worker)
	}
	return registry.Send(ctx, e.Disk, workers[i].Record, order)
}
