package core

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/steadq-go/steadq/core/internal/admin"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/registry"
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
	// JobsElsewhere is how many jobs it holds in its other queues, as of a fifth of a second ago.
	JobsElsewhere int
}

// RunningJob is a job that a worker holds.
type RunningJob struct {
	ID       JobID
	Attempt  uint32
	Started  time.Time
	Progress Progress
}

// Workers lists the queue's live workers, oldest first. One that is killed is gone at once.
func (q *Queue) Workers() ([]Worker, error) {
	return call(q, func() (workers []Worker, err error) {
		listed, err := admin.Workers(q.engine)
		for _, l := range listed {
			worker := Worker{
				WorkerID(l.ID), l.Host, l.PID, l.Started, l.Concurrency, l.Filter, l.Metadata, l.StopAt, nil, l.Elsewhere,
			}
			for _, job := range l.Jobs {
				progress := q.progressOf(job.ID, job.Attempt, job.Started)
				worker.Jobs = append(worker.Jobs, RunningJob{job.ID, job.Attempt, job.Started, progress})
			}
			workers = append(workers, worker)
		}
		return workers, err
	})
}

// StopWorker tells a worker to take no more jobs after a delay, and to end when those it has are
// finished. It returns once the worker has heard, and fails with [ErrNotFound] if there is none.
//
// A worker that is suspended cannot answer this or any other order. After 8 s the error says so, and
// matches [context.DeadlineExceeded], and the order stands.
func (q *Queue) StopWorker(ctx context.Context, id WorkerID, after time.Duration) error {
	_, err := q.sendOrder(ctx, id, registry.Order{Action: registry.Stop, At: q.dir.Sys.Now().Add(max(after, 0))})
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
	err = q.runUntilClosed(ctx, func(ctx context.Context) (err error) {
		obeyed, err = admin.SendOrder(ctx, q.engine, string(id), order)
		return err
	})
	return obeyed, err
}

// Cancel has a worker stop a running job and bury it, and waits until it has. It fails with
// [ErrInvalid] if no live worker holds the job, or if the job ends some other way first. After any
// other error the worker may still have been told.
func (q *Queue) Cancel(ctx context.Context, id JobID) error {
	return q.CancelAttempt(ctx, RunningJob{ID: id})
}

// CancelAttempt is [Queue.Cancel] for one attempt, as [Queue.Workers] gave it. If that is over, it fails
// with [ErrInvalid], and a later attempt goes on.
func (q *Queue) CancelAttempt(ctx context.Context, attempt RunningJob) error {
	return q.runUntilClosed(ctx, func(ctx context.Context) error {
		return admin.Cancel(ctx, q.engine, attempt.ID, attempt.Started)
	})
}
