package main

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core"
)

// putAll commits batches until one has a failure, and prints the jobs that were committed.
func putAll(c *call, q *core.Queue, batches iter.Seq[[]newJob]) error {
	var tally putTally
	batch := q.Batch()
	checkedClock := false
	for jobs := range batches {
		staged, stageErr := stage(batch, jobs)
		results, _ := batch.Commit() // each result has its own error
		for i, result := range results {
			job := jobs[i]
			tally.add(job.origin, result.Err)
			if result.Err != nil {
				continue
			}
			printPut(c, job.origin, result)
			if !checkedClock && (result.State == core.Delayed || !job.options.NotBefore.IsZero()) {
				checkedClock = true
				remarkOnStuckClock(c, q)
			}
		}
		_ = c.stdout.Flush() // losing the reader of the ids is no reason to lose the remaining jobs
		if stageErr != nil {
			tally.add(jobs[staged].origin, stageErr)
		}
		if len(tally.failures) > 0 {
			break
		}
	}
	return tally.err()
}

// stage adds jobs to the batch up to the first that fails, and returns how many it added.
func stage(batch *core.Batch, jobs []newJob) (int, error) {
	for i, job := range jobs {
		payload, err := job.open()
		if err != nil {
			return i, err
		}
		_, err = batch.EnqueueReader(context.Background(), payload, job.options)
		if payload.Close(); err != nil {
			return i, err
		}
	}
	return len(jobs), nil
}

type putResult struct {
	JobID core.JobID `json:"job_id"`
	State core.State `json:"state"`
	Path  string     `json:"path"`
	origin
}

func printPut(c *call, from origin, result core.Result) {
	c.committed = true
	_ = c.result(putResult{result.ID, result.State, result.Path, from}, "job_id: %s\npath: %s", result.ID, result.Path)
}

// remarkOnStuckClock explains why a delay will not end when the user expects.
func remarkOnStuckClock(c *call, q *core.Queue) {
	const noticeable = 10 * time.Second
	if now, err := q.Now(); err == nil && time.Until(now) > noticeable {
		c.remarkf("steadq put: the queue's clock watermark is stuck at %s, %s ahead of this machine's clock, and delays count from it;\n"+
			"if the machine's clock is right, run: steadq admin reset-clock %s", now.UTC().Format(time.RFC3339), shortDuration(time.Until(now)), q.Dir())
	}
}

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
}

func (t *putTally) add(from origin, err error) {
	outcome := putCommitted
	if err != nil {
		outcome = putNotCommitted
		if core.Code(err) == core.CodeUnknownOutcome {
			outcome = putUnknown
		}
		if from != (origin{}) {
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
		lines = append(lines, fmt.Sprintf("%s: %s (%s)", span.outcome, where, plural(span.jobs, "job")))
	}
	return strings.Join(lines, "\n") + "\nnot committed: anything after that"
}

// Unwrap leads to every ticket.
func (t *putTally) Unwrap() []error { return t.failures }
