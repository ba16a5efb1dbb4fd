package worker

import (
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/resolve"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

const (
	// settleTries bounds the attempts to settle a job, at some 15 s, unless the disk is merely full.
	// A worker that is shutting down makes only hurriedTries.
	settleTries, hurriedTries = 12, 4
	// slowRead is the pace, in bytes a second, that a lease allows for verifying a payload.
	slowRead = 20 << 20
)

// ending is how a job is to be settled.
type ending struct {
	outcome Outcome
	how     engine.Settlement
}

// decide chooses the ending. A failure is recorded first, so that whoever sees the job dead finds out why.
func (a *attempt) decide(interrupted bool) {
	s := a.source
	verdict, asked := errors.AsType[*Verdict](a.err)
	switch {
	case a.err == nil:
		a.ending = ending{Acked, engine.Settlement{Kind: engine.Ack}}
		a.coverVerification()
	case a.cancelled.Load():
		a.recordFailure(history.Cancelled)
		a.ending = ending{Dead, engine.Settlement{Kind: engine.Bury, Reason: names.AdministrativeBury}}
	case asked && verdict.Abort:
		s.w.fail(verdict.Err)
		a.ending = ending{Released, engine.Settlement{Kind: engine.Release}}
	case asked && verdict.Bury:
		a.recordFailure(history.Failed)
		a.ending = ending{Dead, engine.Settlement{Kind: engine.Bury, Reason: names.ConsumerRejected}}
	case asked && verdict.Snooze != nil:
		a.ending = ending{Snoozed, engine.Settlement{Kind: engine.Release, Delay: *verdict.Snooze}}
	case interrupted && !asked:
		a.ending = ending{Released, engine.Settlement{Kind: engine.Release}}
	default:
		kind, retry := history.Failed, engine.Settlement{Kind: engine.Retry, Backoff: &s.w.Backoff}
		if a.timedOut {
			kind = history.TimedOut
		}
		if asked {
			retry.Backoff, retry.At = nil, verdict.RetryAt
		}
		a.recordFailure(kind)
		a.ending = ending{Retried, retry}
		if s.w.DeadLetter != nil && a.fatal() {
			a.ending.outcome = Moved
		}
	}
}

// fatal reports whether the ending leaves the job dead, here or in the dead-letter queue.
func (a *attempt) fatal() bool {
	job, kind := a.job.Name, a.ending.how.Kind
	return kind == engine.Bury || kind == engine.Retry && job.Attempt >= job.MaxAttempts
}

// coverVerification lengthens the lease of a large job, which cannot be renewed while the ack reads it.
func (a *attempt) coverVerification() {
	s := a.source
	if reading := time.Duration(a.job.Header.PayloadLength/slowRead) * time.Second; reading > s.Lease/4 {
		a.stopRenewing()
		if err := a.renewFor(min(s.Lease+reading, settings.MaxLease)); err != nil && !errors.Is(err, errs.ErrLeaseLost) {
			s.trouble("renew a lease", err)
		}
	}
}

// beginSettling adds the settlement to batch, and returns its place there. If it has its result at
// once, the place is -1.
func (a *attempt) beginSettling(batch *engine.Batch) (place int, result engine.Result) {
	if a.ending.outcome == Moved {
		err := a.lease.MoveAsDead(a.source.w.DeadLetter)
		if err == nil || store.IsUnknown(err) || errs.IsAny(err, errs.ErrLeaseLost, errs.ErrPoisoned) {
			return -1, engine.Result{Err: err}
		}
		a.source.trouble("move a job to the dead-letter queue", err)
		a.ending.outcome = Retried // which makes it dead here
	}
	place, result.Err = batch.Settle(a.lease, a.ending.how)
	return place, result
}

func (a *attempt) settleAgain() engine.Result {
	batch := a.source.Queue.NewBatch(engine.Together)
	place, result := a.beginSettling(batch)
	if place < 0 {
		return result
	}
	results, _ := batch.Commit()
	return results[place]
}

func worthRepeating(err error) bool {
	return err != nil && !errs.IsAny(err, errs.ErrLeaseLost, errs.ErrCorrupt, errs.ErrClosed)
}

// finishSettling takes the result of the first try, sees the settlement through, and reports it.
func (a *attempt) finishSettling(first engine.Result) {
	result := a.persist(first)
	a.stopRenewing()
	a.cancel(nil)
	if first.Err != nil {
		a.lease.Close()
	}
	report := Report{Outcome: a.ending.outcome, Elapsed: a.elapsed, Err: a.err}
	switch {
	case errs.IsAny(result.Err, errs.ErrLeaseLost, errs.ErrCorrupt):
		report.Outcome, report.Err = Lost, result.Err
	case result.Err != nil:
		report.Outcome, report.Err = Unsettled, result.Err
	case result.Job.Name.State == names.Dead:
		report.Outcome = Dead
	case result.Job.Name.State == names.Delayed:
		report.RetryAt = wall.Time(result.Job.Name.NotBefore)
	}
	if report.Outcome == Dead || report.Outcome == Moved {
		a.source.w.Logger.Warn("a job is dead", "queue", a.source.Name, "job", a.job.Name.ID.String(), "error", a.err)
	}
	a.task.Done(report)
}

// persist repeats a settlement that failed, and resolves one that is in doubt.
func (a *attempt) persist(result engine.Result) engine.Result {
	s := a.source
	for failures := 1; worthRepeating(result.Err); failures++ {
		if unknown, ok := errors.AsType[*store.Unknown](result.Err); ok {
			requeued := result.Job.Name.State == names.Ready || result.Job.Name.State == names.Delayed
			switch seen := s.resolve(unknown).Observed; {
			case seen == resolve.Undetermined:
				return result
			case seen == resolve.Destination, seen == resolve.Neither && requeued:
				result.Err = nil // a job that has moved on was requeued, by us or by its lease's expiry
				return result
			}
		} else {
			s.trouble("settle a job", result.Err)
		}
		hurried := s.w.running.Err() != nil || s.w.NoWait
		tired := (failures >= settleTries || hurried && failures >= hurriedTries) && !s.awaitsSpace(result.Err)
		if tired || errors.Is(result.Err, reserve.ErrKept) && !a.makeDo() {
			if hurried {
				s.w.fail(result.Err)
			}
			break
		}
		time.Sleep(troublePause(failures))
		result = a.settleAgain()
	}
	return result
}

// makeDo keeps a settlement for which there is no room from holding its slot, since the jobs behind it
// may be what frees some. A retry is made at once. It reports false for a burial, whose lease is left to expire.
func (a *attempt) makeDo() bool {
	a.ending.how.At = time.Time{}
	return a.ending.how.Kind != engine.Bury
}

func (a *attempt) leaseLost() bool { return errors.Is(context.Cause(a.ctx), errs.ErrLeaseLost) }

type exitCoder interface {
	error
	ExitCode() int
}

func (a *attempt) recordFailure(kind string) {
	if a.leaseLost() {
		return // the history is now another's to write
	}
	s := a.source
	entry := history.Entry{
		Attempt: a.job.Name.Attempt, Kind: kind, Ended: s.w.Sys.Now(), Elapsed: a.elapsed,
		Worker: s.w.record.ID, Error: a.err.Error(), Output: a.panicked,
	}
	if a.panicked == nil {
		entry.Output = a.task.Output()
	}
	if exit, ok := errors.AsType[exitCoder](a.err); ok {
		entry.ExitCode = exit.ExitCode()
	}
	if err := s.Queue.RecordFailures(a.job.Name.ID, entry); err != nil {
		s.trouble("record why a job failed", err)
	}
}
