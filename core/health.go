package core

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/health"
	"github.com/steadq-go/steadq/core/internal/query"
	"github.com/steadq-go/steadq/core/internal/rules/rates"
	"github.com/steadq-go/steadq/core/internal/rules/sequence"
)

// Health says whether a queue needs a person, and why. It is judged from the queue's own files, so every
// process gives the same answer. docs/monitoring.md has the rules.
type Health struct {
	Status HealthStatus
	// Reason and NextStep are sentences for people. NextStep is empty if there is nothing to do.
	Reason, NextStep string
}

// HealthStatus is a queue's health in a word.
type HealthStatus string

// The statuses.
const (
	HealthIdle     = HealthStatus(health.Idle)     // nothing is due or running
	HealthOK       = HealthStatus(health.OK)       // the workers keep up
	HealthDraining = HealthStatus(health.Draining) // a backlog shrinks; this has nothing to do with [Queue.Drain]
	HealthBehind   = HealthStatus(health.Behind)   // a backlog grows
	HealthPaused   = HealthStatus(health.Paused)
	HealthNoWorker = HealthStatus(health.NoWorker) // there is work, and nobody to do it
	HealthFailing  = HealthStatus(health.Failing)  // most jobs die, or nearly every attempt fails
	HealthStuck    = HealthStatus(health.Stuck)    // jobs will not run, even with workers
	HealthDamaged  = HealthStatus(health.Damaged)  // files are in quarantine
)

// NeedsPerson reports whether the trouble will last until somebody acts. A pause is somebody's choice.
func (h Health) NeedsPerson() bool {
	switch h.Status {
	case HealthBehind, HealthNoWorker, HealthFailing, HealthStuck, HealthDamaged:
		return true
	}
	return false
}

func (q *Queue) judge(ctx context.Context, census *query.Census, stats Stats) (Health, error) {
	facts, err := census.Facts()
	// Groups are dear to read. A member can be missing only if a job has left, or else nothing moves.
	mayBeHeld := facts.Dead > 0 || stats.Totals.Removals > 0 || facts.Waiting+facts.Running == 0
	if err == nil && stats.BlockedByGroup > 0 && mayBeHeld {
		facts.Held, err = q.heldFollowers(ctx)
	}
	if err == nil && stats.BlockedByOrder > 0 && mayBeHeld {
		var held int64
		held, err = sequence.Held(ctx, q.dir, census.Parked)
		facts.Held += held
	}
	if current, unread := q.dir.Settings.Get(); unread == nil && current.Rate.Count > 0 {
		facts.RateLimited = rates.Saturated(q.dir, current.Rate)
	}
	if facts.Dead == 0 && facts.MostJobsDie() {
		letters, _ := q.DeadLetters(ctx) // trouble in that queue is for its own health to tell
		facts.DeadLetters = int64(len(letters))
	}
	if facts.Workers == 0 {
		facts.ScheduleDue = q.nextScheduled(ctx)
	}
	verdict := health.Judge(facts)
	return Health{HealthStatus(verdict.Status), verdict.Reason, verdict.NextStep}, err
}

func (q *Queue) heldFollowers(ctx context.Context) (held int64, err error) {
	groups, err := q.Groups(ctx)
	for _, g := range groups {
		if g.Dead+len(g.Missing) > 0 {
			held += int64(g.Waiting)
		}
	}
	return held, err
}

func (q *Queue) nextScheduled(ctx context.Context) (next time.Time) {
	schedules, _ := q.Schedules(ctx) // a damaged one must not take the statistics with it
	for _, s := range schedules {
		if !s.Paused && (next.IsZero() || s.Next.Before(next)) {
			next = s.Next
		}
	}
	return next
}
