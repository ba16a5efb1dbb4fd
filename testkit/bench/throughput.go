package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

var (
	ctx     = context.Background()
	payload = make([]byte, 64)

	completed atomic.Int64 // jobs, in the latest rate
)

// rate has callers repeat a cycle, which returns how many jobs it completed, and gives jobs a second.
func rate(callers int, length time.Duration, newCycle func() func() int) float64 {
	completed.Store(0)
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
				completed.Add(int64(cycle()))
			}
		})
	}
	if all.Wait(); failure.Load() != nil {
		panic(*failure.Load())
	}
	return float64(completed.Load()) / time.Since(begun).Seconds()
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
	return cycleRate(q, callers, size, length, options)
}

// cycleRate leaves out the first job, which makes the queue's reserve.
func cycleRate(q *core.Queue, callers, size int, length time.Duration, options func() *core.JobOptions) float64 {
	cycleOf(q, 1, options)()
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
		rows = append(rows, row{fmt.Sprintf("cycle, %d × %d", callers, size), "jobs/s", func() []contender {
			return append([]contender{
				{"ours", func() float64 { return ours(callers, size, *sample, plain) }},
				{"floor", func() float64 { return bareRate(callers, size, (*bare).floor) }},
				{"serial", func() float64 { return bareRate(callers, size, (*bare).serial) }},
			}, peers(callers, size)...)
		}, cycleTargets(callers, size)})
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
	}, []target{{against: "serial", min: 1.05}}}, drainRow(1, 1500), drainRow(64, 15_000))
}

func cycleTargets(callers, size int) []target {
	floor, serial := target{against: "floor"}, target{against: "serial"}
	dir := must(os.Open(root))
	defer dir.Close()
	switch {
	case size > 1:
		floor.min = 0.85
	case callers > 8:
		serial.min = 1.1
	case fslinux.Kernel().Unjournaled(fslinux.FD(dir.Fd())): // where serial's sequence loses jobs
		floor.min = 0.9
	default:
		serial.min = 1.15
	}
	return []target{floor, serial}
}

func drainRow(callers, jobs int) row {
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
	}, []target{{against: "by hand"}}}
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
