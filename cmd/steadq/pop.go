package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "pop",
		args:    "QUEUE",
		section: sectionLease,
		summary: "Ack the next job, then print its payload",
		help: `The job is delivered at most once: if what reads the payload crashes, the job
does not come back. Its id goes to stderr. An empty queue exits 1, and a payload
that cannot be written after the ack exits 2. With --json the payload is the
member "payload_base64".`,
		examples: "url=$(steadq pop jobs --wait 1m)",
		setup:    setupPop,
	})
}

type popped struct {
	job     core.Job
	payload core.PayloadReader
}

func asPopped(job core.Job, payload core.PayloadReader, err error) (popped, error) {
	return popped{job, payload}, err
}

func setupPop(flags *pflag.FlagSet) action {
	var wait time.Duration
	durationVar(flags, &wait, "wait", 0, "wait this long for a job")
	ticketOutFlag(flags)
	return func(c *call, args []string) error {
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		got, err := waitFor(context.Background(), wait,
			func(ctx context.Context) (popped, error) { return asPopped(q.TryPop(ctx)) },
			func(ctx context.Context) (popped, error) { return asPopped(q.Pop(ctx)) })
		if err != nil {
			return noJobs(err)
		}
		defer got.payload.Close()
		if !c.json {
			c.remarkf("job_id: %s", got.job.ID)
		}
		if err := printPayload(c, got.job.ID, got.payload); err != nil && !isClosedPipe(err) {
			return withExitCode(exitUnknown, fmt.Errorf(
				"job %s was acked, but its payload was not delivered: %w; 'steadq cat' can still print it for a minute",
				got.job.ID, err))
		}
		return nil
	}
}
