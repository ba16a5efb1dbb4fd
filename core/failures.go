package core

import (
	"time"

	"github.com/steadq-go/steadq/core/internal/history"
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

// RecordFailure adds this attempt to [Queue.Failures], with the first 4 KiB of text as its Error. Call it
// before a retry or a burial. It settles nothing, and runs no barrier.
func (l *Lease) RecordFailure(text string) error { return l.lease.RecordFailure(text) }

// Failures returns a job's last ten failed attempts, oldest first: those under [Work], those given to
// [Lease.RecordFailure], and leases that expired. They go when the job goes, and a power cut or a full
// disk may lose them.
func (q *Queue) Failures(id JobID) ([]Failure, error) {
	return call(q, func() (failures []Failure, err error) {
		entries, err := history.Read(q.dir, id)
		for _, e := range entries {
			failures = append(failures, Failure{
				e.Attempt, FailureKind(e.Kind), e.Ended, e.Elapsed, WorkerID(e.Worker), e.Error, e.ExitCode, e.Output,
			})
		}
		return failures, err
	})
}
