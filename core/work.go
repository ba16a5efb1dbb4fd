package core

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/schedule"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/worker"
)

const (
	// MaxConcurrency is how many jobs one call of [Work] can run at once.
	MaxConcurrency = 10_000
	maxWeight      = 1_000_000
	// defaultWorkLease is longer than that of a single claim because it is the original's.
	defaultWorkLease = time.Minute
)

// WorkOptions configures [Work]. The zero value, or nil, is the default.
type WorkOptions struct {
	// Concurrency is how many jobs run at once. Default 1.
	Concurrency int
	// Lease is how long a job stays taken if this process is suspended. It is renewed while the handler
	// runs. If the process dies, any other worker takes the job back at once. Default: the queue's, or 1 minute.
	Lease time.Duration
	// ForgiveCrashes has the jobs that are taken back from this worker released, at no cost in attempts.
	// A job that itself kills the worker is then tried for ever.
	ForgiveCrashes bool
	// Timeout ends the handler's context, for a job that has no timeout of its own. Default: none.
	Timeout time.Duration
	// Backoff spaces the retries of a job that fails.
	Backoff Backoff
	// DeadLetter is a queue on the same filesystem, to which a job is moved when the handler fails its
	// last attempt. A job that cannot be moved, is buried, or dies by its lease's expiry stays here, dead.
	DeadLetter *Queue
	// Weights gives each queue its share of the jobs, from 1 to 1,000,000. Default: equal shares.
	Weights []int

	// Contains and Metadata select jobs as in [Filter]. The others are left untouched.
	Contains string
	Metadata Metadata
	// AnyOf narrows that, unless it is empty, to the jobs that have all the metadata of one of its elements.
	AnyOf []Metadata
	// Reverse takes the newest jobs first, within each priority.
	Reverse bool
	// DelayStart is a wait before the first job. DelayBetween is one after each job, in its slot.
	DelayStart, DelayBetween time.Duration

	// MaxJobs ends the work after so many attempts. Default: no limit.
	MaxJobs int
	// UntilEmpty ends the work once no selected job is ready, leased or waiting for a retry.
	// Work that is stopped sooner returns [ErrStopped].
	UntilEmpty bool
	// NoWait ends the work as soon as no job can be taken, or a queue reports any error.
	NoWait bool
	// Stop, once it is closed, ends the work as [Queue.StopWorker] does: running jobs finish undisturbed.
	Stop <-chan struct{}
	// Finish is how long running jobs go on undisturbed after Work's context has ended. Default: not at all.
	Finish time.Duration

	// OnResult is told how each attempt ended, once that is durable. Calls may overlap.
	OnResult func(TaskResult)
	// OnReap is told of each job that dies with no attempt of this worker's, because the worker found its
	// last lease abandoned or the job past running. Calls may overlap.
	OnReap func(TaskResult)
	// Logger gets panics, deaths and the trouble that the loop rides out. Default: [slog.Default].
	Logger *slog.Logger
}

// Work is the function [Work] for one queue.
func (q *Queue) Work(ctx context.Context, handler Handler, options *WorkOptions) error {
	return Work(ctx, []*Queue{q}, handler, options)
}

// Work runs handler on the jobs of the queues until ctx ends, an option says so, or an operator stops
// it, and then returns nil (but see [ErrStopped]). It renews leases, keeps the queues tidy, waits out a
// full disk and I/O errors, and resolves unknown outcomes. It returns an [*UnknownOutcomeError] only
// if that fails.
//
// When ctx ends it takes no more jobs. After [WorkOptions].Finish the handlers' contexts end too, and a job
// whose handler then fails is released, at no cost in attempts. Work always waits for its handlers.
func Work(ctx context.Context, queues []*Queue, handler Handler, options *WorkOptions) error {
	o := orZero(options)
	if err := o.check(queues, handler); err != nil {
		return err
	}
	if err := checkDistinct(queues); err != nil {
		return err
	}
	sources := make([]worker.Source, len(queues))
	for i, q := range queues {
		err := q.engine.Keep()
		if err != nil {
			return err
		}
		defer q.engine.LetGo()
		if sources[i], err = o.source(q, handler); err != nil {
			return err
		}
		if len(o.Weights) > 0 {
			sources[i].Weight = o.Weights[i]
		}
	}
	return publicError(worker.Run(ctx, sources, o.worker(queues[0])))
}

