package main

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core"
)

// neverReached is a rate that only costs its bookkeeping.
var neverReached = core.Rate{Count: 1_000_000, Per: time.Second}

func flowRows() []row {
	var serial atomic.Int64
	next := func() string { return strconv.FormatInt(serial.Add(1), 10) }
	with := func(name string, options func() core.JobOptions) contender {
		return contender{name, func() float64 {
			return ours(1, 1, *sample, func() *core.JobOptions { return new(options()) })
		}}
	}
	return []row{{"flow, 1 × 1", "jobs/s", func() []contender {
		return []contender{
			with("plain", func() core.JobOptions { return core.JobOptions{} }),
			with("order", func() core.JobOptions { return core.JobOptions{OrderKey: "account"} }),
			with("key until leased", func() core.JobOptions {
				return core.JobOptions{Key: "key", KeyUntil: core.KeyUntilLeased}
			}),
			with("expire", func() core.JobOptions { return core.JobOptions{Expire: time.Hour} }),
			with("one rate key", func() core.JobOptions { return core.JobOptions{RateKey: "host", Rate: neverReached} }),
			with("new rate keys", func() core.JobOptions { return core.JobOptions{RateKey: next(), Rate: neverReached} }),
			{"queue's rate", func() float64 {
				q := newQueue()
				defer q.Close()
				check(q.Configure(ctx, func(c *core.Config) { c.Rate = neverReached }))
				return rate(1, *sample, func() func() int { return cycleOf(q, 1, plain) })
			}},
		}
	}, nil}, lineRow(),
		saturatedRow(core.Rate{Count: 2, Per: time.Second}), saturatedRow(core.Rate{Count: 200, Per: time.Second})}
}

// lineRow drains a whole line. The worker has slots to spare, so it parks every job but the first.
func lineRow() row {
	cost := func(jobs int) func() float64 {
		return func() float64 {
			q := must(core.Open(backlog(jobs, &core.JobOptions{OrderKey: "account"}), nil))
			defer q.Close()
			return seconds(func() { byWork(q, 4, jobs) }) * 1e6 / float64(jobs)
		}
	}
	return row{"flow, one order key, cost per job", "µs", func() []contender {
		return []contender{{"100,000", cost(scaled(100_000))}, {"1,000", cost(1000)}}
	}, []target{{against: "1,000", max: 1.5}}}
}

func saturatedRow(limit core.Rate) row {
	return row{"flow, saturated at " + strconv.Itoa(limit.Count) + "/s", "% of the rate", func() []contender {
		return []contender{
			{"key", func() float64 { return reached(limit, core.JobOptions{RateKey: "host", Rate: limit}, core.Rate{}) }},
			{"queue", func() float64 { return reached(limit, core.JobOptions{}, limit) }},
		}
	}, nil}
}

// reached times whole windows of a worker's starts, after the first window's burst.
func reached(limit core.Rate, options core.JobOptions, ofQueue core.Rate) float64 {
	const windows = 2
	q := newQueue()
	defer q.Close()
	check(q.Configure(ctx, func(c *core.Config) { c.Rate = ofQueue }))
	starts := make([]time.Time, (1+windows)*limit.Count+1)
	puts := q.Batch()
	for range starts {
		must(puts.Enqueue(ctx, payload, &options))
	}
	must(puts.Commit())
	var started atomic.Int64
	check(q.Work(ctx, func(context.Context, *core.Task) error {
		starts[started.Add(1)-1] = time.Now()
		return nil
	}, &core.WorkOptions{Concurrency: 8, UntilEmpty: true}))
	if int(started.Load()) != len(starts) {
		check(errors.New("the worker left jobs behind"))
	}
	return 100 * float64(windows*limit.Per) / float64(starts[len(starts)-1].Sub(starts[limit.Count]))
}
