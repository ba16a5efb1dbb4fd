package core

import (
	"context"
	"errors"
	"time"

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

// workEnding is how a job is to be settled.
type workEnding struct {
	outcome TaskOutcome
	begin   func() (operation, error)
}

// decide chooses the ending. A failure is recorded first, so that whoever sees the job dead finds out why.
func (a *workAttempt) decide(interrupted bool) {
	s, l := a.source, a.task.lease
	verdict, asked := errors.AsType[*verdictError](a.err)
	switch {
	case a.err == nil:
		a.ending = workEnding{TaskAcked, l.beginAck}
		a.coverVerification()
	case a.cancelled.Load():
		a.recordFailure(FailureCancelled)
		a.ending = workEnding{TaskDead, l.burying(AdministrativeBury)}
	case asked && verdict.abort:
		s.w.fail(verdict.error)
		a.ending = workEnding{TaskReleased, l.beginRelease}
	case asked && verdict.bury:
		a.recordFailure(FailureError)
		a.ending = workEnding{TaskDead, l.burying(ConsumerRejected)}
	case interrupted && !asked:
		a.ending = workEnding{TaskReleased, l.beginRelease}
	default:
		kind, due := FailureError, s.q.retryBackoff(s.w.Backoff)
		if a.timedOut {
			kind = FailureTimeout
		}
		if asked {
			due = retryAt(verdict.retryAt)
		}
		a.recordFailure(kind)
		a.ending = workEnding{TaskRetried, l.retrying(due)}
		if job := &a.task.Job; s.w.DeadLetter != nil && job.Attempt >= job.MaxAttempts {
			a.ending.outcome = TaskMoved
		}
	}
}

// coverVerification lengthens the lease of a large job, which cannot be renewed while the ack reads it.
func (a *workAttempt) coverVerification() {
	s := a.source
	if reading := time.Duration(a.task.Job.Size/slowRead) * time.Second; reading > s.lease/4 {
		a.stopRenewing()
		if err := a.task.lease.Renew(min(s.lease+reading, maxLease)); err != nil && !errors.Is(err, ErrLeaseLost) {
			s.trouble("renew a lease", err)
		}
	}
}

func (a *workAttempt) beginSettling(batch *Batch) (Pending, error) {
	if a.ending.outcome == TaskMoved {
		pending, err := batch.add(func() (operation, error) { return operation{}, a.moveToDeadLetter() })
		if err == nil || Code(err) == CodeUnknownOutcome || isAny(err, ErrLeaseLost, ErrPoisoned) {
			return pending, err
		}
		a.source.trouble("move a job to the dead-letter queue", err)
		a.ending.outcome = TaskRetried // which makes it dead here
	}
	return batch.settle(a.task.lease, a.ending.begin)
}

// finishSettling takes the result of the first try, sees the settlement through, and reports it.
func (a *workAttempt) finishSettling(first Result) {
	result := a.persist(first)
	a.stopRenewing()
	a.cancel(nil)
	if first.Err != nil {
		_ = a.task.lease.Close()
	}
	report := TaskResult{Queue: a.source.q, Job: a.task.Job, Outcome: a.ending.outcome, Elapsed: a.elapsed, Err: a.err}
	switch {
	case isAny(result.Err, ErrLeaseLost, ErrCorrupt):
		report.Outcome, report.Err = TaskLost, result.Err
	case result.Err != nil:
		report.Outcome, report.Err = TaskUnsettled, result.Err
	case result.State == Dead:
		report.Outcome = TaskDead
	case result.State == Delayed:
		name, _ := names.ParseFile(names.SplitPath(result.Path).File)
		report.RetryAt = wall.Time(name.NotBefore)
	}
	if onResult := a.source.w.OnResult; onResult != nil {
		onResult(report)
	}
}

// persist repeats a settlement that failed, and resolves one that is in doubt.
func (a *workAttempt) persist(result Result) Result {
	s := a.source
	for failures := 1; result.Err != nil && !isAny(result.Err, ErrLeaseLost, ErrCorrupt, ErrClosed); failures++ {
		if unknown, ok := errors.AsType[*UnknownOutcomeError](result.Err); ok {
			switch seen := s.resolve(unknown).Observed; {
			case seen == Undetermined:
				return result
			case seen == ObservedDestination, seen == ObservedNeither && (result.State == Ready || result.State == Delayed):
				result.Err = nil // a job that has moved on was requeued, by us or by its lease's expiry
				return result
			}
		} else {
			s.trouble("settle a job", result.Err)
		}
		hurried := s.w.running.Err() != nil || s.w.NoWait
		if (failures >= settleTries || hurried && failures >= hurriedTries) && !s.awaitsSpace(result.Err) {
			if hurried {
				s.w.fail(result.Err)
			}
			break
		}
		time.Sleep(troublePause(failures))
		var err error
		if result, err = s.q.single(a.beginSettling); err != nil {
			result.Err = err
		}
	}
	return result
}

func (a *workAttempt) leaseLost() bool { return errors.Is(context.Cause(a.ctx), ErrLeaseLost) }
