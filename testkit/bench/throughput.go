package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core"
)

var (
	ctx     = context.Background()
	payload = make([]byte, 64)
)

// rate has callers repeat a cycle, which returns how many jobs it completed, and gives jobs a second.
func rate(callers int, length time.Duration, newCycle func() func() int) float64 {
	var jobs atomic.Int64
	var all sync.WaitGroup
	var failure atomic.Pointer[string]
	begun := time.Now()
	for range callers {
		all.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					failure.Store(new(fmt.Sprint(cause)))
				}
			}()
			for cycle := newCycle(); time.Since(begun) < length; {
				jobs.Add(int64(cycle()))
			}
		})
	}
	if all.Wait(); failure.Load() != nil {
		panic(*failure.Load())
	}
	return float64(jobs.Load()) / time.Since(begun).Seconds()
}

func newQueue() *core.Queue {
	return must(core.Init(scratch(), &core.InitOptions{AllowUnsupportedFS: true}))
}

// cycleOf puts, claims and acks size jobs.
func cycleOf(q *core.Queue, size int, options func() *core.JobOptions) func() int {
	if size == 1 {
		return func() int {
			must(q.Enqueue(ctx, payload, options()))
			check(must(q.Lease(ctx, 0)).Ack())
			return 1
		}
	}
	return func() int { return batchCycle(q, q.Batch(), size, options) }
}

func batchCycle(q *core.Queue, puts *core.Batch, size int, options func() *core.JobOptions) int {
	for range size {
		must(puts.Enqueue(ctx, payload, options()))
	}
	must(puts.Commit())
	leases, err := q.TryLeaseMany(ctx, size, 0)
	if !errors.Is(err, core.ErrEmpty) { // other callers may have taken them
		check(err)
	}
	acks := q.Batch()
	for _, l := range leases {
		must(acks.Ack(l))
	}
	return len(must(acks.Commit()))
}

func plain() *core.JobOptions { return nil }

func ours(callers, size int, length time.Duration, options func() *core.JobOptions) float64 {
	q := newQueue()
	defer q.Close()
	return rate(callers, length, func() func() int { return cycleOf(q, size, options) })
}

// benchCommand runs the `bench` command of this implementation or of the original.
func benchCommand(program string, producers, consumers int) float64 {
	dir := scratch() + "/q"
	run(program, "init", dir)
	out := run(program, "bench", dir, "--producers", strconv.Itoa(producers), "--consumers", strconv.Itoa(consumers),
		"--payload-size", "64", "--duration-seconds", strconv.Itoa(max(int(sample.Seconds()), 2)))
	return must(strconv.ParseFloat(regexp.MustCompile(`acked: \d+ \(([\d.]+)/s`).FindStringSubmatch(out)[1], 64))
}

func throughputRows() (rows []row) {
	for _, shape := range [][2]int{{1, 1}, {8, 1}, {64, 1}, {1, 256}, {8, 256}} {
		callers, size := shape[0], shape[1]
		overSerial := map[int]float64{1: 0.9, 256: 2}[size]
		rows = append(rows, row{fmt.Sprintf("cycle, %d × %d", callers, size), "jobs/s", func() []contender {
			return append([]contender{
				{"ours", func() float64 { return ours(callers, size, *sample, plain) }},
				{"floor", func() float64 { return bareRate(callers, size, (*bare).floor) }},
				{"serial", func() float64 { return bareRate(callers, size, (*bare).serial) }},
			}, peers(callers, size)...)
		}, []target{{against: "floor", min: 0.85}, {against: "serial", min: overSerial}}})
	}
	return append(rows, row{"bench command, 9 + 15", "jobs/s", func() []contender {
		contenders := []contender{
			{"ours", func() float64 { return benchCommand(beside("steadq"), 9, 15) }},
			{"serial", func() float64 { return bareRate(24, 1, (*bare).serial) }},
		}
		if original := os.Getenv("STEADQ_RUST"); original != "" {
			contenders = append(contenders, contender{"Rust", func() float64 { return benchCommand(original, 9, 15) }})
		}
		return contenders
	}, []target{{against: "serial", min: 1}}}, drainRow(1, 1500, 0), drainRow(64, 15_000, 1.3),
		row{"allocations", "per job", alone(allocations), nil})
}

func drainRow(callers, jobs int, overHand float64) row {
	drain := func(take func(q *core.Queue, callers, jobs int)) func() float64 {
		return func() float64 {
			jobs := scaled(jobs)
			q := must(core.Open(backlog(jobs, nil), nil))
			defer q.Close()
			return float64(jobs) / seconds(func() { take(q, callers, jobs) })
		}
	}
	return row{fmt.Sprint("drain, concurrency ", callers), "jobs/s", func() []contender {
		return []contender{{"Work", drain(byWork)}, {"by hand", drain(byHand)}}
	}, []target{{against: "by hand", min: overHand}}}
}

func succeed(context.Context, *core.Task) error { return nil }

func byWork(q *core.Queue, callers, jobs int) {
	check(q.Work(ctx, succeed, &core.WorkOptions{Concurrency: callers, MaxJobs: jobs}))
}

func byHand(q *core.Queue, callers, jobs int) {
	var taken atomic.Int64
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			for taken.Add(1) <= int64(jobs) {
				check(must(q.Lease(ctx, 0)).Ack())
			}
		})
	}
	all.Wait()
}

func allocations() float64 {
	const jobs = 300
	q := newQueue()
	defer q.Close()
	cycle := cycleOf(q, 1, plain)
	var before, after runtime.MemStats
	for i := range jobs + 10 {
		if cycle(); i == 9 {
			runtime.ReadMemStats(&before)
		}
	}
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs-before.Mallocs) / jobs
}
