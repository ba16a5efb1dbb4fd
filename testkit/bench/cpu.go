package main

import (
	"runtime"
	"syscall"
)

// cpuRows split a job's processor time where batches are bound by it.
func cpuRows() []row {
	perJob := func(name string, clock func(*syscall.Rusage) int64, limit float64) row {
		timed := func(jobsPerSecond func() float64) func() float64 {
			return func() float64 {
				var before, after syscall.Rusage
				check(syscall.Getrusage(syscall.RUSAGE_SELF, &before))
				jobsPerSecond()
				check(syscall.Getrusage(syscall.RUSAGE_SELF, &after))
				return float64(clock(&after)-clock(&before)) / 1000 / float64(completed.Load())
			}
		}
		return row{name + ", 8 × 256", "µs per job", func() []contender {
			return []contender{
				{"ours", timed(func() float64 { return ours(8, 256, *sample, plain) })},
				{"floor", timed(func() float64 { return bareRate(8, 256, (*bare).floor) })},
			}
		}, []target{{against: "floor"}, {max: limit}}}
	}
	return []row{
		perJob("user time", func(r *syscall.Rusage) int64 { return r.Utime.Nano() }, 35),
		perJob("kernel time", func(r *syscall.Rusage) int64 { return r.Stime.Nano() }, 0),
		{"allocations", "per job", func() []contender {
			return []contender{
				{"1 × 1", func() float64 { return allocations(1, 1024) }},
				{"1 × 256", func() float64 { return allocations(256, 16) }},
			}
		}, []target{{max: 30}}},
	}
}

func allocations(size, cycles int) float64 {
	q := newQueue()
	defer q.Close()
	cycle := cycleOf(q, size, plain)
	for range 4 { // until the consumer has its inotify instance
		cycle()
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range cycles {
		cycle()
	}
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs-before.Mallocs) / float64(size*cycles)
}
