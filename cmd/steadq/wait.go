package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// The exit codes of wait: EX_NOINPUT from sysexits.h, and that of timeout(1).
const exitNoSuchJob, exitTimedOut = 66, 124

func init() {
	register(&command{
		name:    "wait",
		args:    "QUEUE [ID...]",
		section: sectionRun,
		summary: "Wait until some jobs, or all, are finished",
		help: `With ids it prints "ID RESULT" for each, where RESULT is acked, dead, quarantine,
unknown, or the state of a job that is not finished. With none it waits until no
job is ready, leased or delayed; with --group, until no member is. A job that
waits for a group is delayed, even while a dead member holds it back, so wait for
a pipeline's stages in turn with --group.

It exits 0 if all were acked; 1 if one is dead or quarantined, which with no ids
means any in the queue; 66 at once if an id is unknown; and 124 on a timeout.
A job that went to a dead-letter queue is dead for as long as it is in that one.`,
		examples: "steadq wait jobs --timeout 10m && echo all done\nsteadq wait jobs 3fa9c2",
		setup: func(flags *pflag.FlagSet) action {
			var timeout time.Duration
			durationVar(flags, &timeout, "timeout", 0, "give up after this long; 0 only looks (default: never)")
			group := flags.String("group", "", "wait for the members of the group `NAME`")
			return func(c *call, args []string) error { return runWait(c, args[0], args[1:], *group, timeout) }
		},
	})
}

func runWait(c *call, dir string, ids []string, group string, timeout time.Duration) error {
	byGroup := c.flags.Changed("group")
	if byGroup && len(ids) > 0 {
		return usageErrorf("give either ids or --group")
	}
	q, err := c.open(dir)
	if err != nil {
		return err
	}
	ctx := context.Background()
	if c.flags.Changed("timeout") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var failed int
	switch {
	case byGroup:
		failed, err = waitForGroup(ctx, c, q, group)
	case len(ids) > 0:
		failed, err = waitForJobs(ctx, c, q, ids)
	default:
		failed, err = waitForAll(ctx, c, q)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return withExitCode(exitTimedOut, fmt.Errorf(
			"not finished after %s; `steadq stats` shows what is left, and `steadq workers` who is working",
			display.Duration(timeout)))
	case !byGroup && (errors.Is(err, core.ErrNotFound) || errors.Is(err, core.ErrInvalid)):
		return withExitCode(exitNoSuchJob, err)
	case err == nil && failed > 0 && byGroup:
		return invalidf("%s did not succeed; `steadq group` shows what to do", display.Plural(failed, "job"))
	case err == nil && failed > 0:
		return invalidf("%s did not succeed; `steadq list` shows which, and `steadq inspect` why",
			display.Plural(failed, "job"))
	}
	return err
}

type waitedJob struct {
	JobID      core.JobID `json:"job_id"`
	Result     string     `json:"result"`
	DeadLetter string     `json:"dead_letter,omitempty"` // the queue that it went to
}

func waitForJobs(ctx context.Context, c *call, q *core.Queue, texts []string) (failed int, err error) {
	ids := make([]core.JobID, len(texts))
	for i, text := range texts {
		if ids[i], err = findWaitedID(context.WithoutCancel(ctx), q, text); err != nil {
			return 0, err
		}
	}
	stop := showProgress(c, q, func(id core.JobID) bool { return slices.Contains(ids, id) })
	states, err := q.Wait(ctx, ids...)
	stop()
	var moved []core.DeadLetter
	if slices.Contains(states, core.Dead) {
		var lookErr error
		moved, lookErr = q.DeadLetters(context.WithoutCancel(ctx), ids...)
		err = cmp.Or(err, lookErr)
	}
	movedTo := map[core.JobID]string{}
	for _, letter := range moved {
		movedTo[letter.ID] = letter.Queue
	}
	for i, state := range states {
		result := state.String()
		switch state {
		case 0:
			result = "unknown"
		case core.Receipt:
			result = "acked"
		case core.Dead, core.Quarantine:
			failed++
		}
		_ = c.result(waitedJob{ids[i], result, movedTo[ids[i]]}, "%s %s", ids[i], result) // the exit code matters more
	}
	return failed, cmp.Or(err, deadLetterError(failed, moved))
}

// findWaitedID is FindID, among the queue's dead letters too.
func findWaitedID(ctx context.Context, q *core.Queue, text string) (core.JobID, error) {
	id, err := q.FindID(ctx, text)
	if !errors.Is(err, core.ErrNotFound) {
		return id, err
	}
	moved, _ := q.DeadLetters(ctx) // err says enough
	digits := strings.ToLower(strings.TrimSpace(text))
	moved = slices.DeleteFunc(moved, func(letter core.DeadLetter) bool {
		return !strings.HasPrefix(letter.ID.String(), digits) && !strings.HasSuffix(letter.ID.String(), digits)
	})
	if len(moved) != 1 {
		return id, err
	}
	return moved[0].ID, nil
}

// deadLetterError says where failed jobs went, if any have left the queue.
func deadLetterError(failed int, moved []core.DeadLetter) error {
	if len(moved) == 0 {
		return nil
	}
	queues := map[string]bool{}
	for _, letter := range moved {
		queues[letter.Queue] = true
	}
	return invalidf("%s did not succeed, of which %d went to the dead-letter queue %s; `steadq inspect %s %s` says why",
		display.Plural(failed, "job"), len(moved), strings.Join(slices.Sorted(maps.Keys(queues)), " or "),
		moved[0].Queue, moved[0].ID)
}

type waitedGroup struct {
	Dead    int `json:"dead"`
	Missing int `json:"missing"`
}

func waitForGroup(ctx context.Context, c *call, q *core.Queue, group string) (failed int, err error) {
	status, err := q.Group(context.WithoutCancel(ctx), group) // even --timeout 0 gets one look
	if err == nil && status.Pending > 0 {
		stop := showProgress(c, q, memberOf(q, group))
		status, err = q.WaitGroup(ctx, group)
		stop()
	}
	if c.json && err == nil {
		_ = c.printJSON(waitedGroup{status.Dead, len(status.Missing)}) // as above
	}
	return status.Dead + len(status.Missing), err
}

type waitedQueue struct {
	Dead       int64 `json:"dead"`
	Quarantine int64 `json:"quarantine"`
}

func waitForAll(ctx context.Context, c *call, q *core.Queue) (failed int, err error) {
	stop := showProgress(c, q, func(core.JobID) bool { return true })
	err = q.WaitEmpty(ctx)
	stop()
	if err != nil {
		return 0, err
	}
	counts, err := q.Counts(context.WithoutCancel(ctx))
	if err != nil {
		return 0, err
	}
	moved, err := q.DeadLetters(context.WithoutCancel(ctx))
	left := waitedQueue{counts[core.Dead].Jobs + int64(len(moved)), counts[core.Quarantine].Jobs}
	if c.json && err == nil {
		_ = c.printJSON(left) // as above
	}
	failed = int(left.Dead + left.Quarantine)
	return failed, cmp.Or(err, deadLetterError(failed, moved))
}
