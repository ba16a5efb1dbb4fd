package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/order"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

const (
	pausePoll = 100 * time.Millisecond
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

	mu       sync.Mutex
	rejected map[names.JobID]struct{}
}

// NewConsumer returns one that has read nothing yet. Close it.
func (e *Engine) NewConsumer(s Selection) *Consumer {
	view := order.New(e.Dir, s.NewestFirst)
	return &Consumer{e: e, view: view, filter: s.Filter, holder: s.Holder, rejected: map[names.JobID]struct{}{}}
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
		switch {
		case err != nil:
			return err
		case current.Paused(c.e.Sys.Now()):
			return gate.Sleep(ctx, pausePoll)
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

// HasWork reports whether any job that this consumer would take is ready, or is held back by nothing
// but a lease, a backoff or a concurrency limit.
func (c *Consumer) HasWork(ctx context.Context) (bool, error) {
	e := c.e
	if err := e.Enter(); err != nil {
		return false, err
	}
	defer e.Leave()
	if found, err := e.Catalog.AnyActive(ctx, c.expects); found || err != nil {
		return found, err
	}
	if current, err := e.Settings.Get(); err != nil || !current.Coordinated {
		return false, err
	}
	// Whatever parked jobs were waiting for may have left, so they may now be free.
	if _, err := e.poll(ctx); err != nil {
		return false, err
	}
	return e.Catalog.AnyActive(ctx, c.expects)
}

// putOff reports whether a job waits for the time that it was put with. One that was snoozed has no
// attempt to show either, but has been renamed at least twice.
func putOff(name names.Name) bool {
	return name.State == names.Delayed && name.Attempt == 0 && name.Generation < 2 && !catalog.Parked(name)
}

func (c *Consumer) expects(job catalog.Entry) (bool, error) {
	parked := catalog.Parked(job.Name)
	if putOff(job.Name) || c.hasRejected(job.Name.ID) {
		return false, nil
	}
	entry, err := c.e.Catalog.Parse(job.Path)
	if err != nil || !c.filter.ReadsJobs() && !parked {
		return err == nil, nil
	}
	o, err := c.e.Store.Open(entry)
	if errors.Is(err, errs.ErrCorrupt) {
		return false, nil
	} else if err != nil {
		return true, errs.IgnoreAbsent(err) // it is on the move, so look again later
	}
	defer o.Close()
	if ties := coord.TiesOf(o.Extension.Metadata); parked && (ties.LimitKey == "" || ties.WaitsForGroup(entry.Name.NotBefore)) {
		return false, nil
	}
	return c.accepts(o)
}
