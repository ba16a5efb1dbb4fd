package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"
)

// Handler does one job, and its error settles it. Nil acks it. Any other error, or a panic, fails the
// attempt, and the job is retried after a backoff unless it has no attempt left. [Permanent],
// [RetryAt] and [Abort] ask for something else.
//
// ctx ends at the job's timeout, on shutdown, when an operator cancels the job, and when the lease is
// lost; [context.Cause] is then [ErrLeaseLost], and the job may already be running elsewhere.
type Handler func(ctx context.Context, task *Task) error

// Task is one attempt at a job. It is valid until the handler returns.
type Task struct {
	// Queue is where the job came from.
	Queue *Queue
	Job   Job

	lease  *Lease
	output []byte
}

// Payload returns a new reader of the payload, which has been checked against its digest.
func (t *Task) Payload() *io.SectionReader { return t.lease.Payload() }

// KeepOutput sets the text that is kept if this attempt fails: its last 4 KiB. See [Queue.Failures].
func (t *Task) KeepOutput(output []byte) { t.output = bytes.Clone(output) }

// TaskOutcome says what became of a job after an attempt.
type TaskOutcome string

// The outcomes.
const (
	TaskAcked    TaskOutcome = "acked"
	TaskRetried  TaskOutcome = "retried"
	TaskDead     TaskOutcome = "dead"
	TaskMoved    TaskOutcome = "moved"    // to the dead-letter queue
	TaskReleased TaskOutcome = "released" // the attempt did not count
	// TaskLost means that the lease was not held any more, so the attempt settled nothing.
	TaskLost TaskOutcome = "lost"
	// TaskUnsettled means that the result could not be recorded, or is not known to be durable.
	TaskUnsettled TaskOutcome = "unsettled"
)

// TaskResult describes an attempt that has ended.
type TaskResult struct {
	Queue   *Queue
	Job     Job // as the handler saw it
	Outcome TaskOutcome
	Elapsed time.Duration
	RetryAt time.Time // when a retried job is due; zero if at once
	// Err is the handler's error, or else why the job is lost or unsettled.
	Err error
}

// verdictError is a handler's error that asks for something other than a backoff.
type verdictError struct {
	error
	bury, abort bool
	retryAt     time.Time
}

func (e *verdictError) Unwrap() error { return e.error }

// Permanent makes a handler's error bury the job, as [ConsumerRejected], whatever attempts it has left.
func Permanent(err error) error {
	return &verdictError{error: cmp.Or(err, errors.New("rejected")), bury: true}
}

// RetryAt makes a handler's error hold the job back until t, in place of the backoff. The attempt counts.
func RetryAt(t time.Time, err error) error {
	return &verdictError{error: cmp.Or(err, errors.New("retry requested")), retryAt: t}
}

// Abort marks a handler's error as no fault of the job, and one that every job would meet. The job is
// released, and [Work] returns err once the other handlers have finished.
func Abort(err error) error {
	return &verdictError{error: cmp.Or(err, errors.New("aborted")), abort: true}
}
