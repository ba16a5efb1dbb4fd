package core

import (
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
)

// FailureKind says how an attempt failed.
type FailureKind string

// The kinds.
const (
	FailureError     FailureKind = "error" // the handler failed or panicked
	FailureTimeout   FailureKind = "timeout"
	FailureCancelled FailureKind = "cancelled"
	FailureExpired   FailureKind = "lease_expired" // its holder died, or did not renew
)

// Failure describes an attempt that failed. Of an expired lease only the first three fields are known.
type Failure struct {
	Attempt uint32
	Kind    FailureKind
	Ended   time.Time
	Elapsed time.Duration
	Worker  WorkerID
	Error   string
	// ExitCode is set if the handler's error has a method ExitCode() int, as that of a command does.
	ExitCode int
	// Output is from [Task.KeepOutput], or the stack of a panic.
	Output []byte
}

// Failures returns a job's last ten failed attempts, oldest first: those under [Work], and leases that
// expired. They go when the job goes, and a power cut or a full disk may lose them.
func (q *Queue) Failures(id JobID) ([]Failure, error) {
	return call(q, func() (failures []Failure, err error) {
		entries, err := history.Read(q.store, id)
		for _, e := range entries {
			failures = append(failures, Failure{e.Attempt, FailureKind(e.Kind), e.Ended, e.Elapsed, WorkerID(e.Worker), e.Error, e.ExitCode, e.Output})
		}
		return failures, err
	})
}

type exitCoder interface {
	error
	ExitCode() int
}

func (a *workAttempt) recordFailure(kind FailureKind) {
	if a.leaseLost() {
		return // the history is now another's to write
	}
	s := a.source
	entry := history.Entry{
		Attempt: a.task.Job.Attempt, Kind: string(kind), Ended: s.q.store.Sys.Now(), Elapsed: a.elapsed,
		Worker: s.w.record.ID, Error: a.err.Error(), Output: a.task.output,
	}
	if exit, ok := errors.AsType[exitCoder](a.err); ok {
		entry.ExitCode = exit.ExitCode()
	}
	if err := s.q.run(func() error { return history.Append(s.q.store, a.task.Job.ID, entry) }); err != nil {
		s.trouble("record why a job failed", err)
	}
}

// noteInHistory sees every committed change. It never fails one: the history is advisory.
func (q *Queue) noteInHistory(change *store.Change) {
	switch job := change.From; change.Operation {
	case ticket.Reap:
		_ = history.Append(q.store, job.ID, history.Entry{Attempt: job.Attempt, Kind: string(FailureExpired), Ended: q.store.Sys.Now()})
	case ticket.Remove, ticket.Move:
		if job.Attempt > 0 {
			_ = history.Remove(q.store, job.ID)
		}
	}
}
