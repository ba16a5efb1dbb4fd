package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core"
)

// subjects is a way in which jobs wait: for groups, with keys, or under limits.
type subjects struct {
	name string
	// option gives job i of a series its own subject.
	option func(series string, i int) *core.JobOptions
	// block fills a queue with so many subjects, whose jobs cannot run for an hour.
	block func(s subjects, q *core.Queue, count int)
}

var waitingKinds = []subjects{
	{"groups", func(series string, i int) *core.JobOptions {
		return &core.JobOptions{Group: series + strconv.Itoa(i+1), After: series + strconv.Itoa(i)}
	}, func(s subjects, q *core.Queue, count int) {
		must(q.Enqueue(ctx, payload, &core.JobOptions{Group: "old0", Delay: time.Hour}))
		s.put(q, "old", count, 0)
	}},
	{"keys", func(series string, i int) *core.JobOptions {
		return &core.JobOptions{Key: series + strconv.Itoa(i)}
	}, func(s subjects, q *core.Queue, count int) { s.put(q, "old", count, time.Hour) }},
	{"limit keys", func(series string, i int) *core.JobOptions {
		return &core.JobOptions{LimitKey: series + strconv.Itoa(i)}
	}, func(s subjects, q *core.Queue, count int) {
		for range 2 { // the first takes each slot, and the second waits for it
			s.put(q, "old", count, 0)
			leaseAll(q)
		}
	}},
}

func (s subjects) put(q *core.Queue, series string, jobs int, delay time.Duration) {
	b := q.Batch()
	for i := range jobs {
		options := s.option(series, i)
		options.Delay = delay
		must(b.Enqueue(ctx, payload, options))
		if i%256 == 255 || i == jobs-1 {
			must(b.Commit())
		}
	}
}

func leaseAll(q *core.Queue) {
	for {
		lease, err := q.TryLease(ctx, time.Hour)
		if errors.Is(err, core.ErrEmpty) {
			return
		}
		check(must(lease, err).Close())
	}
}

var seriesCount atomic.Int64

// jobCost is the time to put, claim and ack a job with a new subject, once the handle has seen the queue.
func (s subjects) jobCost(dir string) float64 {
	const jobs = 2000
	q := must(core.Open(dir, nil))
	defer q.Close()
	leaseAll(q)
	series := func() {
		s.put(q, fmt.Sprint("new", seriesCount.Add(1), "-"), jobs, 0)
		for range jobs {
			check(must(q.Lease(ctx, 0)).Ack())
		}
	}
	series() // a handle lists the queue once more when it begins to watch it
	return seconds(series) * 1e6 / jobs
}

// stopTime is how long an idle worker takes to obey SIGTERM.
func stopTime(dir string) float64 {
	cmd := exec.Command(beside("steadq"), "work", dir, "--quiet", "--", "true")
	check(cmd.Start())
	time.Sleep(3 * *sample)
	return 1000 * seconds(func() {
		check(cmd.Process.Signal(syscall.SIGTERM))
		check(cmd.Wait())
	})
}

// onceFor is for one long sample of each queue. Housekeeping on a large one comes less than twice a minute.
func onceFor(measure func(dir string) float64) func(dir string) float64 {
	known := map[string]float64{}
	return func(dir string) float64 {
		if _, measured := known[dir]; !measured {
			known[dir] = measure(dir)
		}
		return known[dir]
	}
}

// waitingRows show whether costs grow with the number of subjects that jobs wait for.
func waitingRows() (rows []row) {
	for _, s := range waitingKinds {
		queueOf := func(count int) func() string {
			return sync.OnceValue(func() string { return prepared(func(q *core.Queue) { s.block(s, q, count) }) })
		}
		many, few := queueOf(scaled(100_000)), queueOf(1000)
		add := func(name, unit string, measure func(dir string) float64) {
			rows = append(rows, row{s.name + " waiting, " + name, unit, func() []contender {
				large, small := many(), few()
				return []contender{
					{"100,000", func() float64 { return measure(large) }},
					{"1,000", func() float64 { return measure(small) }},
				}
			}, []target{{against: "1,000", max: 1.5}}})
		}
		add("cost per job", "µs", s.jobCost)
		add("idle worker", "% of a core", onceFor(func(dir string) float64 { return idleShareOver(dir, 40**sample) }))
		add("time to stop", "ms", stopTime)
	}
	return rows
}
