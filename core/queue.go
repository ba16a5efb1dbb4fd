package core

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/counters"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Queue is an open queue. It is safe for many goroutines, which then share their barriers.
type Queue struct {
	store    *store.Store
	coord    *coord.Coordinator
	counters *counters.Recorder
	consumer *consumer
	space    space

	closing context.Context // ends when Close begins
	cancel  context.CancelFunc
	mu      sync.Mutex // orders the start of a call against Close
	calls   sync.WaitGroup
}

// OpenOptions configures [Open]. The zero value, or nil, is the default.
type OpenOptions struct {
	// AllowUnsupportedFS opens a queue on a filesystem where jobs may not survive a crash.
	AllowUnsupportedFS bool
	// System replaces the kernel, in tests.
	System fslinux.System
}

// InitOptions configures [Init]. The zero value, or nil, is the default.
type InitOptions struct {
	// Shards is how many directories a state is spread over: a power of two up to 4,096. Default 64.
	Shards uint32
	// TerminalBucketWidth is the time that one directory of receipts or dead jobs covers: a
	// multiple of 10 s, from 1 minute to 24 hours. Default 1 hour.
	TerminalBucketWidth time.Duration
	// AllowUnsupportedFS is as in [OpenOptions], and the queue remembers it.
	AllowUnsupportedFS bool
	// Volatile runs no barriers, on any local filesystem. Jobs survive the death of a process, but
	// not that of the machine.
	Volatile bool
	// Shared opens the queue to the Unix group of its directory.
	Shared bool
	// System replaces the kernel, in tests.
	System fslinux.System
}

// orZero lets nil stand for default options.
func orZero[T any](options *T) T {
	if options == nil {
		return *new(T)
	}
	return *options
}

// Init creates a queue in dir, and dir if need be, and opens it. It fails with [ErrExists] if there
// is one. After a crash it can be run again.
func Init(dir string, options *InitOptions) (*Queue, error) {
	const defaultShards, bucketWidth = 64, uint64(10 * time.Second)
	o := orZero(options)
	sys := cmp.Or(o.System, fslinux.Kernel())
	layout := names.Layout{
		Shards:        cmp.Or(o.Shards, defaultShards),
		LeaseWidth:    bucketWidth,
		DelayedWidth:  bucketWidth,
		TerminalWidth: uint64(cmp.Or(o.TerminalBucketWidth, time.Hour)),
	}
	err := store.Init(sys, dir, store.Plan{
		Record:   format.Queue{Layout: layout, MaxPayload: format.MaxPayload},
		Settings: store.Settings{AllowUnsupportedFS: o.AllowUnsupportedFS, Volatile: o.Volatile},
		Shared:   o.Shared,
	})
	if err != nil {
		return nil, err
	}
	return Open(dir, &OpenOptions{System: sys})
}

// Open opens the queue in dir. It starts no goroutine.
func Open(dir string, options *OpenOptions) (*Queue, error) {
	o := orZero(options)
	s, err := store.Open(cmp.Or(o.System, fslinux.Kernel()), dir, o.AllowUnsupportedFS)
	if err != nil {
		return nil, err
	}
	q := &Queue{store: s, coord: coord.New(s), counters: counters.New(s)}
	s.Unpin, s.Committed = q.coord.Unpin, q.observe
	q.space.room.Store, s.MakeRoom = s, q.space.room.Make
	q.closing, q.cancel = context.WithCancel(context.Background())
	q.consumer = q.newConsumer(nil, false)
	return q, nil
}

// Close ends the calls that are waiting, waits for the others, and frees every descriptor. Leases
// stay in force until they expire. It may be repeated.
func (q *Queue) Close() error {
	q.mu.Lock()
	closed := q.closing.Err() != nil
	q.cancel()
	q.mu.Unlock()
	if !closed {
		q.calls.Wait()
		q.consumer.close()
		q.counters.Flush()
		q.store.Close()
	}
	return nil
}

// enter begins a call, which must end with leave.
func (q *Queue) enter() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closing.Err() != nil {
		return q.errClosed()
	}
	q.calls.Add(1)
	return nil
}

func (q *Queue) leave() {
	q.counters.FlushIfDue()
	q.calls.Done()
}

func (q *Queue) errClosed() error { return errs.New(ErrClosed, "queue %s is closed", q.Dir()) }

// call runs do unless the queue is closed, and keeps it open meanwhile.
func call[T any](q *Queue, do func() (T, error)) (T, error) {
	if err := q.enter(); err != nil {
		return *new(T), err
	}
	defer q.leave()
	result, err := do()
	return result, publicError(err)
}

// run is call for a function with no result.
func (q *Queue) run(do func() error) error {
	_, err := call(q, func() (struct{}, error) { return struct{}{}, do() })
	return err
}

// untilClosed returns a context for a long wait, which Close also ends.
func (q *Queue) untilClosed(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(q.closing, func() { cancel(q.errClosed()) })
	return ctx, func() { stop(); cancel(nil) }
}

// Reopen makes a handle usable again after an unknown outcome, until which it refuses changes with
// [ErrPoisoned]. Unlike a new handle it keeps its leases. Resolve the ticket too.
func (q *Queue) Reopen() error {
	return q.run(func() error {
		q.store.Disk.Cure()
		return nil
	})
}

// ID returns the queue's id.
func (q *Queue) ID() QueueID { return q.store.Format.Queue }

// Dir returns the path that the queue was opened by.
func (q *Queue) Dir() string { return q.store.Disk.Root }

// Now returns the time by which delays are measured. It is the machine's, unless the clock has been
// set back: it then stays at the latest time that the queue has seen, until the clock catches up.
func (q *Queue) Now() (time.Time, error) {
	return call(q, func() (time.Time, error) {
		floor, err := q.store.Wall.Peek()
		return wall.Time(floor), err
	})
}
