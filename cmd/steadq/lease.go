package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "lease",
		args:    "QUEUE",
		section: sectionLease,
		summary: "Take the next job for a time",
		help: `The job is yours until you pass its handle to ack, retry or bury, or the lease
runs out and someone else takes it. An empty queue exits 1.

Without --handle-file the handle goes to stdout, and the job's id, generation
and attempt to stderr. If the handle or the payload cannot be written, the job
is handed back and the attempt does not count.`,
		examples: `steadq lease jobs --wait 10s --handle-file job.json --payload-out job.dat
if process job.dat; then
    steadq ack jobs --handle-file job.json
else
    steadq retry jobs --handle-file job.json --after-seconds 60
fi`,
		setup: setupLease,
	})
}

type leaseFlags struct {
	duration   func() (time.Duration, error)
	wait       time.Duration
	id         string
	handleFile string
	payloadOut string
}

func setupLease(flags *pflag.FlagSet) action {
	l := &leaseFlags{duration: leaseTimeFlag(flags)}
	flags.StringVar(&l.handleFile, "handle-file", "", "write the handle to `FILE`, with mode 0600")
	flags.StringVar(&l.payloadOut, "payload-out", "", "write the payload to `FILE`, or to stdout for -")
	durationVar(flags, &l.wait, "wait", 0, "wait this long for a job")
	flags.StringVar(&l.id, "id", "", "take the job with this `ID`, out of turn")
	ticketOutFlag(flags)
	return l.run
}

func (l *leaseFlags) run(c *call, args []string) error {
	l.handleFile = cmp.Or(l.handleFile, stdinName)
	if l.handleFile == l.payloadOut {
		return usageErrorf("the handle and the payload cannot both go to %s; give another --handle-file", l.payloadOut)
	}
	duration, err := l.duration()
	if err = cmp.Or(c.atMostOne("id", "wait"), err); err != nil {
		return err
	}
	q, err := c.open(args[0])
	if err != nil {
		return err
	}
	lease, err := l.take(c, q, duration)
	if err != nil {
		return err
	}
	if err := l.deliver(c, lease); err != nil {
		return handBack(err, lease)
	}
	c.committed = true
	job := lease.Job()
	summary := fmt.Sprintf("job_id: %s\ngeneration: %d\nattempt: %d/%d", job.ID, job.Generation, job.Attempt, job.MaxAttempts)
	if l.handleFile == stdinName || l.payloadOut == stdinName {
		c.remarkf("%s", summary)
		return nil
	}
	return c.result(describeJob(job), "%s", summary)
}

func (l *leaseFlags) take(c *call, q *core.Queue, duration time.Duration) (*core.Lease, error) {
	ctx := context.Background()
	if c.flags.Changed("id") {
		id, err := q.FindID(ctx, l.id)
		if err != nil {
			return nil, err
		}
		return q.LeaseID(ctx, id, duration)
	}
	return waitFor(l.wait,
		func(ctx context.Context) (*core.Lease, error) { return q.TryLease(ctx, duration) },
		func(ctx context.Context) (*core.Lease, error) { return q.Lease(ctx, duration) })
}

// waitFor tries first with no deadline, so that a short wait cannot miss a job that is there.
func waitFor[T any](limit time.Duration, try, wait func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	found, empty := try(context.Background())
	if limit == 0 || !errors.Is(empty, core.ErrEmpty) {
		return found, empty
	}
	found, err := wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return try(context.Background()) // the deadline may have cut short the check of a large job
	}
	return found, err
}

// deliver writes the handle last, so that whoever sees it can count on the payload.
func (l *leaseFlags) deliver(c *call, lease *core.Lease) error {
	if l.payloadOut != "" {
		if err := c.writeOut(l.payloadOut, lease.Payload()); err != nil {
			return err
		}
	}
	return c.writeHandle(lease, l.handleFile)
}

// handBack releases a job that the user could not be given.
func handBack(cause error, lease *core.Lease) error {
	id := lease.Job().ID
	err := lease.Release()
	switch {
	case err == nil:
		return withExitCode(exitCode(cause), fmt.Errorf("%w; job %s was handed back", cause, id))
	case core.Code(err) == core.CodeUnknownOutcome:
		return withExitCode(exitUnknown, fmt.Errorf("%w; handing the job back: %w", cause, err))
	}
	return withExitCode(exitCode(cause), fmt.Errorf("%w; job %s stays leased until the lease runs out: %w", cause, id, err))
}
