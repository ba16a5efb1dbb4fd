package core

import (
	"cmp"
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

const (
	minLease     = time.Second
	maxLease     = 7 * 24 * time.Hour
	defaultLease = 30 * time.Second
)

// Lease waits for a job and takes it for a duration of 1 s to 7 days; 0 means the queue's default,
// or 30 s. On the way it reaps expired leases, promotes due jobs and quarantines corrupt ones.
func (q *Queue) Lease(ctx context.Context, duration time.Duration) (*Lease, error) {
	result, err := q.single(func(b *Batch) (Pending, error) { return b.claim(ctx, q.consumer, duration, true) })
	return result.Lease, err
}

// TryLease is [Queue.Lease], but fails with [ErrEmpty] rather than wait.
func (q *Queue) TryLease(ctx context.Context, duration time.Duration) (*Lease, error) {
	result, err := q.single(func(b *Batch) (Pending, error) { return b.TryLease(ctx, duration) })
	return result.Lease, err
}

// LeaseMany waits for one job, and takes up to count of them under one barrier. With an error it may
// still return leases, which are committed.
func (q *Queue) LeaseMany(ctx context.Context, count int, duration time.Duration) ([]*Lease, error) {
	return q.leaseMany(ctx, count, duration, true)
}

// TryLeaseMany is [Queue.LeaseMany], but fails with [ErrEmpty] rather than wait.
func (q *Queue) TryLeaseMany(ctx context.Context, count int, duration time.Duration) ([]*Lease, error) {
	return q.leaseMany(ctx, count, duration, false)
}

func (q *Queue) leaseMany(ctx context.Context, count int, duration time.Duration, wait bool) ([]*Lease, error) {
	if count < 1 || count > MaxBatch {
		return nil, errs.New(ErrInvalid, "from 1 to %d jobs can be leased at once, not %d", MaxBatch, count)
	}
	b := q.Batch()
	_, err := b.claim(ctx, q.consumer, duration, wait)
	if err != nil {
		return nil, err
	}
	for b.Len() < count && err == nil { // what stops this will meet the next call too
		_, err = b.TryLease(ctx, duration)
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
	result, err := q.single(func(b *Batch) (Pending, error) {
		return b.add(func() (op operation, err error) {
			var coordinated bool
			if duration, coordinated, err = q.admitClaim(ctx, duration); err == nil && coordinated {
				_, err = q.coord.Poll(ctx)
			}
			for op.change == nil && err == nil {
				err = q.store.WithJob(ctx, id, func(entry store.Entry) (err error) {
					op, err = q.claimOrTend(ctx, entry, duration)
					return err
				})
			}
			return op, err
		})
	})
	return result.Lease, err
}

// claimOrTend returns neither a change nor an error if it has moved the job some other way.
func (q *Queue) claimOrTend(ctx context.Context, entry store.Entry, duration time.Duration) (operation, error) {
	if entry.Name.State == Ready {
		op, err := q.beginClaim(ctx, entry, duration, nil)
		_, quarantineErr := q.store.Quarantine(err)
		return op, cmp.Or(quarantineErr, err)
	}
	tended, err := recovery.Tend(ctx, q.store, []names.Path{entry.Path})
	if err == nil && len(tended.Left) > 0 {
		err = errs.New(ErrEmpty, "job %s cannot be leased now: its state is %s; `steadq inspect` says more", entry.Name.ID, entry.Name.State)
	}
	return operation{}, err
}

func leaseDuration(asked time.Duration, settings store.Settings) (time.Duration, error) {
	duration := cmp.Or(asked, settings.Lease, defaultLease)
	if duration < minLease || duration > maxLease {
		return 0, errs.New(ErrInvalid, "a lease lasts from 1 s to 7 days, not %v", duration)
	}
	return duration, nil
}

// beginClaim verifies a ready job and renames it to a lease. It verifies first, so that a failure to
// read costs no attempt and hashing takes none of the lease's time. It returns neither a change nor
// an error for a job that accept refuses, or that had no attempt left and is now dead.
func (q *Queue) beginClaim(ctx context.Context, entry store.Entry, duration time.Duration, accept matcher) (op operation, err error) {
	s := q.store
	o, err := s.Open(entry)
	if err != nil {
		return op, err
	}
	defer func() {
		if op.change == nil {
			o.Close()
		}
	}()
	op.ties = coord.TiesOf(o.Extension.Metadata)
	if accept != nil {
		if accepted, err := accept(o); !accepted {
			return op, err
		}
	}
	if err := o.Verify(ctx); err != nil {
		return op, err
	}
	floor, err := s.Floor(ctx)
	if err != nil {
		return op, err
	}
	if entry.Name.Attempt >= entry.Name.MaxAttempts {
		to := s.Bury(entry.Name, AttemptsExhausted, floor)
		return op, store.Incidental(s.Finish(s.Begin(ctx, entry.Path, o.Transition(ticket.Bury, to))))
	}
	to := q.leasedName(entry.Name, floor, duration)
	to.Attempt++
	to.Token = s.NewToken()
	rename := func() (err error) {
		op.change, err = s.Begin(ctx, entry.Path, o.Transition(ticket.Claim, to))
		return err
	}
	if op.ties.LimitKey == "" {
		err = rename()
	} else {
		err = q.coord.Claim(ctx, op.ties, to, rename)
	}
	if err != nil {
		return op, err
	}
	op.change.Waited = q.waited(o)
	o.Entry = store.Entry{Name: to, Path: op.change.Path}
	op.result.Lease = q.newLease(o, true)
	return op, nil
}

// leasedName returns the name that follows from, with new deadlines and the same token.
func (q *Queue) leasedName(from names.Name, floor uint64, duration time.Duration) names.Name {
	to := ticket.Next(from, Leased)
	to.Boot, to.Token = q.store.Disk.Boot, from.Token
	to.BootDeadline, to.WallDeadline = uint64(q.store.Sys.Boottime()+duration), wall.Add(floor, duration)
	return to
}
