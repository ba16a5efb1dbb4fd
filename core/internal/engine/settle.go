package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Kind says what is to become of a lease.
type Kind uint8

// The kinds. All but Renew end the lease.
const (
	Ack Kind = iota + 1
	Retry
	Bury
	Release
	Renew
)

// Settlement is a Kind, and the fields that belong to it.
type Settlement struct {
	Kind Kind

	// A retry or a release is due by the first of these that is set, or else at once.
	Backoff *settings.Backoff
	At      time.Time
	Delay   time.Duration

	Reason   names.DeadReason // of a burial
	Duration time.Duration    // of a renewal
}

// Settle ends or renews the lease, and commits that.
func (l *Lease) Settle(how Settlement) Result {
	if err := l.e.Enter(); err != nil {
		return Result{Err: err}
	}
	defer l.e.Leave()
	op, err := l.begin(how, lookAgain)
	if err != nil {
		return Result{Err: err}
	}
	l.e.finish(&op)
	return op.Result
}

// begin renames the leased job, and leaves the barriers to the caller.
func (l *Lease) begin(how Settlement, look look) (operation, error) {
	e, ctx := l.e, context.Background() // a shutdown must not drop an ack
	l.turn.Hold()
	defer l.turn.Leave()
	if err := e.Disk.Healthy(); err != nil {
		return operation{}, err
	}
	if err := l.prepare(&how); err != nil {
		return l.ackedOrFailed(how, err)
	}
	floor, err := e.floor(ctx, look)
	if err != nil {
		return operation{}, err
	}
	for {
		held := l.Snapshot()
		t := held.Transition(e.nextName(held.Name, how, floor))
		permit := rule.NoPermit
		if how.Kind == Renew {
			if permit, err = e.permitRenewal(held, t.To); err != nil {
				return operation{}, err
			}
		}
		change, err := e.Rename(ctx, held.Path, t)
		permit.Done(err == nil)
		if err == nil {
			return l.renamed(held, change), nil
		}
		if e.retryWithoutRoom(&how, t.To, err) {
			continue
		}
		if err = l.follow(held.Entry, err); err != nil {
			return l.ackedOrFailed(how, err)
		}
	}
}

// ownWait bounds a lease's wait for a rule's lock, since settling takes no context.
const ownWait = 5 * time.Second

func (e *Engine) permitRenewal(job store.Object, to names.Name) (permit rule.Permit, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), ownWait)
	defer cancel()
	err = rule.WhileBusy(ctx, func() error {
		permit, err = e.permit(ctx, rule.Claim{Job: &job, To: to})
		return err
	})
	return permit, err
}

// prepare checks a settlement, and completes it from the queue's settings. An ack verifies the job,
// and stores its result.
func (l *Lease) prepare(how *Settlement) error {
	switch how.Kind {
	case Ack:
		o, err := l.reread()
		o.Close()
		if err != nil {
			return err
		}
		l.learn(o)
		return l.storeResult(o.Extension.Metadata)
	case Bury:
		if how.Reason > names.AttemptsExhausted && how.Reason < names.FirstApplicationReason {
			return errs.New(errs.ErrInvalid, "dead reason %d is reserved; use 0 to 4, or 256 and up", uint16(how.Reason))
		}
	case Retry:
		current, err := l.e.Settings.Get()
		if how.Backoff != nil {
			how.Backoff = new(current.BackoffFor(*how.Backoff))
		}
		return cmp.Or(wall.CheckStorable(how.At), err)
	case Renew:
		current, err := l.e.Settings.Get()
		if err != nil {
			return err
		}
		if how.Duration, err = current.LeaseDuration(how.Duration); err != nil {
			return err
		}
		return l.readHeader()
	}
	return nil
}

// nextName works out the transition that a settlement makes from the name that a lease has.
func (e *Engine) nextName(from names.Name, how Settlement, floor uint64) (ticket.Operation, names.Name) {
	switch how.Kind {
	case Ack:
		to := ticket.Next(from, names.Receipt)
		to.Token, to.Bucket = from.Token, e.Format.TerminalBucket(floor)
		return ticket.Acknowledge, to
	case Retry:
		due := catalog.DueTime(e.retryTime(from, how, floor))
		if due > floor {
			return ticket.RetryLater, ticket.Failed(e.Format.Layout, from, due, floor)
		}
		return ticket.RetryNow, ticket.Failed(e.Format.Layout, from, 0, floor)
	case Bury:
		return ticket.Bury, ticket.Buried(e.Format.Layout, from, how.Reason, floor)
	case Renew:
		return ticket.Renew, e.leasedName(from, floor, how.Duration)
	}
	to := ticket.Released(from)
	if due := catalog.DueTime(e.retryTime(from, how, floor)); due > floor {
		to.State, to.NotBefore = names.Delayed, due
	}
	return ticket.Release, to
}

// retryTime says when a job is due again. A time that is not above the floor means now.
func (e *Engine) retryTime(from names.Name, how Settlement, floor uint64) uint64 {
	switch b := how.Backoff; {
	case b != nil && (b.Base < 0 || b.Max < 0):
		return floor
	case b != nil:
		base, limit := uint64(b.Base.Milliseconds()), uint64(b.Max.Milliseconds())
		millis := format.RetryDelay(e.Format.Queue, from.ID, from.Attempt, base, limit, true)
		return wall.Add(floor, time.Duration(millis)*time.Millisecond)
	case !how.At.IsZero():
		return wall.Nanos(how.At)
	}
	return wall.Add(floor, max(how.Delay, 0))
}

// renamed brings the lease up to date with a change that it has begun.
func (l *Lease) renamed(held store.Object, change *store.Change) operation {
	op := operation{change: change}
	switch {
	case change.Doubtful():
	case change.To.State == names.Leased:
		l.setEntry(change.Entry())
	default:
		if len(held.Extension.Metadata) > 0 {
			op.left = new(held)
		}
		l.drop()
	}
	return op
}

// ackedOrFailed turns a lost lease into a success, if it was lost to an earlier ack of its own.
func (l *Lease) ackedOrFailed(how Settlement, err error) (operation, error) {
	if how.Kind != Ack || !errors.Is(err, errs.ErrLeaseLost) {
		return operation{}, err
	}
	return l.repeatAck(err)
}

// repeatAck succeeds if this lease's receipt exists. That may rest on a barrier which never ran, or
// failed, so it is made durable first.
func (l *Lease) repeatAck(lost error) (operation, error) {
	e, held := l.e, l.Snapshot()
	lock, err := e.Store.AvoidRecovery(context.Background())
	if err != nil {
		return operation{}, err
	}
	defer lock.Close()
	entry, found, err := l.search(names.Receipt)
	if !found {
		return operation{}, cmp.Or(err, lost)
	}
	receipt, err := e.Store.OpenVerified(context.Background(), entry)
	receipt.Close()
	if err == nil && receipt.Header.EnvelopeDigest != held.Header.EnvelopeDigest {
		err = errs.New(errs.ErrCorrupt, "%s/%s is not the receipt of the job that was leased", e.Root, entry.Path)
	}
	if errors.Is(err, errs.ErrCorrupt) {
		return operation{}, err
	}
	if err == nil {
		err = e.Store.Stabilize(entry, held.Path.Dir)
	}
	if err != nil {
		held.Name.Generation = entry.Name.Generation - 1
		return operation{}, e.Store.InDoubt(held.Transition(ticket.Acknowledge, entry.Name), err)
	}
	l.drop()
	return operation{Result: Result{Job: entry}}, nil
}
