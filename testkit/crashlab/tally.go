package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// shownFailures is how many failing states of a worker are printed, and saved by --keep.
const shownFailures = 3

// tally adds up the verdicts of one profile. Each count is of states, unless it says otherwise.
type tally struct {
	Sequence                   string
	Recordings, Flushes, Calls int
	States, Failed             int
	Jobs                       int // summed over the states
	TwoNames, Refused          int
	Limits                     map[limit]int
	Broken                     map[judge.Kind]int
}

func newTally() tally { return tally{Limits: map[limit]int{}, Broken: map[judge.Kind]int{}} }

// add takes in the tally of another worker.
func (t *tally) add(other tally) {
	t.Sequence = other.Sequence
	t.Recordings += other.Recordings
	t.Flushes += other.Flushes
	t.Calls += other.Calls
	t.States += other.States
	t.Failed += other.Failed
	t.Jobs += other.Jobs
	t.TwoNames += other.TwoNames
	t.Refused += other.Refused
	for l, n := range other.Limits {
		t.Limits[l] += n
	}
	for kind, n := range other.Broken {
		t.Broken[kind] += n
	}
}

func (t *tally) addRecording(epochs []epoch, entries []ledger.Entry) {
	t.Recordings++
	t.Flushes += len(epochs) - 1
	for _, e := range entries {
		if e.Outcome == ledger.Committed {
			t.Calls++
		}
	}
}

// addState reports whether the state is a failure that should be shown.
func (t *tally) addState(v verdict) bool {
	t.States++
	t.Jobs += v.jobs
	t.TwoNames += min(v.twoNames, 1)
	t.Failed += min(len(v.findings), 1)
	if v.refused {
		t.Refused++
	}
	for _, l := range v.limits {
		t.Limits[l]++
	}
	counted := map[judge.Kind]bool{}
	for _, f := range v.findings {
		if !counted[f.Kind] {
			counted[f.Kind] = true
			t.Broken[f.Kind]++
		}
	}
	return len(v.findings) > 0 && t.Failed <= shownFailures
}

func (t *tally) report(p profile, took time.Duration) error {
	text := fmt.Sprintf("%s: %d states, %d failed, %d with two names ", p.name, t.States, t.Failed, t.TwoNames)
	text += fmt.Sprintf("(%d recordings, %d committed calls, %d flushes, %d jobs checked, %v)\n",
		t.Recordings, t.Calls, t.Flushes, t.Jobs, took.Round(time.Second))
	text += fmt.Sprintf("  sequence: %s\n", t.Sequence)
	if p.repair == fsckLate {
		text += fmt.Sprintf("  in %d states recovery stopped with an error, and did no harm\n", t.Refused)
	}
	for _, l := range slices.Sorted(maps.Keys(t.Limits)) {
		text += fmt.Sprintf("  in %d states %s\n", t.Limits[l], l)
	}
	fmt.Print(text)
	if t.Failed > 0 {
		return fmt.Errorf("%s: states by kind of finding: %v", p.name, t.Broken)
	}
	return nil
}
