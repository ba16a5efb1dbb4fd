package worker

import (
	"math/rand/v2"
	"time"

	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/registry"
)

const (
	// watchers is about how many of a queue's workers look for a dead one at each poll. If all did, the
	// cost would grow with the square of their number.
	watchers = 8
	// A new worker gives a dead one's processes so many short pauses to go, before it takes other jobs.
	startTries, startPause = 20, 10 * time.Millisecond
)

// rescue takes back the jobs of dead workers.
func (s *source) rescue() registry.Rescued {
	rescued, err := s.Queue.Rescue(s.w.claiming)
	if err != nil && s.w.claiming.Err() == nil {
		s.trouble("take back a dead worker's jobs", err)
	}
	s.reportReaped()
	if len(rescued.Changes) > 0 {
		s.w.mu.Lock()
		defer s.w.mu.Unlock()
		s.w.wake()
	}
	return rescued
}

func (s *source) rescueAtStart() {
	for range startTries {
		if !s.rescue().Dying || gate.Sleep(s.w.claiming, startPause) != nil {
			return
		}
	}
}

// keepRescuing runs for as long as jobs are being taken.
func (s *source) keepRescuing() {
	for live := 1; gate.Sleep(s.w.claiming, gate.UntilTick()) == nil; {
		if rand.IntN(live) < watchers {
			live = max(s.rescue().Live, 1)
		}
	}
}

// reportReaped tells of the jobs that have died on the side of this worker's claims and housekeeping.
func (s *source) reportReaped() {
	for _, job := range s.deaths.Take() {
		s.w.Logger.Warn("a job is dead", "queue", s.Name, "job", job.Name.ID.String(), "reason", job.Name.Reason)
		s.Reaped(job)
	}
}
