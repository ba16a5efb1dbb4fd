package core

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
)

// Lease waits for a job and takes it for a duration of 1 s to 7 days; 0 means the queue's default,
// or 30 s. On the way it reaps expired leases, promotes due jobs and quarantines corrupt ones.
func (q *Queue) Lease(ctx context.Context, duration time.Duration) (*Lease, error) {
	lease, err := q.engine.Consumer.Lease(ctx, duration, engine.WaitForJob)
	return q.leaseOf(lease), publicError(err)
}

// TryLease is [Queue.Lease], but fails with [ErrEmpty] rather than wait.
func (q *Queue) TryLease(ctx context.Context, duration time.Duration) (*Lease, error) {
	lease, err := q.engine.Consumer.Lease(ctx, duration, engine.NoWait)
	return q.leaseOf(lease), publicError(err)
}

// LeaseMany waits for one job, and takes up to count of them under one barrier. With an error it may
// still return leases, which are committed.
func (q *Queue) LeaseMany(ctx context.Context, count int, duration time.Duration) ([]*Lease, error) {
	return q.leaseMany(ctx, count, duration, engine.WaitForJob)
}

// TryLeaseMany is [Queue.LeaseMany], but fails with [ErrEmpty] rather than wait.
func (q *Queue) TryLeaseMany(ctx context.Context, count int, duration time.Duration) ([]*Lease, error) {
	return q.leaseMany(ctx, count, duration, engine.NoWait)
}

func (q *Queue) leaseMany(ctx context.Context, count int, d time.Duration, wait engine.Wait) ([]*Lease, error) {
	if count < 1 || count > MaxBatch {
		return nil, errs.New(ErrInvalid, "from 1 to %d jobs can be leased at once, not %d", MaxBatch, count)
	}
	b := q.Batch()
	_, err := pending(b.batch.Claim(ctx, q.engine.Consumer, d, wait))
	if err != nil {
		return nil, err
	}
	for b.Len() < count && err == nil { // what stops this will meet the next call too
		_, err = b.batch.ClaimMore(ctx, q.engine.Consumer, d, engine.NoWait)
	}
	results, err := b.Commit()
	var leases []*Lease
	for _, result := range results {
		if result.Lease != nil {
			leases = append(leases, result.Lease)
		}
	}
	return leases, err
}

// LeaseID takes one job out of turn. It fails with [ErrNotFound] if there is none, and with
// [ErrEmpty] if that job cannot be leased now.
func (q *Queue) LeaseID(ctx context.Context, id JobID, duration time.Duration) (*Lease, error) {
	lease, err := q.engine.LeaseID(ctx, id, duration)
	return q.leaseOf(lease), publicError(err)
}
