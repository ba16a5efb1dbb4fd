package main

import (
	"context"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core"
)

// manySchedules is a queue with 10,000 schedules, none of which is due for days.
var manySchedules = sync.OnceValue(func() string {
	return prepared(func(q *core.Queue) {
		for i := range scaled(10_000) {
			addSchedule(q, strconv.Itoa(i), 100*time.Hour)
		}
	})
})

func addSchedule(q *core.Queue, name string, every time.Duration) {
	_, _, err := q.AddSchedule(ctx, core.Schedule{Name: name, Every: every, Payload: payload})
	check(err)
}

func scheduleRows() []row {
	return []row{
		{"schedules, idle worker", "% of a core", func() []contender {
			return []contender{
				{"10,000", func() float64 { return idleShare(manySchedules()) }},
				{"none", func() float64 { return idleShare(emptyQueue()) }},
			}
		}, []target{{max: 0.5}}},
		{"schedules, latest start among 10,000", "ms", alone(worstLateness), []target{{max: 100}}},
		{"schedules, all due at once", "jobs/s", alone(firingRate), nil},
	}
}

// worstLateness adds a schedule beside a running worker, and returns how long after its time the latest
// of its jobs reached the handler.
func worstLateness() float64 {
	q := must(core.Open(manySchedules(), nil))
	defer q.Close()
	var late []float64
	var worker sync.WaitGroup
	worker.Go(func() {
		check(q.Work(ctx, func(_ context.Context, task *core.Task) error {
			late = append(late, time.Since(task.Job.ScheduledFor).Seconds()*1000)
			return nil
		}, &core.WorkOptions{MaxJobs: 20}))
	})
	time.Sleep(*sample / 2)
	addSchedule(q, "frequent", 200*time.Millisecond)
	worker.Wait()
	check(q.RemoveSchedule(ctx, "frequent"))
	return slices.Max(late)
}

func firingRate() float64 {
	schedules := scaled(1000)
	q := must(core.Open(prepared(func(q *core.Queue) {
		for i := range schedules {
			addSchedule(q, strconv.Itoa(i), time.Second)
		}
	}), nil))
	defer q.Close()
	time.Sleep(time.Second)
	var report core.RecoverReport
	took := seconds(func() { report = must(q.Recover(ctx, &core.RecoverOptions{MaxTime: time.Hour})) })
	return float64(report.Fired) / took
}

// startRow compares with the first release if make could build it. Single runs alternate, since a
// difference of a few percent would be lost in the machine's drift.
func startRow() row {
	return row{"start of the command", "× release 1's CPU", func() []contender {
		if _, err := os.Stat(beside("steadq-1")); err != nil {
			return nil
		}
		return alone(func() float64 {
			var spent [2]time.Duration
			for i := range 2 * scaled(500) {
				_, state := timed(nil, beside([]string{"steadq", "steadq-1"}[i%2]), "--version")
				spent[i%2] += state.UserTime() + state.SystemTime()
			}
			return spent[0].Seconds() / spent[1].Seconds()
		})()
	}, []target{{max: 1.05}}}
}
