package main

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// uncounted is a machine on which the advisory counters cannot be written.
type uncounted struct{ fslinux.System }

func (u uncounted) Open(dir fslinux.FD, name string, access fslinux.Access) (fslinux.FD, error) {
	if name == "counters" {
		return 0, syscall.EACCES
	}
	return u.System.Open(dir, name, access)
}

func featureRows() (rows []row) {
	var serial atomic.Int64
	keyed := func() *core.JobOptions { return &core.JobOptions{Key: strconv.FormatInt(serial.Add(1), 10)} }
	grouped := func() *core.JobOptions { return &core.JobOptions{Group: "g"} }
	limited := func() *core.JobOptions { return &core.JobOptions{LimitKey: strconv.FormatInt(serial.Add(1)%256, 10)} }
	for _, size := range []int{1, 256} {
		with := func(name string, options func() *core.JobOptions) contender {
			return contender{name, func() float64 { return ours(1, size, *sample, options) }}
		}
		rows = append(rows, row{fmt.Sprint("features, 1 × ", size), "jobs/s", func() []contender {
			contenders := []contender{with("plain", plain), with("limit", limited),
				{"volatile", func() float64 {
					q := must(core.Init(scratch(), &core.InitOptions{Volatile: true}))
					defer q.Close()
					return rate(1, *sample, func() func() int { return cycleOf(q, size, plain) })
				}},
				cycling("atomic", func(q, _ *core.Queue) int { return batchCycle(q, q.Atomic(), size, plain) })}
			if size == 1 {
				contenders = append(contenders, cycling("pop", popCycle), cycling("move", moveCycle))
			}
			return contenders
		}, nil})
	}
	rows = append(rows, ruleRows("key", keyed)...)
	rows = append(rows, ruleRows("group", grouped)...)
	rows = append(rows, capRows()...)
	return append(rows, row{"counters, 8 × 1", "jobs/s", func() []contender {
		return []contender{{"with", func() float64 { return ours(8, 1, *sample, plain) }}, {"without", func() float64 {
			q := must(core.Init(scratch(), &core.InitOptions{AllowUnsupportedFS: true, System: uncounted{fslinux.Kernel()}}))
			defer q.Close()
			return rate(8, *sample, func() func() int { return cycleOf(q, 1, plain) })
		}}}
	}, []target{{against: "without", min: 0.97}}})
}

// ruleRows give the price of a rule that has a record for each job.
func ruleRows(name string, options func() *core.JobOptions) []row {
	cycles := func(shape string, least float64, measure func(func() *core.JobOptions) float64) row {
		return row{"rules, " + name + ", " + shape, "jobs/s", func() []contender {
			return []contender{
				{name, func() float64 { return measure(options) }},
				{"plain", func() float64 { return measure(plain) }},
			}
		}, []target{{against: "plain", min: least}}}
	}
	return []row{
		cycles("1 × 1", 0.6, func(o func() *core.JobOptions) float64 { return ours(1, 1, *sample, o) }),
		cycles("1 × 256", 0.75, func(o func() *core.JobOptions) float64 { return ours(1, 256, *sample, o) }),
		cycles("64 × 1", 0.6, func(o func() *core.JobOptions) float64 { return ours(64, 1, *sample, o) }),
		{"rules, " + name + ", puts from 64 callers", "× 1 caller", func() []contender {
			return []contender{
				{name, func() float64 { return putRate(64, options) / putRate(1, options) }},
				{"plain", func() float64 { return putRate(64, plain) / putRate(1, plain) }},
			}
		}, []target{{against: "plain", min: 0.9}}},
	}
}

func putRate(callers int, options func() *core.JobOptions) float64 {
	q := newQueue()
	defer q.Close()
	return rate(callers, *sample, func() func() int {
		return func() int {
			must(q.Enqueue(ctx, payload, options()))
			return 1
		}
	})
}

func cycling(name string, cycle func(q, other *core.Queue) int) contender {
	return contender{name, func() float64 {
		q, other := newQueue(), newQueue()
		defer q.Close()
		defer other.Close()
		return rate(1, *sample, func() func() int { return func() int { return cycle(q, other) } })
	}}
}

func popCycle(q, _ *core.Queue) int {
	must(q.Enqueue(ctx, payload, nil))
	_, reader, err := q.Pop(ctx)
	check(err)
	check(reader.Close())
	return 1
}

func moveCycle(q, other *core.Queue) int {
	must(q.Enqueue(ctx, payload, nil))
	check(must(q.Lease(ctx, 0)).Move(other))
	return 1
}

// capRows give the price of a cap: far below it, and where every put takes the one place that an ack has freed.
func capRows() []row {
	under := func(name string, limit func(waiting int64) int64) contender {
		return contender{name, func() float64 {
			waiting := scaled(10_000)
			q := must(core.Open(backlog(waiting, nil), nil))
			defer q.Close()
			check(q.Configure(ctx, func(c *core.Config) { c.MaxJobs = limit(int64(waiting)) }))
			cycle := cycleOf(q, 1, plain)
			cycle() // the first count
			return rate(1, *sample, func() func() int { return cycle })
		}}
	}
	return []row{{"max-jobs, 10,000 waiting", "jobs/s", func() []contender {
		return []contender{
			under("below the cap", func(waiting int64) int64 { return 10 * waiting }),
			under("at the cap", func(waiting int64) int64 { return waiting + 1 }),
			under("no cap", func(int64) int64 { return 0 }),
		}
	}, []target{{against: "no cap"}}}}
}
