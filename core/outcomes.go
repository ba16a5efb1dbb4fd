package core

import (
	"errors"
	"fmt"

	"github.com/steadq-go/steadq/core/internal/engine"
)

// Result is the outcome of one operation in a batch.
type Result struct {
	// Err is nil if the operation is committed, as for a single call.
	Err   error
	ID    JobID
	State State  // that the operation leads to
	Path  string // likewise, relative to the queue
	Lease *Lease // of a committed claim
	// Duplicate says that a job had the key already. ID, State and Path are then that job's.
	Duplicate bool
}

// BatchError says that the operations of a batch did not all end alike. Look at each [Result], and
// do not repeat the whole batch.
type BatchError struct {
	Committed, NotCommitted, Unknown int
	First                            error // the first unknown outcome, else the first failure
}

func (e *BatchError) Error() string {
	return fmt.Sprintf("%d committed, %d not committed, %d unknown: %v", e.Committed, e.NotCommitted, e.Unknown, e.First)
}

// Unwrap gives only an unknown outcome. A plain cause would read as "nothing happened".
func (e *BatchError) Unwrap() error {
	if e.Unknown > 0 {
		return e.First
	}
	return nil
}

func summarize(results []Result) error {
	var summary BatchError
	for _, result := range results {
		_, unknown := errors.AsType[*UnknownOutcomeError](result.Err)
		if summary.First == nil || unknown && summary.Unknown == 0 {
			summary.First = result.Err
		}
		switch {
		case unknown:
			summary.Unknown++
		case result.Err != nil:
			summary.NotCommitted++
		default:
			summary.Committed++
		}
	}
	if summary.First == nil || summary.NotCommitted == len(results) {
		return summary.First
	}
	return &summary
}

func (q *Queue) resultOf(r engine.Result) Result {
	return Result{
		Err: publicError(r.Err), ID: r.Job.Name.ID, State: r.Job.Name.State, Path: r.Job.Path.String(),
		Lease: q.leaseOf(r.Lease), Duplicate: r.Duplicate,
	}
}
