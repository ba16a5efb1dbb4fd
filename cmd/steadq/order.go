package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// headState says how the job stands that an inspected one is behind, and whether that needs an operator.
func headState(q *core.Queue, job core.Job) (state string, stuck bool) {
	head, err := q.Inspect(context.Background(), job.Behind)
	switch {
	case errors.Is(err, core.ErrNotFound):
		return "no longer in this queue", true
	case head.Path == "":
		return "unreadable", false
	}
	return head.State.String(), head.State == core.Dead || head.State == core.Quarantine
}

func describeHead(q *core.Queue, job core.Job) string {
	if job.Behind == (core.JobID{}) {
		return "the earlier jobs"
	}
	state, _ := headState(q, job)
	return fmt.Sprintf("job %s, which is %s", job.Behind, state)
}

// checkTurns fails if jobs that the worker would have taken wait behind one that needs an operator.
func checkTurns(ctx context.Context, q *core.Queue, o *core.WorkOptions) error {
	if release, err := q.MinRelease(); release < 2 {
		return err
	}
	var first core.Job
	left, stuck := 0, map[string]bool{}
	filter := &core.Filter{States: []core.State{core.Delayed}, Contains: o.Contains, Metadata: o.Metadata}
	for job, err := range q.Jobs(ctx, filter) {
		if err != nil {
			return err
		} else if job.BlockedBy != core.BlockedByOrder {
			continue
		}
		if _, known := stuck[job.OrderKey]; !known {
			stuck[job.OrderKey] = false
			if inspected, _ := q.Inspect(ctx, job.ID); inspected.Behind != (core.JobID{}) { // or it has moved on
				_, stuck[job.OrderKey] = headState(q, inspected)
				job = inspected
			}
		}
		if stuck[job.OrderKey] && left == 0 {
			first = job
		}
		if stuck[job.OrderKey] {
			left++
		}
	}
	if left == 0 {
		return nil
	}
	return invalidf("%s cannot run, because the order key %q is held by %s; requeue or remove that job",
		display.Plural(left, "job"), first.OrderKey, describeHead(q, first))
}