func (o *WorkOptions) source(q *Queue, handler Handler) (worker.Source, error) {
	lease, err := call(q, func() (time.Duration, error) {
		current, err := q.dir.Settings.Get()
		if err != nil {
			return 0, err
		}
		return current.LeaseDuration(cmp.Or(o.Lease, current.Lease, defaultWorkLease))
	})
	if err == nil && o.DeadLetter != nil {
		err = checkDeadLetter(q, o.DeadLetter)
	}
	tasks := &taskMaker{q, handler, o.OnResult, o.OnReap}
	return worker.Source{
		Queue: q.engine, Name: q.Dir(), Weight: 1, Lease: lease, NewTask: tasks.newTask, Reaped: tasks.reaped,
		Schedules: schedule.Of(q.engine),
	}, err
}

func (o *WorkOptions) worker(first *Queue) worker.Options {
	filter := engine.Filter{Contains: o.Contains, Metadata: o.Metadata, AnyOf: o.AnyOf}
	return worker.Options{
		Sys: first.dir.Sys, Logger: cmp.Or(o.Logger, slog.Default()), Concurrency: max(o.Concurrency, 1),
		Timeout: o.Timeout, Backoff: settings.Backoff(o.Backoff), DeadLetter: orZero(o.DeadLetter).engine,
		Selection:  engine.Selection{Filter: filter, NewestFirst: o.Reverse},
		DelayStart: o.DelayStart, DelayBetween: o.DelayBetween,
		MaxJobs: o.MaxJobs, UntilEmpty: o.UntilEmpty, NoWait: o.NoWait,
		Finish: o.Finish, Stop: o.Stop, ForgiveCrashes: o.ForgiveCrashes,
	}
}

func (o *WorkOptions) check(queues []*Queue, handler Handler) error {
	switch {
	case len(queues) == 0 || slices.Contains(queues, nil) || handler == nil:
		return errs.New(ErrInvalid, "work needs a queue and a handler")
	case o.Concurrency < 0 || o.Concurrency > MaxConcurrency:
		return errs.New(ErrInvalid, "concurrency is from 1 to %d, not %d", MaxConcurrency, o.Concurrency)
	case min(o.Timeout, o.DelayStart, o.DelayBetween, o.Finish) < 0 || o.MaxJobs < 0:
		return errs.New(ErrInvalid, "a timeout, a delay or a number of jobs cannot be negative")
	case len(o.Weights) > 0 && len(o.Weights) != len(queues):
		return errs.New(ErrInvalid, "give one weight for each queue: that is %d, not %d", len(queues), len(o.Weights))
	case slices.ContainsFunc(o.Weights, func(weight int) bool { return weight < 1 || weight > maxWeight }):
		return errs.New(ErrInvalid, "a weight is from 1 to %d, so that no queue starves", maxWeight)
	}
	return checkWorkFilter(o.Contains)
}

// checkDistinct compares directories, not ids, since a copy of a queue has the same id.
func checkDistinct(queues []*Queue) error {
	if len(queues) == 1 {
		return nil
	}
	seen := map[[2]uint64]bool{}
	for _, q := range queues {
		root, err := q.engine.StatRoot()
		if err != nil {
			return err
		}
		place := [2]uint64{root.Device, root.Inode}
		if seen[place] {
			return errs.New(ErrInvalid, "the queue %s is given twice; to favour it, give it a weight", q.Dir())
		}
		seen[place] = true
	}
	return nil
}

func checkWorkFilter(text string) error {
	if len(text) > engine.FilterSpan {
		return errs.New(ErrInvalid, "a filter of %d bytes can match nothing: only the first %d of a payload are searched",
			len(text), engine.FilterSpan)
	}
	return nil
}

// checkDeadLetter refuses at the start what would otherwise show only when a job dies.
func checkDeadLetter(from, to *Queue) error {
	if from.ID() == to.ID() {
		return errs.New(ErrInvalid, "%s cannot be the dead-letter queue of a worker that takes jobs from it; name another",
			to.Dir())
	}
	var devices [2]uint64
	for i, q := range []*Queue{from, to} {
		root, err := q.engine.StatRoot()
		if err != nil {
			return err
		}
		devices[i] = root.Device
	}
	if devices[0] != devices[1] {
		return errs.New(ErrInvalid, "the dead-letter queue %s must be on the same filesystem as %s, "+
			"so that one rename can move a job", to.Dir(), from.Dir())
	}
	return nil
}
