package housekeeping

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// A ward is a queue on the simulator's clock. Each actor in it is a process of its own, and so is each
// look at its health, which therefore knows only what the files say.
type ward struct {
	*testing.T
	machine *simfs.Machine
}

func (w ward) as(do func(*core.Queue)) {
	q := must(core.Open("/q", &core.OpenOptions{System: w.machine.Start()}))
	defer q.Close()
	do(q)
}

func (w ward) put(n int, options *core.JobOptions) {
	w.as(func(q *core.Queue) {
		for range n {
			must(q.Enqueue(w.Context(), []byte("a"), options))
		}
	})
}

func (w ward) pass(d time.Duration) { <-time.After(d) } // on the clock of synctest

// work starts a worker whose jobs take so long, and returns what kills it.
func (w ward) work(each time.Duration, outcome error, filter string) (kill func()) {
	process, ended := w.machine.Start(), make(chan struct{})
	q := must(core.Open("/q", &core.OpenOptions{System: process}))
	ctx, stop := context.WithCancel(w.Context())
	go func() {
		defer close(ended)
		defer q.Close()
		_ = q.Work(ctx, func(ctx context.Context, _ *core.Task) error { // a killed one fails
			select {
			case <-time.After(each):
			case <-ctx.Done():
			}
			return outcome
		}, &core.WorkOptions{Contains: filter})
	}()
	kill = func() {
		process.Kill()
		stop()
		<-ended
	}
	w.Cleanup(kill)
	return kill
}

func (w ward) is(want core.HealthStatus) {
	w.Helper()
	w.as(func(q *core.Queue) {
		w.Helper()
		if got := must(q.Stats(w.Context(), nil)).Health; got.Status != want {
			w.Errorf("got %+v, want %s", got, want)
		}
	})
}

func TestHealthIsReadFromTheFiles(t *testing.T) {
	const second = time.Second
	for name, story := range map[string]func(w ward){
		"a backlog arrives, shrinks, and loses its worker": func(w ward) {
			w.is(core.HealthIdle)
			kill := w.work(second/2, nil, "")
			w.pass(time.Minute)
			w.put(60, nil)
			w.pass(5 * second)
			w.is(core.HealthDraining)
			kill()
			w.is(core.HealthNoWorker)
		},
		"more jobs come than go": func(w ward) {
			w.work(second, nil, "")
			for range 10 {
				w.put(3, nil)
				w.pass(second)
			}
			w.is(core.HealthBehind)
		},
		"every job dies": func(w ward) {
			kill := w.work(second, core.Permanent(context.DeadlineExceeded), "")
			w.put(20, nil)
			w.pass(5 * second)
			w.is(core.HealthFailing)
			w.pass(20 * second)
			kill()
			w.pass(8 * time.Hour)
			w.is(core.HealthFailing)
		},
		"a worker dies in a long job": func(w ward) {
			w.put(3, nil)
			kill := w.work(time.Hour, nil, "")
			w.pass(100 * second)
			w.is(core.HealthOK)
			kill()
			w.is(core.HealthNoWorker)
		},
		"a delayed job comes due": func(w ward) {
			w.put(1, &core.JobOptions{Delay: time.Minute})
			w.is(core.HealthIdle)
			w.pass(61 * second)
			w.is(core.HealthNoWorker)
		},
		"a schedule is missed": func(w ward) {
			w.as(func(q *core.Queue) {
				_, _, err := q.AddSchedule(w.Context(), core.Schedule{Name: "hourly", Every: time.Hour})
				check(err)
			})
			w.pass(time.Hour)
			w.is(core.HealthIdle)
			w.pass(2 * time.Minute)
			w.is(core.HealthNoWorker)
		},
		"no filter fits": func(w ward) {
			w.put(1, nil)
			w.work(0, nil, "b")
			w.pass(40 * second)
			w.is(core.HealthStuck)
		},
		"a script takes the jobs, and ends": func(w ward) {
			w.put(20, nil)
			for range 5 {
				w.pass(second)
				w.as(func(q *core.Queue) { check(must(q.TryLease(w.Context(), 0)).Ack()) })
			}
			w.is(core.HealthDraining)
			w.pass(time.Minute)
			w.is(core.HealthNoWorker)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := ward{t, simfs.New(simfs.Config{DirChunk: 256})}
				check(must(core.Init("/q", &core.InitOptions{Shards: 1, System: w.machine.Start()})).Close())
				story(w)
			})
		})
	}
}
