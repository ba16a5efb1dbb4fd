package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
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
is handed back and the attempt does not count.

--count takes up to N jobs under one barrier, and writes a handle on each line.
Settle them one at a time, with --handle-file -.`,
		examples: `steadq lease jobs --wait 10s --handle-file job.json --payload-out job.dat
if process job.dat; then
    steadq ack jobs --handle-file job.json
else
    steadq retry jobs --handle-file job.json --after-seconds 60
fi
# Ten at once
steadq lease jobs --count 10 | while read -r handle; do
    printf '%s' "$handle" | steadq cat jobs --handle-file - &&
    printf '%s' "$handle" | steadq ack jobs --handle-file -
done`,
		setup: setupLease,
	})
}

type leaseFlags struct {
	duration   func() (time.Duration, error)
	wait       time.Duration
	id         string
	count      int
	handleFile string
	payloadOut string
}

func setupLease(flags *pflag.FlagSet) action {
	l := &leaseFlags{duration: leaseTimeFlag(flags)}
	flags.StringVar(&l.handleFile, "handle-file", "", "write the handle to `FILE`, with mode 0600")
	flags.StringVar(&l.payloadOut, "payload-out", "", "write the payload to `FILE`, or to stdout for -")
	durationVar(flags, &l.wait, "wait", 0, "wait this long for a job")
	flags.StringVar(&l.id, "id", "", "take the job with this `ID`, out of turn")
	flags.IntVar(&l.count, "count", 1, "take up to `N` jobs")
	ticketOutFlag(flags)
	return l.run
}

func (l *leaseFlags) run(c *call, args []string) error {
	l.handleFile = cmp.Or(l.handleFile, stdinName)
	if l.handleFile == l.payloadOut {
		return usageErrorf("the handle and the payload cannot both go to %s; give another --handle-file", l.payloadOut)
	}
	duration, err := l.duration()
	err = cmp.Or(c.atMostOne("id", "wait"), c.atMostOne("id", "count"), c.atMostOne("payload-out", "count"), err)
	if err != nil {
		return err
	}
	q, err := c.open(args[0])
	if err != nil {
		return err
	}
	leases, err := l.take(c, q, duration)
	if len(leases) == 0 {
		return noJobs(err)
	}
	if deliverErr := l.deliver(c, leases); deliverErr != nil {
		return errors.Join(handBack(deliverErr, q, leases), err)
	}
	c.committed = true
	for _, lease := range leases {
		job := lease.Job()
		summary := fmt.Sprintf("job_id: %s\ngeneration: %d\nattempt: %d/%d",
			job.ID, job.Generation, job.Attempt, job.MaxAttempts)
		if l.handleFile == stdinName || l.payloadOut == stdinName {
			c.remarkf("%s", summary)
		} else {
			_ = c.result(describeJob(job), "%s", summary)
		}
	}
	return err
}

// take may return both leases and an error, if only some of its claims were committed.
func (l *leaseFlags) take(c *call, q *core.Queue, duration time.Duration) ([]*core.Lease, error) {
	if !c.flags.Changed("id") {
		return waitFor(context.Background(), l.wait,
			func(ctx context.Context) ([]*core.Lease, error) { return q.TryLeaseMany(ctx, l.count, duration) },
			func(ctx context.Context) ([]*core.Lease, error) { return q.LeaseMany(ctx, l.count, duration) })
	}
	id, err := q.FindID(context.Background(), l.id)
	if err != nil {
		return nil, err
	}
	lease, err := q.LeaseID(context.Background(), id, duration)
	if err != nil {
		return nil, err
	}
	return []*core.Lease{lease}, nil
}

// noJobs adds the words by which scripts for the Rust SteadQ know an empty queue.
func noJobs(err error) error {
	if errors.Is(err, core.ErrEmpty) {
		return fmt.Errorf("no jobs available: %w", err)
	}
	return err
}

// waitFor tries first with no deadline, so that a short wait cannot miss a job that is there.
func waitFor[T any](ctx context.Context, limit time.Duration, try, wait func(context.Context) (T, error)) (T, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	found, empty := try(ctx)
	if limit == 0 || !errors.Is(empty, core.ErrEmpty) {
		return found, empty
	}
	found, err := wait(limited)
	if errors.Is(err, context.DeadlineExceeded) {
		return try(ctx) // the deadline may have cut short the check of a large job
	}
	return found, err
}

// deliver writes the handle last, so that whoever sees it can count on the payload.
func (l *leaseFlags) deliver(c *call, leases []*core.Lease) error {
	if l.payloadOut != "" {
		if err := c.writeOut(l.payloadOut, leases[0].Payload()); err != nil {
			return err
		}
	}
	for _, lease := range leases {
		lease.Close() // a large --count would leave no descriptor for the handle file
	}
	return c.writeHandles(l.handleFile, leases...)
}

// handBack releases jobs that the user could not be given.
func handBack(cause error, q *core.Queue, leases []*core.Lease) error {
	what := "job " + leases[0].Job().ID.String()
	if len(leases) > 1 {
		what = "each of " + display.Plural(len(leases), "job")
	}
	batch := q.Batch()
	var refused error
	for _, lease := range leases {
		_, err := batch.Release(lease)
		refused = cmp.Or(refused, err)
	}
	_, err := batch.Commit()
	switch err = cmp.Or(err, refused); {
	case err == nil:
		return withExitCode(exitCode(cause), fmt.Errorf("%w; %s was handed back", cause, what))
	case core.Code(err) == core.CodeUnknownOutcome:
		return withExitCode(exitUnknown, fmt.Errorf("%w; in handing back %s: %w", cause, what, err))
	}
	return withExitCode(exitCode(cause),
		fmt.Errorf("%w; %s may stay leased until its lease runs out: %w", cause, what, err))
}
