package core

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var errTask = errors.New("it broke")

func TestWorkSettlesByTheHandlersError(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	twice := &JobOptions{MaxAttempts: 2}
	ok, fails, panics, rejects := b.put("ok", nil), b.put("fail", twice), b.put("panic", twice), b.put("reject", nil)
	later, slow := b.put("later", nil), b.put("slow", &JobOptions{Timeout: time.Millisecond, MaxAttempts: 1})
	due := time.Now().Add(time.Hour).Round(0)
	b.check(b.q.Work(t.Context(), func(ctx context.Context, task *Task) error {
		switch taskText(task) {
		case "fail":
			task.KeepOutput([]byte(strings.Repeat("x", 5000) + "\xffend"))
			return errTask
		case "panic":
			panic("oh no")
		case "reject":
			return Permanent(errTask)
		case "later":
			return RetryAt(due, nil)
		case "slow":
			return holdTask(ctx, task)
		}
		return nil
	}, b.watched(WorkOptions{NoWait: true, Timeout: time.Hour, Backoff: Backoff{Base: -1}})))

	b.wantOutcomes(TaskAcked, TaskRetried, TaskDead, TaskRetried, TaskDead, TaskDead, TaskRetried, TaskDead)
	b.wantJob(ok, Receipt, 1)
	b.failures(ok)
	if f := b.failures(fails, FailureError, FailureError)[1]; f.Attempt != 2 || f.Error != "it broke" ||
		len(f.Output) != 4096 || !strings.HasSuffix(string(f.Output), "\xffend") {
		t.Errorf("failure %+v", f)
	}
	if f := b.failures(panics, FailureError, FailureError)[0]; f.Error != "panic: oh no" ||
		!strings.Contains(string(f.Output), "work_test.go") {
		t.Errorf("panic %+v", f)
	}
	if job := b.wantJob(rejects, Dead, 1); job.DeadReason != ConsumerRejected {
		t.Errorf("reason %v", job.DeadReason)
	}
	if job := b.wantJob(later, Delayed, 1); !job.NotBefore.Equal(due) || !b.results[6].RetryAt.Equal(due) {
		t.Errorf("due at %v, reported as %v, want %v", job.NotBefore, b.results[6].RetryAt, due)
	}
	b.failures(slow, FailureTimeout)
}

func TestWorkClaimsOnlyForFreeSlotsAndShutdownCostsNoAttempt(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	b.fill("job", 10)
	_, stop := b.start(WorkOptions{Concurrency: 3}, holdTask)
	held := b.worker(3).Jobs
	if counts, _ := b.q.Counts(t.Context()); counts[Leased].Jobs != 3 {
		t.Errorf("%d leased", counts[Leased].Jobs)
	}
	b.check(stop())
	b.wantOutcomes(TaskReleased, TaskReleased, TaskReleased)
	b.wantJob(held[0].ID, Ready, 0)
	b.failures(held[0].ID)
}

func TestWorkRunsEachJobOnceAndCountsToMaxJobs(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	b.fill("job", 200)
	var seen sync.Map
	handler := func(_ context.Context, task *Task) error {
		if _, again := seen.LoadOrStore(task.Job.ID, true); again {
			t.Errorf("%s ran twice", task.Job.ID)
		}
		return nil
	}
	b.drain(WorkOptions{Concurrency: 16, MaxJobs: 37}, handler)
	b.wantOutcomes(slices.Repeat([]TaskOutcome{TaskAcked}, 37)...)
	b.drain(WorkOptions{Concurrency: 16}, handler)
	b.wantOutcomes(slices.Repeat([]TaskOutcome{TaskAcked}, 200)...)
}

func TestWorkAbortReleasesTheJob(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	id := b.put("job", nil)
	if err := b.q.Work(t.Context(), func(context.Context, *Task) error { return Abort(errTask) }, nil); !errors.Is(err,
		errTask) {
		t.Errorf("got %v", err)
	}
	b.wantJob(id, Ready, 0)
}

