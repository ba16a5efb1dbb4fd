package core

import (
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/store"
)

// WorkerID names one call of [Work], in all of its queues.
type WorkerID string

// Worker describes a call of [Work] that is running, in any process.
type Worker struct {
	ID          WorkerID
	Host        string
	PID         int // as the worker sees it, which in a container is not as others do
	Started     time.Time
	Concurrency int
	// Contains and Metadata are its filter, as in [WorkOptions].
	Contains string
	Metadata Metadata
	StopAt   time.Time    // when it takes no more jobs; zero unless it has been told to stop
	Jobs     []RunningJob // those of this queue, oldest first
}

// RunningJob is a job that a worker holds.
type RunningJob struct {
	ID      JobID
	Attempt uint32
	Started time.Time
}

// Workers lists the queue's live workers, oldest first. One that is killed is gone at once.
func (q *Queue) Workers() ([]Worker, error) {
	return call(q, func() (workers []Worker, err error) {
		listed, err := registry.List(q.store.Disk)
		for _, l := range listed {
			worker := Worker{WorkerID(l.ID), l.Host, l.PID, l.Started, l.Concurrency, l.Filter, l.Metadata, l.StopAt, nil}
			for _, job := range l.Jobs {
				worker.Jobs = append(worker.Jobs, RunningJob(job))
			}
			workers = append(workers, worker)
		}
		return workers, err
	})
}

// StopWorker tells a worker to take no more jobs after a delay, and to end when those it has are
// finished. It returns once the worker has heard, and fails with [ErrNotFound] if there is none.
func (q *Queue) StopWorker(ctx context.Context, id WorkerID, after time.Duration) error {
	_, err := q.sendOrder(ctx, id, registry.Order{Action: registry.Stop, At: q.store.Sys.Now().Add(max(after, 0))})
	return err
}

// SetWorkerFilter replaces a worker's [WorkOptions].Contains; "" removes it. It returns once the new
// filter is in force, and fails with [ErrNotFound] if there is no such worker.
func (q *Queue) SetWorkerFilter(ctx context.Context, id WorkerID, contains string) error {
	if err := checkWorkFilter(contains); err != nil {
		return err
	} else if !utf8.ValidString(contains) {
		return errs.New(ErrInvalid, "a running worker can only be given a filter that is valid UTF-8")
	}
	obeyed, err := q.sendOrder(ctx, id, registry.Order{Action: registry.SetFilter, Filter: contains})
	if err == nil && !obeyed {
		err = errs.New(ErrNotFound, "worker %s ended before it could change its filter", id)
	}
	return err
}

func (q *Queue) sendOrder(ctx context.Context, id WorkerID, order registry.Order) (obeyed bool, err error) {
	workers, err := q.Workers()
	if err != nil {
		return false, err
	} else if !slices.ContainsFunc(workers, func(w Worker) bool { return w.ID == id }) {
		return false, errs.New(ErrNotFound, "%s has no live worker %q; `steadq workers` lists them", q.Dir(), id)
	}
	err = q.runUntilClosed(ctx, func(ctx context.Context) (err error) {
		obeyed, err = registry.Send(ctx, q.store.Disk, string(id), order)
		return err
	})
	return obeyed, err
}

// Cancel has a worker stop a running job and bury it, and waits until it has. It fails with
// [ErrInvalid] if no live worker holds the job, or if the job ends some other way first. After any
// other error the worker may still have been told.
func (q *Queue) Cancel(ctx context.Context, id JobID) error {
	return q.runUntilClosed(ctx, func(ctx context.Context) error {
		// A worker shows a job only once its claim is durable, so a fresh lease may seem to have no holder.
		const patience = time.Second
		deadline := q.store.Sys.Boottime() + patience
		return gate.Poll(ctx, func() (done bool, err error) {
			held, err := q.stopHolder(ctx, id, registry.Cancel)
			if err != nil {
				return false, err
			}
			err = q.store.WithJob(ctx, id, func(job store.Entry) error {
				switch name := job.Name; {
				case held && name.State == Dead:
					done = true
					return q.vouchFor(ctx, job)
				case held && name.State == Receipt:
					return errs.New(ErrInvalid, "job %s was acked before it could be cancelled", id)
				case name.State != Leased:
					return errs.New(ErrInvalid, "job %s is not running: its state is %s; `steadq remove` deletes a job that waits", id, name.State)
				case !held && q.store.Sys.Boottime() >= deadline:
					return errs.New(ErrInvalid, "job %s is leased, but not by a live worker; `steadq release` takes it back", id)
				}
				return nil
			})
			return done, err
		})
	})
}

// stopHolder has the live worker that holds a job, if there is one, cancel or release it, and waits
// until that attempt is over. The job may have been acked instead. It needs q.enter.
func (q *Queue) stopHolder(ctx context.Context, id JobID, action registry.Action) (held bool, err error) {
	worker, attempt, err := q.holderOf(id)
	if worker == "" {
		return false, err
	}
	if _, err := registry.Send(ctx, q.store.Disk, worker, registry.Order{Action: action, Job: id}); err != nil {
		return true, err
	}
	return true, gate.Poll(ctx, func() (bool, error) {
		_, now, err := q.holderOf(id)
		return now != attempt, err
	})
}

func (q *Queue) holderOf(id JobID) (worker string, attempt registry.Running, err error) {
	workers, err := registry.List(q.store.Disk)
	for _, w := range workers {
		for _, job := range w.Jobs {
			if job.ID == id && job.Started.After(attempt.Started) { // an earlier holder has lost its lease
				worker, attempt = w.ID, job
			}
		}
	}
	return worker, attempt, err
}

// workerPhases sweep what workers leave under ext/.
func workerPhases() []recovery.Phase {
	return []recovery.Phase{{Name: "workers", Run: registry.Sweep}, {Name: "history", Run: history.Sweep}}
}
