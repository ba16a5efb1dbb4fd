package main

import (
	"cmp"
	"slices"

	"github.com/steadq-go/steadq/core"
)

// A verdict is how a page shows the library's judgement.
type verdict struct {
	status   core.HealthStatus
	Headline string
	Tone     string // a CSS class
}

// verdicts has the worst first.
var verdicts = []verdict{
	{core.HealthDamaged, "Damaged", "bad"},
	{core.HealthStuck, "Stuck", "bad"},
	{core.HealthFailing, "Failing", "bad"},
	{core.HealthNoWorker, "No worker", "bad"},
	{core.HealthBehind, "Falling behind", "warning"},
	{core.HealthPaused, "Paused", "warning"},
	{core.HealthDraining, "Catching up", "good"},
	{core.HealthOK, "Keeping up", "good"},
	{core.HealthIdle, "Idle", "calm"},
}

func (s summary) severity() int {
	return slices.IndexFunc(verdicts, func(v verdict) bool { return v.status == s.Value.Health.Status })
}

// Verdict needs a summary that is Known.
func (s summary) Verdict() verdict { return verdicts[s.severity()] }

// NeedsPerson is also true of a queue that cannot be read.
func (s summary) NeedsPerson() bool { return s.Err != nil || s.Value.Health.NeedsPerson() }

// sortByNeed puts first the queues that need a person, the worst at the top. The others are by name, so
// that they do not change places whenever one of them gets a job.
func sortByNeed(queues []summary) {
	rank := func(s summary) int {
		if s.NeedsPerson() {
			return s.severity() // -1 for one that cannot be read
		}
		return len(verdicts)
	}
	slices.SortFunc(queues, func(a, b summary) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Dir, b.Dir))
	})
}
