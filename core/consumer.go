package core

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/order"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

const (
	pausePoll = 100 * time.Millisecond
	// maxChoreRounds bounds the reaping and promoting that one claim does before it takes a job.
	maxChoreRounds = 16
	// maxRejected bounds the memory of a filter's refusals, at some 40 MiB.
	maxRejected = 1 << 20
)

// matcher sees a job before its payload is verified, and must always say the same of it.
type matcher func(*store.Object) (bool, error)

// consumer takes jobs in order. It is safe for many goroutines, and its methods need q.enter.
type consumer struct {
	q     *Queue
	view  *order.View
	match matcher // nil takes every job

	mu       sync.Mutex
	rejected map[JobID]struct{}
}

func (q *Queue) newConsumer(match matcher, newestFirst bool) *consumer {
	return &consumer{q: q, view: order.New(q.store, newestFirst), match: match, rejected: map[JobID]struct{}{}}
}

func (c *consumer) close() { c.view.Close() }

// claim renames the first job that it can to a lease, and leaves the barrier to the caller.
func (c *consumer) claim(ctx context.Context, duration time.Duration, wait bool) (operation, error) {
	for {
		op, err := c.tryClaim(ctx, duration, wait)
		if !wait || !errors.Is(err, ErrEmpty) {
			return op, err
		}
		if err := c.wait(ctx); err != nil {
			return operation{}, err
		}
	}
}

// wait returns when a claim may succeed. It fails when ctx ends or the queue is closed.
func (c *consumer) wait(ctx context.Context) error {
	waiting, cancel := c.q.untilClosed(ctx)
	defer cancel()
	settings, err := c.q.store.Settings()
	if err == nil && c.q.paused(settings) {
		err = gate.Sleep(waiting, pausePoll)
	} else if err == nil {
		err = c.view.Wait(waiting)
	}
	if ctx.Err() == nil && waiting.Err() != nil {
		return c.q.errClosed()
	}
	return err
}

func (q *Queue) paused(settings store.Settings) bool {
	return settings.PausedUntil != 0 && wall.Nanos(q.store.Sys.Now()) < settings.PausedUntil
}

// admitClaim returns how long a new lease is to last, unless none may be given.
func (q *Queue) admitClaim(ctx context.Context, asked time.Duration) (time.Duration, error) {
	settings, err := q.store.Settings()
	if err != nil {
		return 0, err
	}
	duration, err := leaseDuration(asked, settings)
	if err = cmp.Or(err, q.store.Disk.Healthy()); err != nil {
		return 0, err
	}
	if q.paused(settings) {
		return 0, errs.New(ErrEmpty, "queue empty: %s is paused; `steadq resume` ends that", q.Dir())
	}
	return duration, q.store.MergeOncePerBoot(ctx)
}

// tryClaim passes over a job that it cannot read or move, so that one bad file never stops the
// others. It reports the failure only in place of "empty".
func (c *consumer) tryClaim(ctx context.Context, duration time.Duration, willWait bool) (operation, error) {
	duration, err := c.q.admitClaim(ctx, duration)
	if err != nil {
		return operation{}, err
	}
	var passed []names.Path
	var failure error
	defer func() { c.view.Note(passed...) }()
	request := order.Request{Waits: willWait}
	for rounds := 0; ; {
		request.PreferReady = rounds >= maxChoreRounds
		pick, err := c.view.Next(ctx, &request)
		switch {
		case err != nil:
			return operation{}, err
		case len(pick.Chores) > 0:
			var tended recovery.Tended
			tended, err = recovery.Tend(ctx, c.q.store, pick.Chores)
			c.view.Note(tended.Ready...)
			passed, rounds = append(passed, tended.Left...), rounds+1
		case pick.Ready == names.Path{}:
			return operation{}, cmp.Or(failure, ErrEmpty)
		default:
			var op operation
			if op, err = c.take(ctx, pick.Ready, duration); op.change != nil {
				return op, nil
			} else if err != nil {
				passed = append(passed, pick.Ready)
			}
		}
		if err != nil && (ctx.Err() != nil || errs.Exhausted(err) || c.q.store.Disk.Healthy() != nil) {
			return operation{}, err
		}
		failure = cmp.Or(failure, err)
	}
}

// take returns neither a change nor an error if the job is gone, corrupt, or not for this consumer.
func (c *consumer) take(ctx context.Context, path names.Path, duration time.Duration) (operation, error) {
	s := c.q.store
	entry, err := s.Parse(path)
	var op operation
	if err == nil && entry.Name.State == Ready && !c.hasRejected(entry.Name.ID) {
		op, err = c.q.beginClaim(ctx, entry, duration, c.accept)
	}
	if corrupt, quarantineErr := s.Quarantine(err); corrupt {
		return op, quarantineErr
	}
	return op, errs.IgnoreAbsent(err)
}

func (c *consumer) hasRejected(id JobID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, rejected := c.rejected[id]
	return rejected
}

// accept remembers a refusal, so that a rescan does not read the job again.
func (c *consumer) accept(o *store.Object) (bool, error) {
	if c.match == nil {
		return true, nil
	}
	matches, err := c.match(o)
	if !matches && err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.rejected) < maxRejected {
			c.rejected[o.Name.ID] = struct{}{}
		}
	}
	return matches, err
}
