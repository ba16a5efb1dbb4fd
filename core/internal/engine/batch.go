package engine

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
)

// MaxBatch is how many operations a Batch holds between two commits.
const MaxBatch = 100_000

// Mode says when the new jobs of a batch appear.
type Mode uint8

// The modes.
const (
	Together Mode = iota // during the commit, each with its own outcome
	Deferred             // at once, and only their barriers wait
	Atomic               // during the commit, all or none
)

var errAtomic = errs.New(errs.ErrInvalid, "an atomic batch takes only new jobs; use Queue.Batch to lease and settle")

// Batch lets operations share their barriers. It is for one goroutine. A method that adds one returns
// its index among the results of Commit, or an error and has added nothing.
type Batch struct {
	e       *Engine
	mode    Mode
	ops     []*operation
	flushed int   // how many of them hold no descriptor any more
	refused error // the first refusal in an atomic batch
	streak  streak
}

// NewBatch returns an empty batch.
func (e *Engine) NewBatch(mode Mode) *Batch { return &Batch{e: e, mode: mode} }

// Len returns the number of pending operations.
func (b *Batch) Len() int { return len(b.ops) }

// Refuse notes that a job was turned away, which fails an atomic batch. It returns err.
func (b *Batch) Refuse(err error) error {
	if b.mode == Atomic {
		b.refused = cmp.Or(b.refused, err)
	}
	return err
}

// Put is the pending form of [Engine.Put].
func (b *Batch) Put(ctx context.Context, job NewJob, payload io.Reader) (int, error) {
	if err := b.enter(); err != nil {
		return -1, b.Refuse(err)
	}
	defer b.e.Leave()
	job.alone = b.mode == Deferred || b.mode == Together && len(b.ops) == 0
	op, err := b.e.stage(ctx, job, payload, b.continues(putStep))
	if err != nil {
		return -1, b.Refuse(err)
	}
	if b.mode != Deferred {
		op.staged.File.StartWriteback()
		return b.add(op), nil
	}
	b.e.publish([]*operation{op}, false)
	if op.Err != nil {
		b.e.relieveAfter(op.Err)
		return -1, op.Err
	}
	return b.add(op), nil
}

// Claim is the pending form of [Consumer.Lease]. The lease is in the result.
func (b *Batch) Claim(ctx context.Context, c *Consumer, duration time.Duration, wait Wait) (int, error) {
	b.streak.unbroken = false // its caller may have changed what is next
	return b.ClaimMore(ctx, c, duration, wait)
}

// ClaimMore is Claim for a call that takes several jobs, and so need not look at the queue before each.
func (b *Batch) ClaimMore(ctx context.Context, c *Consumer, duration time.Duration, wait Wait) (int, error) {
	if b.mode == Atomic {
		return -1, errAtomic
	}
	if err := b.enter(); err != nil {
		return -1, err
	}
	defer b.e.Leave()
	op, err := c.claim(ctx, duration, wait, b.continues(claimStep))
	for c.waited(ctx, wait, &err) {
		op, err = c.claim(ctx, duration, wait, lookAgain)
	}
	if err != nil {
		return -1, err
	}
	return b.add(&op), nil
}

// Settle is the pending form of [Lease.Settle].
func (b *Batch) Settle(l *Lease, how Settlement) (int, error) {
	if b.mode == Atomic {
		return -1, errAtomic
	}
	if l == nil || l.e != b.e {
		return -1, errs.New(errs.ErrInvalid, "the lease was not taken through this handle of %s", b.e.Root)
	}
	if err := b.enter(); err != nil {
		return -1, err
	}
	defer b.e.Leave()
	op, err := l.begin(how, b.continues(settleStep))
	if err != nil {
		return -1, err
	}
	return b.add(&op), nil
}

func (b *Batch) enter() error {
	if len(b.ops) == MaxBatch {
		return errs.New(errs.ErrInvalid, "a batch holds at most %d operations; commit it first", MaxBatch)
	}
	return b.e.Enter()
}

// add commits early when descriptors run short. An atomic batch can only close its files.
func (b *Batch) add(op *operation) int {
	b.ops = append(b.ops, op)
	b.streak.unbroken = op.staged != nil || op.change != nil
	if b.e.Disk.Crowded() {
		if b.mode == Atomic {
			b.e.syncStaged(b.ops[b.flushed:])
		} else {
			b.e.commit(b.ops[b.flushed:]...)
		}
		b.flushed = len(b.ops)
	}
	return len(b.ops) - 1
}

// Commit returns one result for each operation, in order, and the refusal that failed an atomic batch.
// The batch can then be used again.
func (b *Batch) Commit() (results []Result, refused error) {
	if err := b.e.Enter(); err != nil {
		b.abandon(err)
	} else {
		b.flush()
		b.e.Leave()
	}
	results, refused = make([]Result, len(b.ops)), b.refused
	for i, op := range b.ops {
		results[i] = op.Result
	}
	*b = Batch{e: b.e, mode: b.mode}
	return results, refused
}

func (b *Batch) flush() {
	switch {
	case b.mode != Atomic:
		b.e.commit(b.ops[b.flushed:]...)
	case b.refused != nil:
		failStaged(b.ops, b.refused)
	default:
		b.e.publish(b.ops, true)
	}
}

// abandon ends a batch whose queue was closed under it. What it had renamed is unknown.
func (b *Batch) abandon(closed error) {
	for _, op := range b.ops {
		if op.staged != nil {
			op.Err = closed
		}
		op.conclude()
	}
}

// Discard drops the new jobs that have not appeared, and hands back the jobs that were claimed.
func (b *Batch) Discard() {
	if b.e.Enter() == nil {
		failStaged(b.ops, context.Canceled)
		b.e.Leave()
	}
	results, _ := b.Commit()
	for _, result := range results {
		if result.Lease != nil {
			result.Lease.Settle(Settlement{Kind: Release}) // if that fails, it expires
		}
	}
}
