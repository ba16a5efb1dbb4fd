package core

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Ack verifies the job once more and marks it done. Repeating it succeeds for as long as its receipt
// is kept, so after an unknown outcome it is safe to reopen and ack again.
func (l *Lease) Ack() error { return l.settle(l.beginAck) }

// Retry ends this attempt and makes the job ready again, in its old place. If it has no attempt
// left, this and the other forms of retry make it dead.
func (l *Lease) Retry() error { return l.RetryAfter(0) }

// RetryAfter is Retry, but holds the job back for a time.
func (l *Lease) RetryAfter(delay time.Duration) error { return l.settle(l.retrying(retryAfter(delay))) }

// RetryAt is Retry, but holds the job back until a time.
func (l *Lease) RetryAt(t time.Time) error { return l.settle(l.retrying(retryAt(t))) }

// RetryBackoff is Retry, but holds the job back for longer with each attempt.
func (l *Lease) RetryBackoff(policy Backoff) error {
	return l.settle(l.retrying(l.q.retryBackoff(policy)))
}

// Bury makes the job dead, whatever attempts it has left.
func (l *Lease) Bury(reason DeadReason) error { return l.settle(l.burying(reason)) }

// Release hands the job back as if it had not been leased: it is ready, and the attempt does not count.
func (l *Lease) Release() error { return l.settle(l.beginRelease) }

// Renew makes the lease end a duration from now, with the limits and default of [Queue.Lease].
func (l *Lease) Renew(duration time.Duration) error { return l.settle(l.renewing(duration)) }

func (l *Lease) settle(begin func() (operation, error)) error {
	_, err := l.q.single(func(b *Batch) (Pending, error) { return b.settle(l, begin) })
	return err
}

// step works out a transition from the name that a lease has.
type step func(from names.Name, floor uint64) (ticket.Operation, names.Name)

// begin renames the leased job, and leaves the barriers to the caller, who holds the turn.
func (l *Lease) begin(next step) (op operation, err error) {
	s, ctx := l.q.store, context.Background()
	if err := s.Disk.Healthy(); err != nil {
		return op, err
	}
	floor, err := s.Floor(ctx)
	if err != nil {
		return op, err
	}
	err = l.atCurrentName(func(held store.Object) (err error) {
		t := held.Transition(next(held.Name, floor))
		rename := func() (err error) {
			op.change, err = s.Begin(ctx, held.Path, t)
			return err
		}
		ties := coord.TiesOf(held.Extension.Metadata)
		if t.To.State != Leased {
			op.frees = ties.LimitKey
		} else if ties.LimitKey != "" {
			return l.q.coord.Renew(ctx, ties, t.To, rename)
		}
		return rename()
	})
	switch {
	case err != nil || op.change.Doubtful():
	case op.change.To.State == Leased:
		l.rename(store.Entry{Name: op.change.To, Path: op.change.Path})
	default:
		l.drop()
	}
	return op, err
}

func (l *Lease) beginAck() (op operation, err error) {
	s := l.q.store
	if err := s.Disk.Healthy(); err != nil {
		return op, err
	}
	o, err := l.reread()
	if o.Close(); err == nil {
		op, err = l.begin(func(from names.Name, floor uint64) (ticket.Operation, names.Name) {
			to := ticket.Next(from, Receipt)
			to.Token, to.Bucket = from.Token, s.Format.TerminalBucket(floor)
			return ticket.Acknowledge, to
		})
	}
	if errors.Is(err, ErrLeaseLost) {
		return l.repeatAck(err)
	}
	return op, err
}

