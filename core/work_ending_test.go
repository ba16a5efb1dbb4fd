package core

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/store"
)

// claimAsWorker registers a worker on a handle of its own and claims a job, as if it had yet to show it.
// die then drops its lock, as a kill would.
func (b *workBench) claimAsWorker(forgive bool) (die func()) {
	q, err := Open(b.q.Dir(), nil)
	b.check(err)
	b.Cleanup(func() { q.Close() })
	_, err = q.engine.Join(registry.Record{ID: "010203040506", Concurrency: 1, ForgiveCrashes: forgive})
	b.check(err)
	consumer := q.engine.NewConsumer(engine.Selection{Holder: store.Holder{1, 2, 3, 4, 5, 6}})
	defer consumer.Close()
	_, err = consumer.Lease(b.Context(), time.Hour, engine.NoWait)
	b.check(err)
	return func() { b.check(q.Close()) }
}

func TestWorkTakesBackOnlyADeadWorkersJobs(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	byHand := b.put("job", nil)
	_, err := b.q.Lease(t.Context(), time.Hour)
	b.check(err)
	id := b.put("job", &JobOptions{LimitKey: "one at a time"})
	die := b.claimAsWorker(false)
	b.check(b.q.Work(t.Context(), ackTask, &WorkOptions{NoWait: true}))
	b.wantJob(id, Leased, 1)

	wait, _ := b.start(WorkOptions{MaxJobs: 1}, ackTask)
	b.until("both workers are listed", func() bool {
		workers, _ := b.q.Workers()
		return len(workers) == 2
	})
	die()
	b.check(wait())
	b.wantJob(id, Receipt, 2)
	b.wantJob(byHand, Leased, 1)
	if failure := b.failures(id, FailureExpired)[0]; failure.Worker != "010203040506" {
		t.Errorf("got %+v", failure)
	}
}

func TestWorkTellsOfTheDeathsThatItReaps(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	id := b.put("job", &JobOptions{MaxAttempts: 1, ContentType: "a/b"})
	b.claimAsWorker(false)()
	var reaped []TaskResult
	b.drain(WorkOptions{OnReap: func(r TaskResult) { reaped = append(reaped, r) }}, ackTask)
	b.wantOutcomes()
	if len(reaped) != 1 || reaped[0].Job.ID != id || reaped[0].Job.ContentType != "a/b" || reaped[0].Outcome != TaskDead {
		t.Errorf("got %+v", reaped)
	}
}

func TestRecoverReleasesTheJobsOfAWorkerThatForgivesCrashes(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	id := b.put("job", &JobOptions{MaxAttempts: 1})
	b.claimAsWorker(true)()
	_, err := b.q.Recover(t.Context(), nil)
	b.check(err)
	b.wantJob(id, Ready, 0)
	b.failures(id)
}

func TestWorkLetsHandlersFinish(t *testing.T) {
	t.Parallel()
	for finish, want := range map[time.Duration]TaskOutcome{time.Hour: TaskAcked, time.Millisecond: TaskReleased} {
		b := newWorkBench(t)
		b.fill("job", 2)
		ctx, cancel := context.WithCancel(t.Context())
		b.check(b.q.Work(ctx, func(ctx context.Context, task *Task) error {
			cancel()
			if want == TaskReleased {
				<-ctx.Done()
			}
			return ctx.Err()
		}, b.watched(WorkOptions{Finish: finish})))
		b.wantOutcomes(want)
	}
}

func TestWorkTakesNothingOnceStopped(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	b.fill("job", 2)
	stop := make(chan struct{})
	err := b.q.Work(t.Context(), func(ctx context.Context, _ *Task) error {
		close(stop)
		return ctx.Err()
	}, b.watched(WorkOptions{Stop: stop, UntilEmpty: true}))
	if !errors.Is(err, ErrStopped) {
		t.Errorf("got %v", err)
	}
	b.wantOutcomes(TaskAcked)
}

func TestCloseDuringWorkKeepsTheAck(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	b.put("job", nil)
	err := b.q.Work(t.Context(), func(ctx context.Context, task *Task) error {
		b.check(task.Queue.Close())
		<-ctx.Done()
		return nil
	}, b.watched(WorkOptions{}))
	if _, after := b.q.Workers(); !errors.Is(err, ErrClosed) || !errors.Is(after, ErrClosed) {
		t.Errorf("got %v, and afterwards %v", err, after)
	}
	b.wantOutcomes(TaskAcked)
}

