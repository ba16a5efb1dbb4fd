package core

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/errs"
)

// Move sends a ready, delayed or dead job to another queue on the same filesystem, where it is ready,
// with the same id and fresh attempts. It is never in both queues or in neither. Its key is freed, and
// it takes no key or group with it. It has not succeeded: it holds its group back until its id is given
// to [Queue.Remove].
func (q *Queue) Move(ctx context.Context, id JobID, to *Queue) error {
	if to == nil {
		return errNoTarget
	}
	return publicError(q.engine.Move(ctx, id, to.engine))
}

// Move settles the lease by sending its job to another queue, as [Queue.Move] does.
func (l *Lease) Move(to *Queue) error {
	if to == nil {
		return errNoTarget
	}
	return publicError(l.lease.Move(to.engine))
}

var errNoTarget = errs.New(ErrInvalid, "a move needs a queue to move to")