func TestWorkRenewsAndNoticesALostLease(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	id := b.put("job", nil)
	var cause error
	wait, _ := b.start(WorkOptions{Lease: time.Second, MaxJobs: 1}, func(ctx context.Context, _ *Task) error {
		<-ctx.Done()
		cause = context.Cause(ctx)
		return cause
	})
	b.until("it is renewed", func() bool { job, _ := b.q.Inspect(t.Context(), id); return job.Generation >= 2 })
	b.until("it is reaped", func() bool {
		b.sys.ahead.Add(int64(time.Minute))
		report, _ := b.q.Recover(t.Context(), nil)
		return report.Reaped == 1
	})
	if b.check(wait()); !errors.Is(cause, ErrLeaseLost) {
		t.Errorf("cause %v", cause)
	}
	b.wantOutcomes(TaskLost)
	b.wantJob(id, Ready, 1)
}

func TestWorkUntilEmptyWaitsForRetriesAndLeasesButNotForTheFuture(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	b.put("held", nil)
	lease, err := b.q.TryLease(t.Context(), time.Hour)
	b.check(err)
	future, flaky := b.put("future", &JobOptions{Delay: time.Hour}), b.put("flaky", nil)
	wait, _ := b.start(WorkOptions{UntilEmpty: true, Backoff: Backoff{Base: 100 * time.Millisecond}},
		func(_ context.Context, task *Task) error {
			if task.Job.Attempt == 1 {
				return errTask
			}
			return nil
		})
	_, err = b.q.Wait(t.Context(), flaky)
	b.check(err)
	b.worker(0)
	b.check(lease.Retry())
	b.check(wait())
	b.wantOutcomes(TaskRetried, TaskAcked, TaskAcked)
	b.wantJob(future, Delayed, 0)
}

func TestWorkUntilEmptyRunsFollowersAndLimitedJobs(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	for range 4 {
		b.put("member", &JobOptions{Group: "g", LimitKey: "k", Limit: 1})
	}
	follower := b.put("follower", &JobOptions{After: "g"})
	b.put("bad", &JobOptions{Group: "h"})
	stuck := b.put("stuck", &JobOptions{After: "h"})
	b.drain(WorkOptions{Concurrency: 3}, func(_ context.Context, task *Task) error {
		if taskText(task) == "bad" {
			return Permanent(nil)
		}
		return nil
	})
	b.wantJob(follower, Receipt, 1)
	b.wantJob(stuck, Delayed, 0)
}

func TestWorkFilterLeavesOtherJobsUntouched(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	red := &JobOptions{Metadata: Metadata{"colour": Text("red")}}
	b.put("apple 1", red)
	others := []JobID{b.put("apple 2", nil), b.put("cherry", red)}
	b.put("apple 3", red)
	var ran []string
	b.drain(WorkOptions{Contains: "apple", Metadata: red.Metadata, Reverse: true},
		func(_ context.Context, task *Task) error {
			ran = append(ran, taskText(task))
			return nil
		})
	if !slices.Equal(ran, []string{"apple 3", "apple 1"}) {
		t.Errorf("ran %q", ran)
	}
	for _, id := range others {
		if job := b.wantJob(id, Ready, 0); job.Generation != 0 {
			t.Errorf("generation %d", job.Generation)
		}
	}
}

func TestWorkSharesQueuesByWeight(t *testing.T) {
	t.Parallel()
	a, b := newWorkBench(t), newWorkBench(t)
	a.fill("a", 6)
	b.fill("b", 5)
	order := ""
	a.check(Work(t.Context(), []*Queue{a.q, b.q}, func(_ context.Context, task *Task) error {
		order += taskText(task)
		return nil
	}, &WorkOptions{Weights: []int{3, 1}, UntilEmpty: true}))
	if order != "aabaaababbb" {
		t.Errorf("order %s", order)
	}
}

