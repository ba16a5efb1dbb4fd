package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/steadq-go/steadq/core/internal/store"
)

// Result is the outcome of one operation in a batch.
type Result struct {
	// Err is nil if the operation is committed, as for a single call.
	Err   error
	ID    JobID
	State State  // that the operation leads to
	Path  string // likewise, relative to the queue
	Lease *Lease // of a committed claim
	// Duplicate says that a job had the key already. ID, State and Path are then that job's.
	Duplicate bool
}

// BatchError says that the operations of a batch did not all end alike. Look at each [Result], and
// do not repeat the whole batch.
type BatchError struct {
	Committed, NotCommitted, Unknown int
	First                            error // the first unknown outcome, else the first failure
}

func (e *BatchError) Error() string {
	return fmt.Sprintf("%d committed, %d not committed, %d unknown: %v", e.Committed, e.NotCommitted, e.Unknown, e.First)
}

// Unwrap gives only an unknown outcome. A plain cause would read as "nothing happened".
func (e *BatchError) Unwrap() error {
	if e.Unknown > 0 {
		return e.First
	}
	return nil
}

// flush gives every operation its outcome. A large batch does so early, to free descriptors.
func (b *Batch) flush() {
	if b.atomic {
		b.flushed = 0
	}
	s, ops := b.q.store, b.ops[b.flushed:]
	b.publish(ops)
	changes := make([]*store.Change, 0, len(ops))
	for i := range ops {
		if ops[i].change != nil {
			changes = append(changes, ops[i].change)
		}
	}
	s.Commit(changes...)
	for i := range ops {
		ops[i].conclude(s)
	}
	b.flushed = len(b.ops)
	b.fillSlots(ops)
	b.q.tidyAfter(changes)
}

// fillSlots lets the next job in after a limited one is settled. If that fails, polling does it.
func (b *Batch) fillSlots(ops []operation) {
	var filled []string
	for _, op := range ops {
		if key := op.frees; key != "" && op.result.Err == nil && !slices.Contains(filled, key) {
			_, _ = b.q.coord.Fill(context.Background(), key)
			filled = append(filled, key)
		}
	}
}

// conclude records the outcome of a change, as far as it has got.
func (op *operation) conclude(s *store.Store) {
	c, r := op.change, &op.result
	if c == nil {
		return
	}
	op.change = nil
	r.ID, r.State, r.Path, r.Err = c.Job().ID, c.To.State, c.Path.String(), publicError(s.Outcome(c))
	if r.Err != nil && r.Lease != nil {
		r.Lease.drop()
		r.Lease = nil
	}
}

// Commit runs the barriers and returns one result for each operation, in order. The error is nil if
// all are committed, a plain error if none is, and otherwise a [*BatchError].
func (b *Batch) Commit() ([]Result, error) {
	if err := b.q.enter(); err == nil {
		b.flush()
		b.q.leave()
	} else {
		b.abandon(err)
	}
	results := make([]Result, len(b.ops))
	for i, op := range b.ops {
		results[i] = op.result
	}
	refused := b.failed
	clear(b.ops)
	b.ops, b.flushed, b.failed = b.ops[:0], 0, nil
	return results, cmp.Or(refused, summarize(results))
}

// abandon ends a batch whose queue was closed under it. What it had renamed is unknown.
func (b *Batch) abandon(closed error) {
	for i := range b.ops {
		if op := &b.ops[i]; op.staged != nil {
			op.result.Err = closed
		} else {
			op.conclude(b.q.store)
		}
	}
}

// Discard ends a batch without results. It drops the new jobs that have not appeared, which may not
// be all of a large batch, and hands back the jobs that it claimed. Settlements stand.
func (b *Batch) Discard() {
	_ = b.q.run(func() error {
		for i := range b.ops {
			if op := &b.ops[i]; op.staged != nil {
				op.fail(context.Canceled)
			}
		}
		return nil
	})
	results, _ := b.Commit()
	for _, result := range results {
		if result.Lease != nil {
			_ = result.Lease.Release() // or else it expires
		}
	}
}

// single runs one operation through a batch of its own.
func (q *Queue) single(add func(*Batch) (Pending, error)) (Result, error) {
	b := Batch{q: q, single: true}
	if _, err := add(&b); err != nil {
		return Result{}, err
	}
	return b.ops[0].result, b.ops[0].result.Err
}

func summarize(results []Result) error {
	var summary BatchError
	for _, result := range results {
		_, unknown := errors.AsType[*UnknownOutcomeError](result.Err)
		if summary.First == nil || unknown && summary.Unknown == 0 {
			summary.First = result.Err
		}
		switch {
		case unknown:
			summary.Unknown++
		case result.Err != nil:
			summary.NotCommitted++
		default:
			summary.Committed++
		}
	}
	if summary.First == nil || summary.NotCommitted == len(results) {
		return summary.First
	}
	return &summary
}
