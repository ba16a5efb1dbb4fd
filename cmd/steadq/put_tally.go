package main

import (
	"fmt"
	"strings"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

type putOutcome string

const (
	putCommitted    putOutcome = "committed"
	putUnknown      putOutcome = "outcome unknown"
	putNotCommitted putOutcome = "not committed"
)

// A putSpan is a run of neighbouring jobs that ended alike.
type putSpan struct {
	outcome     putOutcome
	first, last origin
	jobs        int
}

// A putTally remembers which parts of the input were committed, in space that does not grow with it.
type putTally struct {
	spans    []putSpan
	failures []error
	together bool // the jobs fail as one, so the first is not to blame
}

func (t *putTally) add(from origin, err error) {
	outcome := putCommitted
	if err != nil {
		outcome = putNotCommitted
		if core.Code(err) == core.CodeUnknownOutcome {
			outcome = putUnknown
		}
		if from != (origin{}) && !t.together {
			err = fmt.Errorf("%s: %w", from, err)
		}
		t.failures = append(t.failures, err)
	}
	if len(t.spans) == 0 || t.spans[len(t.spans)-1].outcome != outcome {
		t.spans = append(t.spans, putSpan{outcome: outcome, first: from})
	}
	span := &t.spans[len(t.spans)-1]
	span.last = from
	span.jobs++
}

func (t *putTally) err() error {
	switch {
	case len(t.failures) == 0:
		return nil
	case len(t.spans) > 1 || t.spans[0].outcome == putUnknown:
		return withExitCode(exitUnknown, t)
	case t.spans[0].first.File == "":
		return t.failures[0]
	}
	return fmt.Errorf("%w\nnothing was committed", t.failures[0])
}

// Error gives the first failure, and then the outcome of each part of the input.
func (t *putTally) Error() string {
	if t.spans[0].first.File == "" {
		return t.failures[0].Error()
	}
	lines := []string{t.failures[0].Error()}
	for _, span := range t.spans {
		where := span.first.String()
		if span.jobs > 1 {
			where += " to " + span.last.String()
		}
		lines = append(lines, fmt.Sprintf("%s: %s (%s)", span.outcome, where, display.Plural(span.jobs, "job")))
	}
	return strings.Join(lines, "\n") + "\nnot committed: anything after that"
}

// Unwrap leads to every ticket.
func (t *putTally) Unwrap() []error { return t.failures }
