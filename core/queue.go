package core

import (
	"cmp"
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/rules"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Queue is an open queue. It is safe for many goroutines, which then share their barriers.
type Queue struct {
	engine *engine.Engine // changes it
	dir    *queuedir.Dir  // reads it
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
	err := queuedir.Init(sys, dir, queuedir.Plan{
		Record:   format.Queue{Layout: layout, MaxPayload: format.MaxPayload},
		Settings: settings.Settings{AllowUnsupportedFS: o.AllowUnsupportedFS, Volatile: o.Volatile},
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
	d, err := queuedir.Open(cmp.Or(o.System, fslinux.Kernel()), dir, o.AllowUnsupportedFS)
	if err != nil {
		return nil, err
	}
	return &Queue{engine.New(d, rules.New(d)), d}, nil
}

// Close ends the calls that are waiting, waits for the others, and frees every descriptor. Leases
// stay in force until they expire. It may be repeated.
//
// It does not wait for a call that is in the caller's own code: the body of a loop over [Queue.Jobs], a
// reader, a writer, or the function given to [Queue.Configure]. That call fails with [ErrClosed] when the
// code returns, and frees the descriptors.
//
// During [Work] it interrupts the handlers and returns at once. The queue then stays usable until Work
// has settled their jobs.
func (q *Queue) Close() error {
	q.engine.Close()
	return nil
}

// call runs do unless the queue is closed, and keeps it open meanwhile.
func call[T any](q *Queue, do func() (T, error)) (T, error) {
	result, err := engine.Call(q.engine, do)
	return result, publicError(err)
}

// run is call for a function with no result.
func (q *Queue) run(do func() error) error { return publicError(q.engine.Run(do)) }

// runUntilClosed is run for a long wait, which closing the queue ends.
func (q *Queue) runUntilClosed(ctx context.Context, wait func(context.Context) error) error {
	return publicError(q.engine.RunUntilClosed(ctx, wait))
}

// Reopen makes a handle usable again after an unknown outcome, until which it refuses changes with
// [ErrPoisoned]. Unlike a new handle it keeps its leases. Resolve the ticket too.
func (q *Queue) Reopen() error { return q.engine.Reopen() }

// ID returns the queue's id.
func (q *Queue) ID() QueueID { return q.dir.Format.Queue }

// Dir returns the path that the queue was opened by.
func (q *Queue) Dir() string { return q.dir.Root }

// Now returns the time by which delays are measured. It is the machine's, unless the clock has been
// set back: it then stays at the latest time that the queue has seen, until the clock catches up.
func (q *Queue) Now() (time.Time, error) {
	return call(q, func() (time.Time, error) {
		floor, err := q.dir.Wall.Peek()
		return wall.Time(floor), err
	})
}
