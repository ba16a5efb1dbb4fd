package core

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/store"
)

// Pop waits for a job and delivers it at most once: it is acked before its payload is handed over, so a
// crash afterwards loses it. Close the reader.
func (q *Queue) Pop(ctx context.Context) (Job, PayloadReader, error) { return q.pop(ctx, true) }

// TryPop is [Queue.Pop], but fails with [ErrEmpty] rather than wait.
func (q *Queue) TryPop(ctx context.Context) (Job, PayloadReader, error) { return q.pop(ctx, false) }

func (q *Queue) pop(ctx context.Context, wait bool) (Job, PayloadReader, error) {
	b := q.Batch()
	claim, err := b.claim(ctx, q.consumer, 0, wait)
	if err != nil {
		return Job{}, nil, err
	}
	result := b.ops[claim].result
	if result.Err != nil {
		return Job{}, nil, result.Err
	}
	o := result.Lease.detach()
	payload := q.newPayloadReader(&o)
	ack, err := b.Ack(result.Lease)
	results, _ := b.Commit()
	if err == nil {
		err = results[ack].Err // a durable receipt is all that matters, whatever the claim's barrier did
	} else if results[claim].Err != nil {
		err = results[claim].Err
	} else {
		_ = result.Lease.Release() // or else it expires
	}
	if err != nil {
		_ = payload.Close()
		return Job{}, nil, err
	}
	job := q.describe(&o)
	job.State, job.Path, job.Generation, job.LeaseExpires = Receipt, results[ack].Path, job.Generation+1, time.Time{}
	return job, payload, nil
}

// detach takes the open job from a new lease, so that it outlives the settlement.
func (l *Lease) detach() store.Object {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.object
	l.object = store.Object{Entry: o.Entry, Header: o.Header, Extension: o.Extension, Info: o.Info}
	return o
}
