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
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
)

const (
	pausePoll = 100 * time.Millisecond
	// settingsPoll is how soon an idle consumer learns that there are conditions to poll for.
	settingsPoll = time.Second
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
	c.q.counters.FlushIfDue()
	waiting, cancel := c.q.untilClosed(ctx)
	defer cancel()
	settings, err := c.q.store.Settings()
	if err == nil && c.q.paused(settings) {
		err = gate.Sleep(waiting, pausePoll)
	} else if err == nil {
		nap := settingsPoll
		if settings.Coordinated {
			nap = c.q.coord.PollGap()
		}
		err = c.view.Wait(waiting, nap)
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
func (q *Queue) admitClaim(ctx context.Context, asked time.Duration) (duration time.Duration, coordinated bool, err error) {
	settings, err := q.store.Settings()
	if err != nil {
		return 0, false, err
	}
	duration, err = leaseDuration(asked, settings)
	if err = cmp.Or(err, q.store.Disk.Healthy()); err != nil {
		return 0, false, err
	}
	if q.paused(settings) {
		return 0, false, errs.New(ErrEmpty, "queue empty: %s is paused; `steadq resume` ends that", q.Dir())
	}
	return duration, settings.Coordinated, q.store.MergeOncePerBoot(ctx)
}

func (c *consumer) tryClaim(ctx context.Context, duration time.Duration, willWait bool) (operation, error) {
	duration, coordinated, err := c.q.admitClaim(ctx, duration)
	if err != nil {
		return operation{}, err
	}
	h := hunt{consumer: c, ctx: ctx, duration: duration, mayPoll: coordinated, request: order.Request{Waits: willWait}}
	return h.run()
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
