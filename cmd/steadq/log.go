package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "log",
		args:    "QUEUE ID",
		section: sectionRun,
		summary: "Print a job's output",
		help: `"work --logs" and "run" keep the stdout and stderr of each of a job's last ten
attempts, until the job is removed or its receipt expires. A log keeps its last
1M, or the queue's max-log. A job that has no log exits 1.

--follow waits for the job to start, goes on through its retries, and ends when
it is finished; with --attempt, when that attempt is. With --json each piece is
a line with "job_id" and "log_base64".`,
		examples: "steadq log jobs 3fa9c2 --follow\nsteadq log jobs 3fa9c2 --attempt 1",
		setup: func(flags *pflag.FlagSet) action {
			var options core.LogOptions
			flags.Uint32Var(&options.Attempt, "attempt", 0, "print attempt `N` (default: the latest)")
			flags.BoolVarP(&options.Follow, "follow", "f", false, "print output as it comes")
			return func(c *call, args []string) error { return runLog(c, args[0], args[1], &options) }
		},
	})
}

func runLog(c *call, dir, text string, options *core.LogOptions) error {
	if c.flags.Changed("attempt") && options.Attempt == 0 {
		return invalidf("attempts count from 1")
	}
	q, id, err := c.openJob(dir, text)
	if err != nil {
		return err
	}
	ctx := context.Background()
	log, err := q.OpenLog(ctx, id, options)
	if errors.Is(err, core.ErrNotFound) {
		return explainNoLog(ctx, q, id, options.Attempt, err)
	} else if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(logPrinter{c, id}, log)
	return err
}

// explainNoLog returns nil if the attempt is known to have printed nothing.
func explainNoLog(ctx context.Context, q *core.Queue, id core.JobID, attempt uint32, missing error) error {
	job, err := q.Inspect(ctx, id)
	switch {
	case err != nil:
		return err
	case job.Attempt < max(attempt, 1):
		return fmt.Errorf("%w, since it has had %s; --follow waits for one", missing,
			display.Plural(int(job.Attempt), "attempt"))
	case printedNothing(q):
		return nil
	}
	return fmt.Errorf("%w; a worker keeps logs under --logs", missing)
}

// logPrinter prints each piece at once.
type logPrinter struct {
	c  *call
	id core.JobID
}

func (p logPrinter) Write(piece []byte) (int, error) {
	return len(piece), printEncoded(p.c, p.id, "log_base64", bytes.NewReader(piece))
}
