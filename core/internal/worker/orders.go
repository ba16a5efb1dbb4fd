package worker

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/registry"
)

// publish lists the worker, or brings its entry up to date. It can work without one.
func (s *source) publish() {
	s.w.mu.Lock()
	record := s.w.record
	s.w.mu.Unlock()
	var err error
	if member := s.member.Load(); member != nil {
		err = member.Publish(record)
	} else {
		member, err = s.Queue.Join(record)
		s.member.Store(member)
	}
	s.stale.Store(err != nil)
	if err != nil {
		s.trouble("list this worker", err)
	}
}

func (s *source) show(slot int, job registry.Running) {
	if member := s.member.Load(); member != nil {
		if err := member.Show(slot, job); err != nil {
			s.trouble("list this worker's jobs", err)
		}
	}
}

func (s *source) takeOrders(alive context.Context) {
	w, elsewhere := s.w, 0
	for gate.Sleep(alive, gate.UntilTick()) == nil {
		w.orders.Hold()
		if s.stale.Load() {
			s.publish()
		}
		if member := s.member.Load(); member != nil {
			if err := member.Obey(s.obey); err != nil {
				s.trouble("read this worker's orders", err)
			}
		}
		w.drainIfDue(s.w.Sys.Now())
		w.orders.Leave()
		s.endIfDeleted()
		elsewhere = s.showElsewhere(elsewhere)
	}
}

// showElsewhere keeps a worker that is busy in another queue from looking idle in this one. It is given
// the count that is shown, and returns the one that is shown afterwards.
func (s *source) showElsewhere(shown int) int {
	jobs := 0
	s.w.mu.Lock()
	for _, a := range s.w.attempts {
		if a != nil && a.source != s {
			jobs++
		}
	}
	s.w.mu.Unlock()
	if member := s.member.Load(); jobs == shown || member == nil || member.ShowElsewhere(jobs) != nil {
		return shown
	}
	return jobs
}

// endIfDeleted keeps a worker from waiting for ever in directories that nobody can reach.
func (s *source) endIfDeleted() {
	if s.Queue.Deleted() {
		const deleted = "the queue %s has been deleted; if there is a new one, start the worker again"
		s.w.fail(errs.New(errs.ErrNotQueue, deleted, s.Name))
	}
}

func (w *loop) drainIfDue(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at := w.record.StopAt; !at.IsZero() && !now.Before(at) {
		w.drain()
	}
}

// obey applies an order to the whole worker, whichever of its queues it came through.
func (s *source) obey(order registry.Order) {
	w := s.w
	switch order.Action {
	case registry.Ping:
		return
	case registry.Cancel, registry.Release:
		s.interruptJob(order)
		return
	case registry.Stop:
		w.mu.Lock()
		w.record.StopAt = order.At
		w.mu.Unlock()
		w.drainIfDue(s.w.Sys.Now())
		w.Logger.Info("told to stop once its jobs have finished", "after", order.At.Format(time.RFC3339))
	case registry.SetFilter:
		for _, source := range w.sources {
			source.setFilter(order.Filter)
		}
		w.mu.Lock()
		w.record.Filter = order.Filter
		w.wake()
		w.mu.Unlock()
		w.Logger.Info("told to change its filter", "filter", order.Filter)
	}
	for _, source := range w.sources {
		source.publish()
	}
}

func (s *source) interruptJob(order registry.Order) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	for _, a := range s.w.attempts {
		switch {
		case a == nil || a.source != s || a.job.Name.ID != order.Job:
		case !order.Started.IsZero() && !order.Started.Equal(a.started):
		case order.Action == registry.Cancel:
			a.cancelled.Store(true)
			a.cancel(errJobCancelled)
		default:
			a.cancel(errJobRecalled)
		}
	}
}
