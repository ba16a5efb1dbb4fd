package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/order"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

const (
	pausePoll = 100 * time.Millisecond
	asidePoll = 100 * time.Millisecond
	// settingsPoll is how soon an idle consumer learns that there are parked jobs to poll for.
	settingsPoll = time.Second
	// maxRejected bounds the memory of a filter's refusals, at some 40 MiB.
	maxRejected = 1 << 20
)

// Selection says which jobs a consumer takes, and in what order.
type Selection struct {
	Filter
	NewestFirst bool
	Holder      store.Holder // marks its leases
}

// Consumer takes jobs in order. It is safe for many goroutines.
type Consumer struct {
	e      *Engine
	view   *order.View
	filter Filter
	holder store.Holder

	heldUntil atomic.Uint64 // on the wall floor: the end of the last [rule.Hold], until a Wait has waited for it

	mu       sync.Mutex
	rejected map[names.JobID]struct{}
	aside    map[rule.Subject]map[names.Path]struct{} // see setAside
	unburied unburied
}

// NewConsumer returns one that has read nothing yet. Close it.
func (e *Engine) NewConsumer(s Selection) *Consumer {
	return &Consumer{
		e: e, view: order.New(e.Dir, s.NewestFirst), filter: s.Filter, holder: s.Holder,
		rejected: map[names.JobID]struct{}{}, aside: map[rule.Subject]map[names.Path]struct{}{},
	}
}

// Close frees its inotify instance.
func (c *Consumer) Close() { c.view.Close() }

// Wait says what a claim does when there is no job.
type Wait uint8

// The ways.
const (
	NoWait      Wait = iota // it fails with ErrEmpty
	CallerWaits             // the same, and the caller then calls [Consumer.Wait]
	WaitForJob
)

// Wait returns when a claim may succeed. It fails when ctx ends or the queue is closed.
func (c *Consumer) Wait(ctx context.Context) error {
	return c.e.RunUntilClosed(ctx, func(ctx context.Context) error {
		c.e.Counters.FlushIfDue()
		current, err := c.e.Settings.Get()
		switch held := c.heldUntil.Swap(0); {
		case err != nil:
			return err
		case held != 0:
			floor, err := c.e.Wall.Peek()
			return cmp.Or(err, gate.Sleep(ctx, time.Duration(min(held-min(held, floor), uint64(settingsPoll)))))
		case current.Paused(c.e.Sys.Now()):
			return gate.Sleep(ctx, pausePoll)
		case c.hasSetAside():
			return c.view.Wait(ctx, asidePoll)
		case current.Coordinated:
			return c.view.Wait(ctx, c.e.Rules.PollGap())
		}
		return c.view.Wait(ctx, settingsPoll)
	})
}

// waited reports whether a claim that ended with *err is to be tried again, having waited for a job.
func (c *Consumer) waited(ctx context.Context, wait Wait, err *error) bool {
	if wait != WaitForJob || !errors.Is(*err, errs.ErrEmpty) {
		return false
	}
	*err = c.Wait(ctx)
	return *err == nil
}

func (c *Consumer) hasSetAside() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.aside) > 0
}

func (c *Consumer) hasRejected(id names.JobID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, rejected := c.rejected[id]
	return rejected
}

// accepts remembers a refusal, so that a rescan does not read the job again.
func (c *Consumer) accepts(o *store.Object) (bool, error) {
	matches, err := c.filter.Matches(o)
	if !matches && err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.rejected) < maxRejected {
			c.rejected[o.Name.ID] = struct{}{}
		}
	}
	return matches, err
}

// ownFilter returns nil for a consumer that takes any job.
func (c *Consumer) ownFilter() rule.Filter {
	if !c.filter.ReadsJobs() {
		return nil
	}
	return c.wants
}

// wants is accepts for a job that has yet to be read.
func (c *Consumer) wants(job catalog.Entry) (bool, error) {
	if c.hasRejected(job.Name.ID) {
		return false, nil
	}
	o, err := c.e.Store.Open(job)
	if errors.Is(err, errs.ErrCorrupt) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer o.Close()
	return c.accepts(o)
}
