package core

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
)

// MaxBatch is how many operations a [Batch] holds between two commits.
const MaxBatch = engine.MaxBatch

// Batch lets many operations share their barriers. It is not a transaction: each has an outcome of
// its own, and none is known before [Batch.Commit]. A method that returns an error has added nothing.
// Puts that follow one another may be a millisecond late to see a drain or a new default.
//
// A Batch is for one goroutine. End it with Commit or Discard; after either it can be used again.
type Batch struct {
	q     *Queue
	batch *engine.Batch
}

// Pending stands for an operation that has no outcome yet. It indexes the results of Commit.
type Pending int

// Batch returns an empty batch. Its new jobs appear during Commit, and are written together, which
// makes this the fastest way to add many. Its claims and settlements show at once.
func (q *Queue) Batch() *Batch { return &Batch{q, q.engine.NewBatch(engine.Together)} }

// Deferred returns a batch whose new jobs also show at once, their contents already durable. Only the
// directory barriers wait for Commit, so a power cut before then may undo any of its operations.
func (q *Queue) Deferred() *Batch { return &Batch{q, q.engine.NewBatch(engine.Deferred)} }

// Atomic returns a batch of new jobs that is a transaction: after any crash all of them exist or none
// does, and none is delivered before Commit. If one is refused, Commit adds none. It takes nothing
// but new jobs, up to [MaxBatch] of them.
func (q *Queue) Atomic() *Batch { return &Batch{q, q.engine.NewBatch(engine.Atomic)} }

// Len returns the number of pending operations.
func (b *Batch) Len() int { return b.batch.Len() }

// Enqueue is the pending form of [Queue.Enqueue]. ctx applies until the job appears.
func (b *Batch) Enqueue(ctx context.Context, payload []byte, options *JobOptions) (Pending, error) {
	return b.EnqueueReader(ctx, bytes.NewReader(payload), options)
}

// EnqueueReader is the pending form of [Queue.EnqueueReader]. It reads the payload before it returns.
func (b *Batch) EnqueueReader(ctx context.Context, payload io.Reader, options *JobOptions) (Pending, error) {
	job, err := options.newJob()
	if err != nil {
		return -1, b.batch.Refuse(err)
	}
	return pending(b.batch.Put(ctx, job, payload))
}

// TryLease is the pending form of [Queue.TryLease]. The lease is in the operation's [Result].
func (b *Batch) TryLease(ctx context.Context, duration time.Duration) (Pending, error) {
	return pending(b.batch.Claim(ctx, b.q.engine.Consumer, duration, engine.NoWait))
}

// Ack is the pending form of [Lease.Ack].
func (b *Batch) Ack(l *Lease) (Pending, error) {
	return b.settle(l, engine.Settlement{Kind: engine.Ack})
}

// Retry is the pending form of [Lease.Retry].
func (b *Batch) Retry(l *Lease) (Pending, error) {
	return b.settle(l, engine.Settlement{Kind: engine.Retry})
}

// RetryAfter is the pending form of [Lease.RetryAfter].
func (b *Batch) RetryAfter(l *Lease, delay time.Duration) (Pending, error) {
	return b.settle(l, engine.Settlement{Kind: engine.Retry, Delay: delay})
}

// Renew is the pending form of [Lease.Renew].
func (b *Batch) Renew(l *Lease, duration time.Duration) (Pending, error) {
	return b.settle(l, engine.Settlement{Kind: engine.Renew, Duration: duration})
}

// Bury is the pending form of [Lease.Bury].
func (b *Batch) Bury(l *Lease, reason DeadReason) (Pending, error) {
	return b.settle(l, engine.Settlement{Kind: engine.Bury, Reason: reason})
}

// Release is the pending form of [Lease.Release].
func (b *Batch) Release(l *Lease) (Pending, error) {
	return b.settle(l, engine.Settlement{Kind: engine.Release})
}

func (b *Batch) settle(l *Lease, how engine.Settlement) (Pending, error) {
	return pending(b.batch.Settle(orZero(l).lease, how))
}

func pending(index int, err error) (Pending, error) { return Pending(index), publicError(err) }

// Commit runs the barriers and returns one result for each operation, in order. The error is nil if
// all are committed, a plain error if none is, and otherwise a [*BatchError].
func (b *Batch) Commit() ([]Result, error) {
	outcomes, refused := b.batch.Commit()
	results := make([]Result, len(outcomes))
	for i, outcome := range outcomes {
		results[i] = b.q.resultOf(outcome)
	}
	return results, cmp.Or(refused, summarize(results))
}

// Discard ends a batch without results. It drops the new jobs that have not appeared, which may not
// be all of a large batch, and hands back the jobs that it claimed. Settlements stand.
func (b *Batch) Discard() { b.batch.Discard() }
