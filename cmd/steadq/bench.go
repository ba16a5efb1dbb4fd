package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

const maxBenchCallers, maxBenchPayload = 10_000, 1 << 30

func init() {
	register(&command{
		name:    "bench",
		args:    "QUEUE",
		section: sectionLook,
		summary: "Measure how fast jobs are put, leased and acked",
		help: `Use a queue made for this: it acks whatever it finds, and may leave jobs behind.
Every operation is a single one, with all of its barriers.`,
		examples: "steadq init /var/tmp/trial && steadq bench /var/tmp/trial --producers 4 --consumers 8",
		setup:    setupBench,
	})
}

type benchRun struct {
	producers, consumers, payloadSize uint
	seconds, leaseSeconds             uint64
	allowJobs                         bool
	enqueued, leased, acked           atomic.Int64
}

func setupBench(flags *pflag.FlagSet) action {
	var b benchRun
	flags.UintVar(&b.producers, "producers", 1, "put from `N` threads")
	flags.UintVar(&b.consumers, "consumers", 1, "lease and ack from `N` threads")
	flags.Uint64Var(&b.seconds, "duration-seconds", 10, "run for `N` seconds")
	flags.UintVar(&b.payloadSize, "payload-size", 1024, "of each job, in `BYTES`")
	flags.Uint64Var(&b.leaseSeconds, "lease-duration-seconds", 30, "lease for `N` seconds")
	flags.BoolVar(&b.allowJobs, "allow-nonempty", false, "run even if the queue holds jobs, which will be acked unread")
	return b.run
}

type benchResult struct {
	Enqueued int64   `json:"enqueued"`
	Leased   int64   `json:"leased"`
	Acked    int64   `json:"acked"`
	Seconds  float64 `json:"seconds"`
}

func (b *benchRun) run(c *call, args []string) error {
	if max(b.producers, b.consumers) > maxBenchCallers || b.payloadSize > maxBenchPayload || b.leaseSeconds == 0 {
		return invalidf("bench takes up to %d producers and consumers, payloads up to 1 GiB, and leases of at least 1 s",
			maxBenchCallers)
	}
	q, err := c.open(args[0])
	if err != nil {
		return err
	}
	counts, err := q.Counts(context.Background())
	if err != nil {
		return err
	} else if counts[core.Ready].Jobs+counts[core.Leased].Jobs+counts[core.Delayed].Jobs > 0 && !b.allowJobs {
		return invalidf("%s holds jobs, which bench would ack without running; use a new queue, or --allow-nonempty", args[0])
	}
	begun := time.Now()
	err = b.load(q)
	r := benchResult{b.enqueued.Load(), b.leased.Load(), b.acked.Load(), time.Since(begun).Seconds()}
	return errors.Join(err, c.report(r, "enqueued: %d (%.0f/s)\nleased: %d (%.0f/s)\nacked: %d (%.0f/s)",
		r.Enqueued, float64(r.Enqueued)/r.Seconds, r.Leased, float64(r.Leased)/r.Seconds,
		r.Acked, float64(r.Acked)/r.Seconds))
}

func (b *benchRun) load(q *core.Queue) error {
	ctx, cancel := context.WithTimeout(context.Background(), seconds(b.seconds))
	defer cancel()
	var failure atomic.Pointer[error]
	var all sync.WaitGroup
	repeat := func(callers uint, done *atomic.Int64, step func() error) {
		for range callers {
			all.Go(func() {
				err := step()
				for ; err == nil; err = step() {
					done.Add(1)
				}
				if !errors.Is(err, context.DeadlineExceeded) {
					failure.CompareAndSwap(nil, &err)
					cancel()
				}
			})
		}
	}
	payload := make([]byte, b.payloadSize)
	repeat(b.producers, &b.enqueued, func() error {
		_, err := q.Enqueue(ctx, payload, nil)
		return err
	})
	repeat(b.consumers, &b.acked, func() error {
		lease, err := q.Lease(ctx, seconds(b.leaseSeconds))
		if err != nil {
			return err
		}
		b.leased.Add(1)
		return lease.Ack()
	})
	if all.Wait(); failure.Load() != nil {
		return *failure.Load()
	}
	return nil
}
