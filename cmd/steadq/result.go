package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/cmd/steadq/internal/run"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "result",
		args:    "QUEUE [ID...]",
		section: sectionRun,
		summary: "Print what a job answered",
		help: `A job that was put with --result, or run under "work --results", keeps the stdout
of its successful attempt for as long as its receipt is kept. That is checked
against its digest before any of it is printed. Several results are printed one
after another. With --json each is a line with "job_id" and "result_base64".

For a job that is dead, unfinished or acked without a result, it prints nothing
on stdout, says which, and exits 1. A wait that runs out exits 124.`,
		examples: `steadq result jobs 3fa9c2 --wait
# In a job that was put with --after, add up its group's answers
steadq result "$STEADQ_QUEUE" --group "$STEADQ_AFTER" | paste -s -d + | bc`,
		setup: func(flags *pflag.FlagSet) action {
			wait := waitVar(flags, "wait until the jobs are finished")
			group := flags.String("group", "", "print the results of the group `NAME`, in the order of its members")
			return func(c *call, args []string) error { return runResult(c, args[0], args[1:], *group, wait) }
		},
	})
}

// waitFlag is --wait, which may be given a limit.
type waitFlag struct {
	given, limited bool
	limit          time.Duration
}

func waitVar(flags *pflag.FlagSet, usage string) *waitFlag {
	w := &waitFlag{}
	flags.BoolFunc("wait", usage+"; --wait=30s gives up after that long", w.set)
	return w
}

func (w *waitFlag) set(text string) (err error) {
	w.given, w.limited = true, text != "true" // which a bare flag gives
	if w.limited {
		w.limit, err = parseDuration(text)
	}
	return err
}

// timedOut is the error for a wait that has run out at a job.
func (w *waitFlag) timedOut(q *core.Queue, id core.JobID) error {
	return withExitCode(exitTimedOut, fmt.Errorf("job %s is not finished after %s; to go on waiting: "+
		"steadq result %s %[1]s --wait", id, display.Duration(w.limit), shellWord(q.Dir())))
}

func runResult(c *call, dir string, texts []string, group string, wait *waitFlag) error {
	if c.flags.Changed("group") == (len(texts) > 0) {
		return usageErrorf("give either ID or --group")
	}
	q, err := c.open(dir)
	if err != nil {
		return err
	}
	ctx := context.Background()
	ids := make([]core.JobID, len(texts))
	for i, text := range texts {
		if ids[i], err = q.FindID(ctx, text); err != nil {
			return err
		}
	}
	if len(texts) == 0 {
		if ids, err = q.Members(ctx, group); err != nil {
			return err
		} else if len(ids) == 0 {
			return invalidf("group %q has no members, or their receipts have expired", group)
		}
	}

	open := q.OpenResult
	if wait.given {
		open = q.WaitResult
	}
	if wait.limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, wait.limit)
		defer cancel()
	}
	var status error
	for _, id := range ids {
		result, err := open(ctx, id)
		switch {
		case err == nil:
			if err := printResult(c, id, result); err != nil {
				return err
			}
		case errors.Is(err, context.DeadlineExceeded):
			return wait.timedOut(q, id)
		case isAckedWithoutResult(err) && printedNothing(q):
			if err := printEncoded(c, id, "result_base64", strings.NewReader("")); err != nil {
				return err
			}
		case exitCode(err) == exitNotCommitted:
			c.warn(explainNoResult(q, err))
			status = withExitCode(exitNotCommitted, nil)
		default:
			return err
		}
	}
	return status
}

// copyResult is "ack --result".
func copyResult(c *call, lease *core.Lease, name string) error {
	if name == stdinName && c.flags.Lookup("handle-file").Value.String() == stdinName {
		return usageErrorf("stdin (-) can give the handle or the result, not both")
	}
	input, err := openInput(name)
	if err != nil {
		return err
	}
	defer input.Close()
	_, err = io.Copy(lease.ResultWriter(), input)
	return err
}

func printResult(c *call, id core.JobID, result core.PayloadReader) error {
	defer result.Close()
	return printEncoded(c, id, "result_base64", result)
}

func isAckedWithoutResult(err error) bool {
	none, ok := errors.AsType[*core.NoResultError](err)
	return ok && none.State == core.Receipt
}

// printedNothing reports whether that is what it means for a job to lack a result or a log. "steadq run" keeps
// them for every job, but spends no file on an empty one.
func printedNothing(q *core.Queue) bool {
	_, err := run.Command(q.Dir())
	return err == nil
}

// explainNoResult adds the next step.
func explainNoResult(q *core.Queue, err error) error {
	none, ok := errors.AsType[*core.NoResultError](err)
	switch {
	case !ok:
		return err
	case none.State == core.Receipt:
		return fmt.Errorf("%w; a command's stdout is kept if its job is put with --result, or under work --results", err)
	case none.State != core.Dead && none.State != core.Quarantine:
		return fmt.Errorf("%w; --wait waits for it", err)
	}
	if why := lastFailure(q, none.ID); why != "" {
		err = fmt.Errorf("%w (%s)", err, why)
	}
	return fmt.Errorf("%w; see: steadq inspect %s %s", err, shellWord(q.Dir()), none.ID)
}

// lastFailure returns the error of a job's last failed attempt, if that is known.
func lastFailure(q *core.Queue, id core.JobID) string {
	failures, _ := q.Failures(id) // the history is advisory
	if len(failures) == 0 {
		return ""
	}
	last := failures[len(failures)-1]
	return display.Escape(cmp.Or(last.Error, string(last.Kind)))
}