func TestWorkWakesForAnyOfItsQueuesWithOrWithoutInotify(t *testing.T) {
	t.Parallel()
	for _, noInotify := range []bool{false, true} {
		a, b := newWorkBench(t), newWorkBench(t)
		b.sys.noInotify.Store(noInotify)
		done := make(chan error)
		go func() {
			done <- Work(t.Context(), []*Queue{a.q, b.q}, ackTask, &WorkOptions{Concurrency: 4, MaxJobs: 4})
		}()
		for _, to := range []*workBench{b, a, b, b} {
			to.worker(0)
			_, err := to.q.Wait(t.Context(), to.put("job", nil))
			a.check(err)
		}
		a.check(<-done)
	}
}

func TestWorkRidesOutAFullDiskWithOneLogLine(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	id := b.put("job", nil)
	b.sys.renames.Store(untilLogged)
	b.drain(WorkOptions{}, func(context.Context, *Task) error { b.sys.renames.Store(4); return nil })
	b.wantOutcomes(TaskAcked)
	b.wantJob(id, Receipt, 1)
	if log := b.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "no space") {
		t.Errorf("log:\n%s", log)
	}
}

// Each barrier of a run fails in turn, while another job is held.
func TestWorkResolvesUnknownOutcomesAndKeepsItsOtherLeases(t *testing.T) {
	t.Parallel()
	const barriers = 14
	for nth := range int64(barriers) {
		b := newWorkBench(t)
		held, flaky := b.put("held", nil), b.put("flaky", nil)
		finished := make(chan struct{})
		b.sys.spared.Store(nth)
		b.sys.syncs.Store(1)
		b.drain(WorkOptions{Concurrency: 2, Backoff: Backoff{Base: -1}}, func(_ context.Context, task *Task) error {
			if task.Job.ID == held {
				<-finished
			} else if task.Job.Attempt == 1 {
				return errTask
			} else {
				close(finished)
			}
			return nil
		})
		b.wantOutcomes(TaskRetried, TaskAcked, TaskAcked)
		b.wantJob(held, Receipt, 1)
		b.wantJob(flaky, Receipt, 2)
	}
}

func TestWorkReturnsTheTicketThatItCannotResolve(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	b.put("first", nil)
	id := b.put("second", nil)
	err := b.q.Work(t.Context(), func(_ context.Context, task *Task) error {
		if task.Job.ID == id {
			b.sys.syncs.Store(1 << 30)
			return errTask
		}
		return nil
	}, b.watched(WorkOptions{Backoff: Backoff{Base: -1}, MaxJobs: 2}))
	if unknown, ok := errors.AsType[*UnknownOutcomeError](err); !ok || unknown.Ticket.JobID() != id {
		t.Errorf("got %v", err)
	}
	b.wantOutcomes(TaskAcked, TaskUnsettled)
}

func TestWorkMovesExhaustedJobsWithTheirHistory(t *testing.T) {
	t.Parallel()
	b, letters := newWorkBench(t), newWorkBench(t)
	options := WorkOptions{DeadLetter: letters.q, Backoff: Backoff{Base: -1}}
	fail := func(context.Context, *Task) error { return errTask }
	moved := b.put("job", &JobOptions{MaxAttempts: 2})
	b.drain(options, fail)
	letters.wantJob(moved, Ready, 0)
	letters.failures(moved, FailureError, FailureError)

	letters.check(letters.q.Close())
	if err := b.q.Work(t.Context(), fail, &options); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
	options.DeadLetter = newWorkBench(t).q
	stays := b.put("job", &JobOptions{MaxAttempts: 1})
	b.drain(options, func(context.Context, *Task) error { options.DeadLetter.Close(); return errTask })
	b.wantJob(stays, Dead, 1)
	b.wantOutcomes(TaskRetried, TaskMoved, TaskDead)
}