// repeatAck succeeds if this lease's receipt exists. That may rest on a barrier which never ran, or
// failed, so it is made durable first.
func (l *Lease) repeatAck(lost error) (operation, error) {
	s, held := l.q.store, l.snapshot()
	lock, err := s.LockRecovery(context.Background())
	if err != nil {
		return operation{}, err
	}
	defer lock.Close()
	entry, found, err := l.search(Receipt)
	if !found {
		return operation{}, cmp.Or(err, lost)
	}
	receipt, err := s.OpenVerified(context.Background(), entry)
	if receipt.Close(); err == nil && receipt.Header.EnvelopeDigest != held.Header.EnvelopeDigest {
		err = errs.New(ErrCorrupt, "%s is not the receipt of the job that was leased", s.Disk.Abs(entry.Path.String()))
	}
	if errors.Is(err, ErrCorrupt) {
		return operation{}, err
	} else if err == nil {
		err = s.Stabilize(entry, held.Path.Dir)
	}
	if err != nil {
		held.Name.Generation = entry.Name.Generation - 1
		t := ticket.Ticket{Transition: held.Transition(ticket.Acknowledge, entry.Name), Queue: s.Format.Queue, Phase: ticket.Linearized}
		s.Disk.Doubt(err)
		return operation{}, &store.Unknown{Ticket: t, Path: entry.Path, Cause: err}
	}
	l.drop()
	return operation{result: Result{ID: entry.Name.ID, State: Receipt, Path: entry.Path.String()}}, nil
}

// retryTime says when a job is due again. A time that is not above the floor means now.
type retryTime func(from names.Name, floor uint64, settings store.Settings) uint64

func retryAfter(delay time.Duration) retryTime {
	return func(_ names.Name, floor uint64, _ store.Settings) uint64 { return wall.Add(floor, max(delay, 0)) }
}

func retryAt(t time.Time) retryTime {
	return func(names.Name, uint64, store.Settings) uint64 { return wall.Nanos(t) }
}

// Backoff makes the wait before a retry double with each attempt. Each wait is drawn from the upper
// half of its range, so that jobs which failed together do not come back together.
type Backoff struct {
	Base time.Duration // the first wait. Default: the queue's, or 1 s. A negative one means no wait
	Max  time.Duration // the longest. Default: the queue's, or 5 min
}

const defaultBackoff, defaultBackoffMax = time.Second, 5 * time.Minute

func (b Backoff) orDefaults(settings store.Settings) Backoff {
	base := cmp.Or(b.Base, settings.Backoff, defaultBackoff)
	return Backoff{base, cmp.Or(b.Max, settings.BackoffMax, max(base, defaultBackoffMax))}
}

func (q *Queue) retryBackoff(policy Backoff) retryTime {
	return func(from names.Name, floor uint64, settings store.Settings) uint64 {
		b := policy.orDefaults(settings)
		if b.Base < 0 || b.Max < 0 {
			return floor
		}
		millis := format.RetryDelay(q.ID(), from.ID, from.Attempt, uint64(b.Base.Milliseconds()), uint64(b.Max.Milliseconds()), true)
		return wall.Add(floor, time.Duration(millis)*time.Millisecond)
	}
}

func (l *Lease) retrying(due retryTime) func() (operation, error) {
	return func() (operation, error) {
		settings, err := l.q.store.Settings()
		if err != nil {
			return operation{}, err
		}
		return l.begin(func(from names.Name, floor uint64) (ticket.Operation, names.Name) {
			notBefore := due(from, floor, settings)
			if notBefore > floor {
				return ticket.RetryLater, l.q.store.Requeue(from, notBefore, floor)
			}
			return ticket.RetryNow, l.q.store.Requeue(from, 0, floor)
		})
	}
}

func (l *Lease) burying(reason DeadReason) func() (operation, error) {
	return func() (operation, error) {
		if reason > AttemptsExhausted && reason < names.FirstApplicationReason {
			return operation{}, errs.New(ErrInvalid, "dead reason %d is reserved; use 0 to 4, or 256 and up", uint16(reason))
		}
		return l.begin(func(from names.Name, floor uint64) (ticket.Operation, names.Name) {
			return ticket.Bury, l.q.store.Bury(from, reason, floor)
		})
	}
}

func (l *Lease) beginRelease() (operation, error) {
	return l.begin(func(from names.Name, _ uint64) (ticket.Operation, names.Name) {
		return ticket.Release, store.Released(from)
	})
}

func (l *Lease) renewing(asked time.Duration) func() (operation, error) {
	return func() (operation, error) {
		settings, err := l.q.store.Settings()
		if err != nil {
			return operation{}, err
		}
		duration, err := leaseDuration(asked, settings)
		if err != nil {
			return operation{}, err
		}
		if err := l.readHeader(); err != nil {
			return operation{}, err
		}
		return l.begin(func(from names.Name, floor uint64) (ticket.Operation, names.Name) {
			return ticket.Renew, l.q.leasedName(from, floor, duration)
		})
	}
}