func TestWorkWithNoLoggerTellsOfPanicsAndDeaths(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	b := newWorkBench(t)
	id := b.put("job", &JobOptions{MaxAttempts: 1})
	b.check(b.q.Work(t.Context(), func(context.Context, *Task) error { panic("a bug") }, &WorkOptions{MaxJobs: 1}))
	for _, want := range []string{"a handler panicked", "a bug", "work_ending_test.go", "a job is dead", id.String()} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("no %q in:\n%s", want, &log)
		}
	}
}

func TestSnoozeCostsNoAttempt(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	id := b.put("job", &JobOptions{MaxAttempts: 1})
	delays := []time.Duration{0, time.Hour}
	b.check(b.q.Work(t.Context(), func(context.Context, *Task) error {
		delay := delays[0]
		delays = delays[1:]
		return Snooze(delay, errTask)
	}, b.watched(WorkOptions{MaxJobs: 2})))
	b.wantOutcomes(TaskSnoozed, TaskSnoozed)
	b.wantJob(id, Delayed, 0)
	b.failures(id)
}

func TestAnOrderStandsIfItsWorkerDoesNotAnswer(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	id := b.put("job", nil)
	record := registry.Record{ID: "010203040506", Concurrency: 1}
	member, err := b.q.engine.Join(record)
	b.check(err)
	_, err = b.q.Lease(t.Context(), 24*time.Hour)
	b.check(err)
	b.check(member.Show(0, registry.Running{ID: id, Attempt: 1, Started: time.Now()}))
	ctx, worker := t.Context(), WorkerID(record.ID)
	for _, c := range []struct {
		send   func() error
		stands registry.Action
		hears  bool // it is suspended only after the order itself
	}{
		{func() error { return b.q.Cancel(ctx, id) }, registry.Cancel, false},
		{func() error { return b.q.Release(ctx, id) }, registry.Release, false},
		{func() error { return b.q.StopWorker(ctx, worker, 0) }, registry.Stop, false},
		{func() error { return b.q.SetWorkerFilter(ctx, worker, "x") }, registry.SetFilter, false},
		{func() error { return b.q.Cancel(ctx, id) }, registry.Ping, true},
	} {
		var heard []registry.Action
		listen := func() { b.check(member.Obey(func(order registry.Order) { heard = append(heard, order.Action) })) }
		done := make(chan error, 1)
		go func() { done <- c.send() }()
		if c.hears {
			b.until("it has heard", func() bool {
				listen()
				return len(heard) > 0
			})
			heard = nil
		}
		b.until("the sender gives up", func() bool {
			b.sys.ahead.Add(int64(time.Second))
			return len(done) > 0
		})
		err := <-done
		listen()
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "the order stands") ||
			len(heard) != 1 || heard[0] != c.stands {
			t.Errorf("%s: got %v, and it then heard %v", c.stands, err, heard)
		}
	}
}

func TestADeadLetterCountsUntilItLeavesTheOtherQueue(t *testing.T) {
	t.Parallel()
	b, letters := newWorkBench(t), newWorkBench(t)
	id := b.put("job", &JobOptions{MaxAttempts: 1})
	b.drain(WorkOptions{DeadLetter: letters.q}, func(context.Context, *Task) error { return errTask })
	want := func(count int) {
		t.Helper()
		b.check(b.q.engine.PruneDeadLetters(t.Context()))
		notes, _ := os.ReadDir(filepath.Join(b.q.Dir(), "ext/dead-letters"))
		found, err := b.q.DeadLetters(t.Context())
		states, _ := b.q.Wait(t.Context(), id)
		if err != nil || len(found) != count || len(notes) != count || (states[0] == Dead) != (count > 0) {
			t.Errorf("got %v (%v), %d notes and the state %v", found, err, len(notes), states[0])
		}
	}
	want(1)
	b.check(os.Rename(letters.q.Dir(), letters.q.Dir()+".away"))
	want(1)
	b.check(os.Rename(letters.q.Dir()+".away", letters.q.Dir()))
	letters.check(letters.q.Remove(t.Context(), id))
	want(0)
}
