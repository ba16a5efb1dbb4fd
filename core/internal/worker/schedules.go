package worker

import (
	"context"
	"math"
	"time"

	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/schedule"
)

// Schedules is what a worker needs of a queue's schedules.
type Schedules interface {
	FireDue(ctx context.Context, cutoff time.Time, budget recovery.Budget) (schedule.Report, error)
	Watch(ctx context.Context, trouble func(error))
}

// watchSchedules fires schedules for as long as jobs are being taken. A worker that is to end when it
// finds no job fires only what was due at its start, or else a short interval could keep it for ever.
func (s *source) watchSchedules() {
	if !s.w.UntilEmpty && !s.w.NoWait {
		s.Schedules.Watch(s.w.claiming, s.cannotFire)
	}
}

// fireOverdue is for such a worker. After a failure it is tried again, since the jobs that have run since
// may have made room.
func (s *source) fireOverdue() {
	if !s.w.UntilEmpty && !s.w.NoWait {
		return
	}
	s.w.mu.Lock()
	started := s.w.record.Started
	s.w.mu.Unlock()
	unlimited := recovery.Budget{Ops: math.MaxInt, Time: math.MaxInt64}
	_, err := s.Schedules.FireDue(s.w.claiming, started, unlimited)
	s.refused.Store(err != nil)
	if err != nil {
		s.cannotFire(err)
	}
}

func (s *source) cannotFire(err error) { s.trouble("fire a schedule", err) }
