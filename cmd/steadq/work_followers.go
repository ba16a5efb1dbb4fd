package main

import (
	"context"
	"slices"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// checkFollowers fails if jobs that the worker would have taken wait for a turn or a group that
// needs an operator.
func checkFollowers(ctx context.Context, queues []*core.Queue, o *core.WorkOptions) error {
	for _, q := range queues {
		if err := checkTurns(ctx, q, o); err != nil {
			return err
		}
		groups, err := q.Groups(ctx)
		if err != nil {
			return err
		}
		stuck := slices.IndexFunc(groups, func(g core.GroupStatus) bool {
			return g.Waiting > 0 && g.Dead+len(g.Missing) > 0
		})
		if stuck < 0 {
			continue
		}
		left, err := countFollowers(ctx, q, o, groups)
		if err != nil {
			return err
		}
		if left > 0 {
			return invalidf("%s cannot run, because a member of the group %q has failed; `steadq group %s` shows what to do",
				display.Plural(left, "job"), groups[stuck].Name, q.Dir())
		}
	}
	return nil
}

// countFollowers counts the worker's jobs that wait for any incomplete group, since a failure holds back
// all later stages.
func countFollowers(ctx context.Context, q *core.Queue, o *core.WorkOptions, groups []core.GroupStatus) (int, error) {
	incomplete := map[string]bool{}
	for _, g := range groups {
		incomplete[g.Name] = !g.Complete()
	}
	left := 0
	filter := &core.Filter{States: []core.State{core.Delayed}, Contains: o.Contains, Metadata: o.Metadata}
	for job, err := range q.Jobs(ctx, filter) {
		if err != nil {
			return 0, err
		}
		if job.After != "" && incomplete[job.After] {
			left++
		}
	}
	return left, nil
}
