package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// LeaseID takes one job out of turn.
func (e *Engine) LeaseID(ctx context.Context, id names.JobID, asked time.Duration) (*Lease, error) {
	if err := e.Enter(); err != nil {
		return nil, err
	}
	defer e.Leave()
	t, err := e.admitClaim(ctx, asked, lookAgain)
	if err == nil && t.settings.Coordinated {
		_, err = e.wake(ctx, e.Rules.Poll, nil)
	}
	if err != nil {
		return nil, err
	}
	var op operation
	for err = errPassedOver; errors.Is(err, errPassedOver); {
		err = e.Catalog.WithJob(ctx, id, func(entry catalog.Entry) (err error) {
			op, err = e.claimFound(ctx, entry, t)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	e.finish(&op)
	return op.Lease, op.Err
}

// claimFound returns errPassedOver if it has moved the job some other way, which is then worth a new look.
func (e *Engine) claimFound(ctx context.Context, entry catalog.Entry, t terms) (operation, error) {
	if job := entry.Name; job.State != names.Ready {
		moved, err := e.moveDue(ctx, []names.Path{entry.Path})
		if err == nil && len(moved.Left) > 0 {
			err = errs.Inspect.Errorf(errs.ErrEmpty, "job %s cannot be leased now: its state is %s", job.ID, job.State)
		}
		return operation{}, cmp.Or(err, errPassedOver)
	}
	var op operation
	detours := e.Store.NewBulk()
	err := rule.WhileBusy(ctx, func() (err error) {
		op, err = e.claimJob(ctx, entry, t, func(*store.Object) error { return nil }, detours)
		return err
	})
	_, detourErr := detours.Commit()
	_, quarantineErr := e.quarantine(err)
	return op, cmp.Or(detourErr, quarantineErr, err)
}

// Resume returns the lease of a claim whose outcome was unknown, and has been resolved as made.
func (e *Engine) Resume(claim ticket.Ticket) (*Lease, error) {
	return Call(e, func() (*Lease, error) {
		o, err := e.Store.OpenVerified(context.Background(), e.Catalog.EntryOf(claim.To))
		if err != nil {
			return nil, err
		}
		return e.newLease(o, true), nil
	})
}

// Pop claims a job and acks it under one set of barriers. It returns the job, open and as it was
// leased, and its receipt.
func (e *Engine) Pop(ctx context.Context, wait Wait) (*store.Object, catalog.Entry, error) {
	b := e.NewBatch(Together)
	claim, err := b.Claim(ctx, e.Consumer, 0, wait)
	if err == nil {
		err = b.ops[claim].Err // a batch that is short of descriptors has committed it already
	}
	if err != nil {
		return nil, catalog.Entry{}, err
	}
	lease := b.ops[claim].Lease
	o := lease.detach()
	ack, err := b.Settle(lease, Settlement{Kind: Ack})
	results, _ := b.Commit()
	switch {
	case err == nil: // a durable receipt is all that matters, whatever the claim's barrier did
		err = results[ack].Err
	case results[claim].Err != nil:
		err = results[claim].Err
	default:
		lease.Settle(Settlement{Kind: Release}) // if that fails, it expires
	}
	if err != nil {
		e.CloseObject(o)
		return nil, catalog.Entry{}, err
	}
	return o, results[ack].Job, nil
}

// CloseObject closes a job or another of the queue's files, unless closing the queue has done so.
func (e *Engine) CloseObject(o interface{ Close() }) {
	if e.Enter() == nil {
		defer e.Leave()
		o.Close()
	}
}
