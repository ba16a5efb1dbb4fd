package liveness

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// scheduledKinds are the options of a schedule's jobs.
var scheduledKinds = map[string]core.JobOptions{"plain": {}, "with every rule": allRules}

func (u *user) schedule(name string, job core.JobOptions) {
	u.do("add a schedule", func(ctx context.Context) error {
		_, _, err := u.q.AddSchedule(ctx, core.Schedule{Name: name, Every: time.Hour, Job: job})
		return err
	})
}

// workAWhile runs a worker, and counts its jobs by their schedule.
func (u *user) workAWhile(ran map[string]int) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	must(u.q.Work(ctx, func(_ context.Context, task *core.Task) error {
		ran[task.Job.Schedule]++
		return nil
	}, &core.WorkOptions{Logger: slog.New(slog.DiscardHandler)}))
}

func dueSchedule(config simfs.Config, job core.JobOptions) *world {
	w := newWorld(config)
	must(w.as(func(u *user) {
		u.schedule("held", job)
		u.machine.Advance(time.Minute)
		u.schedule("other", core.JobOptions{})
		u.machine.Advance(time.Hour - time.Minute)
		u.recordClock()
	}))
	return w
}

// recordClock records the time, by a put that is never published, so that no actor has to.
func (u *user) recordClock() {
	batch := u.q.Batch()
	_, err := batch.Enqueue(context.Background(), nil, nil)
	must(err)
	batch.Discard()
}

// suspendFiring stops a recovery before one of its calls, and works beside it.
func suspendFiring(w *world, at int) {
	var calls atomic.Int64
	resume, finished := make(chan struct{}), make(chan error, 1)
	firer := w.start(func(c *hook.Call) error {
		if calls.Add(1) > int64(at) {
			<-resume
		}
		return c.Run()
	})
	firer.patience, firer.allowed = 0, []error{context.DeadlineExceeded}
	go func() { finished <- firer.run((*user).recover) }()
	synctest.Wait()

	ran := map[string]int{}
	w.machine.Advance(time.Minute)
	meanwhile := caught(func() {
		must(w.as(func(u *user) { u.workAWhile(ran) }))
		if ran["other"] != 1 {
			must(fmt.Errorf("the other schedule was held up: %v", ran))
		}
		err := w.as(func(u *user) {
			u.do("resume", func(ctx context.Context) error { return u.q.ResumeSchedule(ctx, "held") })
		})
		if err != nil && (!errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "waiting")) {
			must(err)
		}
	})
	close(resume)
	must(errors.Join(meanwhile, <-finished))
	must(w.as(func(u *user) { u.workAWhile(ran) }))
	if ran["held"] != 1 || ran["other"] != 1 {
		must(fmt.Errorf("want one job of each schedule, got %v", ran))
	}
}

func TestASuspendedFiringHoldsUpOnlyItsSchedule(t *testing.T) {
	for name, job := range scheduledKinds {
		var w *world
		var all map[int]string
		must(bubble(t, func() {
			w = dueSchedule(simfs.Config{Profile: simfs.Weak}, job)
			all = places(w, actor{act: (*user).recover}, false)
		}))
		for i, at := range slices.Sorted(maps.Keys(all)) {
			if testing.Short() && i%4 != 0 {
				continue
			}
			if err := bubble(t, func() { suspendFiring(w.clone(), at) }); err != nil {
				t.Errorf("%s, suspended before %s: %v", name, all[at], err)
			}
		}
	}
}

// fireWithLittleRoom reports whether the firing fitted. Either way the schedule can be removed with no
// room, and makes one job once there is room.
func fireWithLittleRoom(w *world, leave func(*simfs.Machine, int64), free int64) (fitted bool) {
	leave(w.machine, free)
	must(w.as(func(u *user) {
		err := judge.Recover(context.Background(), u.q)
		fitted = err == nil
		if !errors.Is(err, core.ErrNoSpace) {
			must(err)
		}
	}))
	full := w.clone()
	leave(full.machine, 0)
	must(full.as(func(u *user) {
		u.do("remove a schedule", func(ctx context.Context) error { return u.q.RemoveSchedule(ctx, "held") })
	}))

	w.machine.SetLimits(0, 0)
	ran := map[string]int{}
	must(w.as(func(u *user) { u.workAWhile(ran) }))
	if ran["held"] != 1 {
		must(fmt.Errorf("one time made %d jobs", ran["held"]))
	}
	return fitted
}

func TestAFiringThatDoesNotFitIsMadeUpFor(t *testing.T) {
	for name, job := range scheduledKinds {
		for shortage, leave := range shortages {
			var free int64
			err := bubble(t, func() {
				base := dueSchedule(simfs.Config{Blocks: true}, job)
				for ; !fireWithLittleRoom(base.clone(), leave, free); free++ {
					if free > 100 {
						must(errors.New("it never fits"))
					}
				}
			})
			if err != nil || free == 0 {
				t.Errorf("%s, %s, with %d free: want it to fit only with some, and no error; got %v", name, shortage, free, err)
			}
		}
	}
}
