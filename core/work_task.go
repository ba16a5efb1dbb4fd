package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/core/internal/worker"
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

// Permanent makes a handler's error bury the job, as [ConsumerRejected], whatever attempts it has left.
func Permanent(err error) error {
	return &worker.Verdict{Err: cmp.Or(err, errors.New("rejected")), Bury: true}
}

// RetryAt makes a handler's error hold the job back until t, in place of the backoff. The attempt counts.
// If t cannot be stored, the error says so and the backoff applies.
func RetryAt(t time.Time, err error) error {
	if refusal := wall.CheckStorable(t); refusal != nil {
		return errors.Join(err, refusal)
	}
	return &worker.Verdict{Err: cmp.Or(err, errors.New("retry requested")), RetryAt: t}
}

// Abort marks a handler's error as no fault of the job, and one that every job would meet. The job is
// released, and [Work] returns err once the other handlers have finished.
func Abort(err error) error {
	return &worker.Verdict{Err: cmp.Or(err, errors.New("aborted")), Abort: true}
}

// taskMaker turns the leases of one queue into calls of a handler.
type taskMaker struct {
	queue    *Queue
	handler  Handler
	onResult func(TaskResult)
}

func (m taskMaker) newTask(lease *engine.Lease) worker.Task {
	l := m.queue.leaseOf(lease)
	return &handledTask{m, Task{Queue: m.queue, Job: l.Job(), lease: l}}
}

// handledTask is a Task as the worker sees it.
type handledTask struct {
	taskMaker
	task Task
}

func (t *handledTask) Run(ctx context.Context) error { return t.handler(ctx, &t.task) }

func (t *handledTask) Output() []byte { return t.task.output }

func (t *handledTask) Done(r worker.Report) {
	if t.onResult != nil {
		t.onResult(TaskResult{t.queue, t.task.Job, TaskOutcome(r.Outcome), r.Elapsed, r.RetryAt, publicError(r.Err)})
	}
}
