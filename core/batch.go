package core

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"time"

	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
)

// MaxBatch is how many operations a [Batch] holds between two commits.
const MaxBatch = 100_000

var errAtomic = errs.New(ErrInvalid, "an atomic batch takes only new jobs; use Queue.Batch to lease and settle")

// Batch lets many operations share their barriers. It is not a transaction: each has an outcome of
// its own, and none is known before [Batch.Commit]. A method that returns an error has added nothing.
//
// A Batch is for one goroutine. End it with Commit or Discard; after either it can be used again.
type Batch struct {
	q        *Queue
	deferred bool
	atomic   bool
	failed   error // the first refusal in an atomic batch
	single   bool  // it will hold one operation
	ops      []operation
	flushed  int // how many of them hold no descriptor any more
}

// operation is one member of a batch. Its result is final once staged and change are both nil.
type operation struct {
	ctx    context.Context // of an enqueue, which can be cancelled until it is published
	staged *store.Staged
	synced bool // whether the contents of staged are durable, unless result has an error
	ties   coord.Ties
	change *store.Change
	frees  string // the limit key that a settlement gives a slot back to
	result Result
}

// Pending stands for an operation that has no outcome yet. It indexes the results of Commit.
type Pending int

// Batch returns an empty batch. Its new jobs appear during Commit, and are written together, which
// makes this the fastest way to add many. Its claims and settlements show at once.
func (q *Queue) Batch() *Batch { return &Batch{q: q} }

// Deferred returns a batch whose new jobs also show at once, their contents already durable. Only the
// directory barriers wait for Commit, so a power cut before then may undo any of its operations.
func (q *Queue) Deferred() *Batch { return &Batch{q: q, deferred: true} }

// Atomic returns a batch of new jobs that is a transaction: after any crash all of them exist or none
// does, and none is delivered before Commit. If one is refused, Commit adds none. It takes nothing
// but new jobs, up to [MaxBatch] of them.
func (q *Queue) Atomic() *Batch { return &Batch{q: q, atomic: true} }

// Len returns the number of pending operations.
func (b *Batch) Len() int { return len(b.ops) }

// Enqueue is the pending form of [Queue.Enqueue]. ctx applies until the job appears.
func (b *Batch) Enqueue(ctx context.Context, payload []byte, options *JobOptions) (Pending, error) {
	return b.EnqueueReader(ctx, bytes.NewReader(payload), options)
}

// EnqueueReader is the pending form of [Queue.EnqueueReader]. It reads the payload before it returns.
func (b *Batch) EnqueueReader(ctx context.Context, payload io.Reader, options *JobOptions) (Pending, error) {
	pending, err := b.add(func() (operation, error) {
		op, err := b.stage(ctx, payload, orZero(options))
		b.q.afterFailedPut(err)
		return op, err
	})
	if b.atomic {
		b.failed = cmp.Or(b.failed, err)
	}
	return pending, err
}

func (b *Batch) stage(ctx context.Context, payload io.Reader, options JobOptions) (operation, error) {
	draft, err := b.q.draft(ctx, options)
	if err != nil {
		return operation{}, err
	}
	staged, err := b.q.store.Stage(ctx, draft, payload)
	if err != nil {
		return operation{}, err
	}
	ops := []operation{{ctx: ctx, staged: staged, ties: options.ties()}}
	if b.deferred {
		b.publish(ops)
	} else if !b.single {
		staged.File.StartWriteback()
	}
	return ops[0], ops[0].result.Err
}

// TryLease is the pending form of [Queue.TryLease]. The lease is in the operation's [Result].
func (b *Batch) TryLease(ctx context.Context, duration time.Duration) (Pending, error) {
	return b.claim(ctx, b.q.consumer, duration, false)
}

func (b *Batch) claim(ctx context.Context, c *consumer, duration time.Duration, wait bool) (Pending, error) {
	if b.atomic {
		return -1, errAtomic
	}
	return b.add(func() (operation, error) { return c.claim(ctx, duration, wait) })
}

// Ack is the pending form of [Lease.Ack].
func (b *Batch) Ack(l *Lease) (Pending, error) { return b.settle(l, l.beginAck) }

// Retry is the pending form of [Lease.Retry].
func (b *Batch) Retry(l *Lease) (Pending, error) { return b.settle(l, l.retrying(retryAfter(0))) }

// Bury is the pending form of [Lease.Bury].
func (b *Batch) Bury(l *Lease, reason DeadReason) (Pending, error) {
	return b.settle(l, l.burying(reason))
}

// Release is the pending form of [Lease.Release].
func (b *Batch) Release(l *Lease) (Pending, error) { return b.settle(l, l.beginRelease) }

func (b *Batch) settle(l *Lease, begin func() (operation, error)) (Pending, error) {
	if b.atomic {
		return -1, errAtomic
	} else if l == nil || l.q != b.q {
		return -1, errs.New(ErrInvalid, "the lease was not taken through this handle of %s", b.q.Dir())
	}
	return b.add(func() (operation, error) {
		l.turn.Hold()
		defer l.turn.Leave()
		return begin()
	})
}

func (b *Batch) add(begin func() (operation, error)) (Pending, error) {
	if len(b.ops) == MaxBatch {
		return -1, errs.New(ErrInvalid, "a batch holds at most %d operations; commit it first", MaxBatch)
	}
	if err := b.q.enter(); err != nil {
		return -1, err
	}
	defer b.q.leave()
	op, err := begin()
	if err != nil {
		return -1, publicError(err)
	}
	switch b.ops = append(b.ops, op); {
	case b.single:
		b.flush()
	case !b.q.store.Disk.Crowded():
	case b.atomic:
		syncStaged(b.q.store, b.ops[b.flushed:])
		b.flushed = len(b.ops)
	default:
		b.flush()
	}
	return Pending(len(b.ops) - 1), nil
}
