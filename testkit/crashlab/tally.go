package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// shownFailures is how many failing states of a profile are printed, and saved by --keep.
const shownFailures = 3

// tally adds up the verdicts of one profile. Each count is of states, unless it says otherwise.
type tally struct {
	started                    time.Time
	recordings, flushes, calls int
	states, failed             int
	jobs                       int // summed over the states
	twoNames, refused          int
	limits                     map[limit]int
	broken                     map[judge.Kind]int
}

func newTally() tally {
	return tally{started: time.Now(), limits: map[limit]int{}, broken: map[judge.Kind]int{}}
}

func (t *tally) addRecording(epochs []epoch, entries []ledger.Entry) {
	t.recordings++
	t.flushes += len(epochs) - 1
	for _, e := range entries {
		if e.Outcome == ledger.Committed {
			t.calls++
		}
	}
}

// addState reports whether the state is a failure that should be shown.
func (t *tally) addState(v verdict) bool {
	t.states++
	t.jobs += v.jobs
	t.twoNames += min(v.twoNames, 1)
	t.failed += min(len(v.findings), 1)
	if v.refused {
		t.refused++
	}
	for _, l := range v.limits {
		t.limits[l]++
	}
	counted := map[judge.Kind]bool{}
	for _, f := range v.findings {
		if !counted[f.Kind] {
			counted[f.Kind] = true
			t.broken[f.Kind]++
		}
	}
	return len(v.findings) > 0 && t.failed <= shownFailures
}

func (t *tally) report(p profile) error {
	text := fmt.Sprintf("%s: %d states, %d failed, %d with two names ", p.name, t.states, t.failed, t.twoNames)
	text += fmt.Sprintf("(%d recordings, %d committed calls, %d flushes, %d jobs checked, %v)\n",
		t.recordings, t.calls, t.flushes, t.jobs, time.Since(t.started).Round(time.Second))
	if p.repair == fsckLate {
		text += fmt.Sprintf("  in %d states recovery stopped with an error, and did no harm\n", t.refused)
	}
	for _, l := range slices.Sorted(maps.Keys(t.limits)) {
		text += fmt.Sprintf("  in %d states %s\n", t.limits[l], l)
	}
	fmt.Print(text)
	if t.failed > 0 {
		return fmt.Errorf("%s: states by kind of finding: %v", p.name, t.broken)
	}
	return nil
}
