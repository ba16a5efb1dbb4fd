package queuetest

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core"
)

// maxAttempts stops a job that puts itself again for ever from hanging the test.
const maxAttempts = 10_000

// RunAll runs handler on every job, and on those that it puts in turn, and returns how each attempt ended.
// It waits for no delay, backoff or rate: when only such jobs are left, it moves the queue's clock on to the first
// of them, so they still run in the order of their times. A job that could never run, such as one that waits for
// a dead member of a group, is left. Each move lists the delayed jobs, so thousands of different times are slow.
//
// options may be nil, and is as for [core.Work], but for NoWait and UntilEmpty. Unless MaxJobs says when to stop,
// the test fails after 10,000 attempts.
func (q *Queue) RunAll(handler core.Handler, options *core.WorkOptions) []core.TaskResult {
	q.t.Helper()
	var given core.WorkOptions
	if options != nil {
		given = *options
	}
	var mu sync.Mutex
	var results []core.TaskResult
	round := given
	round.NoWait, round.UntilEmpty = true, false
	round.OnResult = func(result core.TaskResult) {
		if given.OnResult != nil {
			given.OnResult(result)
		}
		mu.Lock()
		defer mu.Unlock()
		results = append(results, result)
	}

	rested := false // the queue's own rate has had time to recover since the last attempt
	for limit := cmp.Or(given.MaxJobs, maxAttempts+1); len(results) != limit; {
		before, begun := len(results), q.Now()
		round.MaxJobs = limit - before
		check(q.t, "run the jobs", q.Work(context.Background(), handler, &round))
		if len(results) > before {
			rested = false
			continue // these may have put or freed others
		}
		config, err := q.Config()
		check(q.t, "read the configuration", err)
		if config.Rate.Per > 0 && !rested { // the jobs that it holds back are ready, and name no time
			rested = true
			q.clock.skipTo(q.Now().Add(2 * config.Rate.Per)) // a claim counts for a little over a window
			continue
		}
		due, found := q.firstDueAfter(begun)
		if !found {
			return results
		}
		q.clock.skipTo(due)
	}
	if given.MaxJobs == 0 {
		q.t.Fatalf("queuetest: there is still work after %d attempts; set MaxJobs if that is meant", maxAttempts)
	}
	return results
}

// firstDueAfter passes over earlier jobs, which the worker has seen and did not select.
func (q *Queue) firstDueAfter(t time.Time) (due time.Time, found bool) {
	q.t.Helper()
	for job, err := range q.Jobs(context.Background(), &core.Filter{States: []core.State{core.Delayed}}) {
		check(q.t, "list the delayed jobs", err)
		if job.NotBefore.After(t) {
			return job.NotBefore, true
		}
	}
	return time.Time{}, false
}
