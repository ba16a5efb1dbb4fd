package core

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/fslinux"
)

// workBench is a queue with faults to switch on, and a record of what Work said.
type workBench struct {
	testing.TB
	q   *Queue
	sys *workFaults

	mu      sync.Mutex
	results []TaskResult
	log     bytes.Buffer
}

// workFaults fails so many of the next calls.
type workFaults struct {
	fslinux.System
	syncs, renames atomic.Int64 // with EIO and ENOSPC
	spared         atomic.Int64 // syncs that succeed first
	noInotify      atomic.Bool
	ahead          atomic.Int64 // of the boot clock
}

func (f *workFaults) Sync(fd fslinux.FD) error {
	if f.spared.Add(-1) < 0 && f.syncs.Add(-1) >= 0 {
		return syscall.EIO
	}
	return f.System.Sync(fd)
}

func (f *workFaults) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	if strings.HasSuffix(from, ".sqj") && f.renames.Add(-1) >= 0 {
		return syscall.ENOSPC
	}
	return f.System.Rename(fromDir, from, toDir, to)
}

func (f *workFaults) Watch() (fslinux.Watcher, error) {
	if f.noInotify.Load() {
		return nil, syscall.EMFILE
	}
	return f.System.Watch()
}

func (f *workFaults) Boottime() time.Duration {
	return f.System.Boottime() + time.Duration(f.ahead.Load())
}

func newWorkBench(t testing.TB) *workBench {
	b := &workBench{TB: t, sys: &workFaults{System: fslinux.Kernel()}}
	var err error
	b.q, err = Init(filepath.Join(t.TempDir(), "q"), &InitOptions{Shards: 2, AllowUnsupportedFS: true, System: b.sys})
	b.check(err)
	t.Cleanup(func() { b.q.Close() })
	return b
}

func (b *workBench) check(err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

func (b *workBench) put(payload string, options *JobOptions) JobID {
	id, err := b.q.Enqueue(b.Context(), []byte(payload), options)
	b.check(err)
	return id
}

func (b *workBench) fill(payload string, n int) {
	batch := b.q.Batch()
	for range n {
		_, err := batch.Enqueue(b.Context(), []byte(payload), nil)
		b.check(err)
	}
	_, err := batch.Commit()
	b.check(err)
}

func (b *workBench) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sys.renames.Load() > untilLogged/2 {
		b.sys.renames.Store(3) // which must not be logged again
	}
	return b.log.Write(p)
}

func (b *workBench) watched(o WorkOptions) *WorkOptions {
	o.Logger = slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelWarn}))
	o.OnResult = func(result TaskResult) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.results = append(b.results, result)
	}
	return &o
}

// drain works until the queue is empty.
func (b *workBench) drain(o WorkOptions, handler Handler) {
	b.Helper()
	o.UntilEmpty = true
	b.check(b.q.Work(b.Context(), handler, b.watched(o)))
}

// start works in the background. Both functions return Work's error, and stop first ends its context.
func (b *workBench) start(o WorkOptions, handler Handler) (wait, stop func() error) {
	ctx, cancel := context.WithCancel(b.Context())
	done := make(chan error, 1)
	go func() { done <- b.q.Work(ctx, handler, b.watched(o)) }()
	wait = sync.OnceValue(func() error { return <-done })
	b.Cleanup(func() { cancel(); _ = wait() })
	return wait, func() error { cancel(); return wait() }
}

func (b *workBench) wantOutcomes(want ...TaskOutcome) {
	b.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	var got []TaskOutcome
	for _, result := range b.results {
		got = append(got, result.Outcome)
	}
	if !slices.Equal(got, want) {
		b.Errorf("outcomes %v, want %v\n%s", got, want, &b.log)
	}
}

func (b *workBench) wantJob(id JobID, state State, attempt uint32) Job {
	b.Helper()
	job, err := b.q.Inspect(b.Context(), id)
	if err != nil || job.State != state || job.Attempt != attempt {
		b.Errorf("job is %v at attempt %d (%v), want %v at %d", job.State, job.Attempt, err, state, attempt)
	}
	return job
}

func (b *workBench) failures(id JobID, want ...FailureKind) []Failure {
	b.Helper()
	failures, err := b.q.Failures(id)
	if err != nil || !slices.EqualFunc(failures, want, func(f Failure, kind FailureKind) bool { return f.Kind == kind }) {
		b.Fatalf("failures %+v (%v), want %v", failures, err, want)
	}
	return failures
}

func (b *workBench) until(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("timed out waiting until %s", what)
		}
	}
}

// worker waits for the one worker to be running so many jobs.
func (b *workBench) worker(jobs int) Worker {
	b.Helper()
	var workers []Worker
	b.until("the worker is listed", func() bool {
		workers, _ = b.q.Workers()
		return len(workers) == 1 && len(workers[0].Jobs) == jobs
	})
	return workers[0]
}

func taskText(task *Task) string {
	payload, _ := io.ReadAll(task.Payload())
	return string(payload)
}

func ackTask(context.Context, *Task) error { return nil }

func holdTask(ctx context.Context, _ *Task) error {
	<-ctx.Done()
	return ctx.Err()
}

// untilLogged is a number of failing renames that lasts until the worker says so, however many the reserve takes.
const untilLogged = 1 << 40
