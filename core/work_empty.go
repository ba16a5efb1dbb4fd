package core

import (
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
)

// drainIfEmpty applies UntilEmpty. If the answer rests on other processes, it says when to ask again.
func (w *workLoop) drainIfEmpty() (recheck time.Duration) {
	const least, most, share = 50 * time.Millisecond, 5 * time.Second, 50
	w.mu.Lock()
	busy, started := w.busy, w.started
	w.mu.Unlock()
	if !w.UntilEmpty || busy > 0 {
		return 0
	}
	sys := w.sources[0].q.store.Sys
	begun := sys.Boottime()
	if slices.ContainsFunc(w.sources, (*workSource).hasWork) {
		return min(max(least, share*(sys.Boottime()-begun)), most)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.started == started { // or a job of ours may have fed a queue that was looked at earlier
		w.emptied = true
		w.drain()
	}
	return least
}

// hasWork reports whether UntilEmpty must go on waiting for this queue.
func (s *workSource) hasWork() bool {
	q, c, ctx := s.q, s.consumer.Load(), s.w.claiming
	found, err := call(q, func() (bool, error) {
		if found, err := q.store.AnyActive(ctx, c.waitsFor); found || err != nil {
			return found, err
		}
		if settings, err := q.store.Settings(); err != nil || !settings.Coordinated {
			return false, err
		}
		// The last member of a group is gone, so its followers may now be free.
		if _, err := q.coord.Poll(ctx); err != nil {
			return false, err
		}
		return q.store.AnyActive(ctx, c.waitsFor)
	})
	if err != nil {
		s.cannotLook(err)
	}
	return found || err != nil
}

// waitsFor reports whether a job is one that this consumer would take, and that is held back by
// nothing but a lease, a backoff or a concurrency limit.
func (c *consumer) waitsFor(job store.Entry) (bool, error) {
	parked := store.Parked(job.Name)
	if job.Name.State == Delayed && job.Name.Attempt == 0 && !parked || c.hasRejected(job.Name.ID) {
		return false, nil
	}
	entry, err := c.q.store.Parse(job.Path)
	if err != nil || c.match == nil && !parked {
		return err == nil, nil
	}
	o, err := c.q.store.Open(entry)
	if errors.Is(err, ErrCorrupt) {
		return false, nil
	} else if err != nil {
		return true, errs.IgnoreAbsent(err) // it is on the move, so look again later
	}
	defer o.Close()
	if ties := coord.TiesOf(o.Extension.Metadata); parked && (ties.LimitKey == "" || ties.WaitsForGroup(entry.Name.NotBefore)) {
		return false, nil
	}
	return c.accept(o)
}