func TestWorkEndsWhenItsQueueIsClosed(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	b.put("job", nil)
	wait, _ := b.start(WorkOptions{Concurrency: 2}, holdTask)
	b.worker(1)
	b.check(b.q.Close())
	if err := wait(); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
	b.wantOutcomes(TaskReleased)
}

func TestWorkEndsWhenItsQueueIsDeleted(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	wait, _ := b.start(WorkOptions{}, ackTask)
	b.worker(0)
	b.check(os.Remove(filepath.Join(b.q.Dir(), "FORMAT")))
	if err := wait(); !errors.Is(err, ErrNotQueue) {
		t.Errorf("got %v", err)
	}
}

func TestWorkRefusesBadOptions(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	for _, o := range []WorkOptions{
		{Concurrency: -1}, {Concurrency: MaxConcurrency + 1}, {Lease: time.Millisecond}, {Timeout: -1}, {MaxJobs: -1},
		{Weights: []int{0}}, {Weights: []int{1, 1}}, {Contains: strings.Repeat("x", 4097)}, {DeadLetter: b.q},
	} {
		if err := b.q.Work(t.Context(), ackTask, &o); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: got %v", o, err)
		}
	}
}

// BenchmarkWorkDrain reports how many times as fast Work drains a backlog as 64 goroutines that lease and ack.
func BenchmarkWorkDrain(tb *testing.B) {
	const jobs, concurrency = 5000, 64
	var byHand, byWork time.Duration
	timed := func(total *time.Duration, drain func(*Queue)) {
		q, err := Init(tb.TempDir(), &InitOptions{AllowUnsupportedFS: true})
		b := &workBench{TB: tb, q: q}
		b.check(err)
		defer q.Close()
		for range jobs / 250 {
			b.fill(strings.Repeat("x", 64), 250)
		}
		begun := time.Now()
		drain(q)
		*total += time.Since(begun)
	}
	for tb.Loop() {
		timed(&byHand, func(q *Queue) {
			var taken atomic.Int64
			var consumers sync.WaitGroup
			for range concurrency {
				consumers.Go(func() {
					for taken.Add(1) <= jobs {
						if lease, err := q.Lease(tb.Context(), 0); err != nil || lease.Ack() != nil {
							tb.Error("a lease or an ack failed")
						}
					}
				})
			}
			consumers.Wait()
		})
		timed(&byWork, func(q *Queue) {
			if err := q.Work(tb.Context(), ackTask, &WorkOptions{Concurrency: concurrency, MaxJobs: jobs}); err != nil {
				tb.Error(err)
			}
		})
	}
	tb.ReportMetric(byHand.Seconds()/byWork.Seconds(), "x-by-hand")
	tb.ReportMetric(float64(jobs*tb.N)/byWork.Seconds(), "jobs/s")
}

// BenchmarkWorkWake reports the median time from the start of a put, through another handle, to an
// idle handler. The queue is volatile, so that is what comes on top of the barriers.
func BenchmarkWorkWake(tb *testing.B) {
	q, err := Init(tb.TempDir(), &InitOptions{Volatile: true})
	b := &workBench{TB: tb, q: q}
	b.check(err)
	tb.Cleanup(func() { q.Close() })
	producer, err := Open(q.Dir(), nil)
	b.check(err)
	defer producer.Close()
	reached := make(chan time.Time)
	b.start(WorkOptions{Concurrency: 4}, func(context.Context, *Task) error { reached <- time.Now(); return nil })
	var waits []time.Duration
	for tb.Loop() {
		time.Sleep(2 * time.Millisecond) // lets the worker fall asleep
		begun := time.Now()
		_, err := producer.Enqueue(tb.Context(), []byte("job"), nil)
		b.check(err)
		waits = append(waits, (<-reached).Sub(begun))
	}
	slices.Sort(waits)
	tb.ReportMetric(float64(waits[len(waits)/2].Microseconds()), "median-µs")
}
