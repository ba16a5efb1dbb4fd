package core

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/registry"
)

func TestWorkerStopsOnlyOnceItsJobIsDone(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	first, second := b.put("1", nil), b.put("2", nil)
	finish := make(chan struct{})
	wait, _ := b.start(WorkOptions{}, func(ctx context.Context, _ *Task) error { <-finish; return ctx.Err() })
	w := b.worker(1)
	if w.PID != os.Getpid() || w.Jobs[0].ID != first || w.Jobs[0].Attempt != 1 || !w.StopAt.IsZero() {
		t.Errorf("worker %+v", w)
	}
	b.check(b.q.StopWorker(t.Context(), w.ID, time.Hour))
	if at := b.worker(1).StopAt; time.Until(at) < 50*time.Minute {
		t.Errorf("stops at %v", at)
	}
	b.check(b.q.StopWorker(t.Context(), w.ID, 0))
	close(finish)
	b.check(wait())
	b.wantJob(first, Receipt, 1)
	b.wantJob(second, Ready, 0)
	for _, id := range []WorkerID{w.ID, "../../FORMAT"} {
		if err := b.q.StopWorker(t.Context(), id, 0); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s: got %v", id, err)
		}
	}
}

func TestWorkerTakesJobsThatItsOldFilterRefused(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	pear, plum, apple := b.put("pear", nil), b.put("plum", nil), b.put("apple", nil)
	b.start(WorkOptions{Contains: "apple"}, ackTask)
	_, err := b.q.Wait(t.Context(), apple)
	b.check(err)
	b.check(b.q.SetWorkerFilter(t.Context(), b.worker(0).ID, "plum"))
	_, err = b.q.Wait(t.Context(), plum)
	b.check(err)
	b.wantJob(pear, Ready, 0)
	if w := b.worker(0); w.Contains != "plum" {
		t.Errorf("filter %q", w.Contains)
	}
	b.check(b.q.SetWorkerFilter(t.Context(), b.worker(0).ID, ""))
	b.check(b.q.WaitEmpty(t.Context()))
	b.wantJob(pear, Receipt, 1)
}

func TestWorkerCancelsOrHandsBackARunningJob(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	running, waiting := b.put("1", nil), b.put("2", nil)
	wait, _ := b.start(WorkOptions{MaxJobs: 2}, holdTask)
	b.worker(1)
	if err := b.q.Cancel(t.Context(), waiting); !errors.Is(err, ErrInvalid) {
		t.Errorf("got %v", err)
	}
	b.check(b.q.Cancel(t.Context(), running))
	if job := b.wantJob(running, Dead, 1); job.DeadReason != AdministrativeBury {
		t.Errorf("reason %v", job.DeadReason)
	}
	b.failures(running, FailureCancelled)
	b.worker(1)
	b.check(b.q.Release(t.Context(), waiting))
	b.wantJob(waiting, Ready, 0)
	b.check(wait())
	b.wantOutcomes(TaskDead, TaskReleased)
}

func TestWorkerFilesGoWithTheirWorkerOrJob(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	other, err := Open(b.q.Dir(), nil)
	b.check(err)
	_, err = registry.Join(other.dir.Disk, registry.Record{ID: "00000000dead", Concurrency: 1})
	b.check(err)
	b.worker(0)
	b.check(other.Close()) // as its death would
	_, err = registry.Join(b.q.dir.Disk, registry.Record{ID: "live", Concurrency: 1})
	b.check(err)
	kept, gone := b.put("job", &JobOptions{Delay: time.Hour}), JobID{1}
	for attempt := range uint32(12) {
		b.check(history.Append(b.q.dir, kept, history.Entry{Attempt: attempt + 1}))
	}
	b.check(history.Append(b.q.dir, gone, history.Entry{}))

	_, err = b.q.Recover(t.Context(), &RecoverOptions{MaxTime: time.Hour})
	b.check(err)
	if left, _ := filepath.Glob(b.q.Dir() + "/ext/workers/*"); len(left) != 2 || b.worker(0).ID != "live" {
		t.Errorf("left %q", left)
	}
	b.failures(gone)
	if first := b.failures(kept, slices.Repeat([]FailureKind{""}, 10)...)[0]; first.Attempt != 3 {
		t.Errorf("the oldest is attempt %d", first.Attempt)
	}
	files, _ := filepath.Glob(b.q.Dir() + "/ext/history/*/*")
	b.check(os.WriteFile(files[0], []byte(`{"version":1,"fail`), 0o600))
	b.failures(kept)
}

func TestWaitTellsTheEndingsApart(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	ids := []JobID{b.put("ok", nil), b.put("bad", nil), b.put("later", &JobOptions{Delay: time.Hour})}
	b.start(WorkOptions{}, func(_ context.Context, task *Task) error {
		if taskText(task) == "bad" {
			return Permanent(nil)
		}
		return nil
	})
	if states, err := b.q.Wait(t.Context(), ids[:2]...); err != nil || !slices.Equal(states, []State{Receipt, Dead}) {
		t.Errorf("got %v, %v", states, err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if states, err := b.q.Wait(ended, ids...); !errors.Is(err, context.Canceled) ||
		!slices.Equal(states, []State{Receipt, Dead, Delayed}) {
		t.Errorf("got %v, %v", states, err)
	}
	if err := b.q.WaitEmpty(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if _, err := b.q.Wait(t.Context(), ids[2], JobID{1}); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
