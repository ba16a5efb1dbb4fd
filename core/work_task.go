package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/core/internal/worker"
)

// Handler does one job, and its error settles it. Nil acks it. Any other error, or a panic, fails the
// attempt, and the job is retried after a backoff unless it has no attempt left. [Permanent],
// [RetryAt], [Snooze] and [Abort] ask for something else.
//
// ctx ends at the job's timeout, on shutdown, when an operator cancels the job, and when the lease is
// lost; [context.Cause] is then [ErrLeaseLost], and the job may already be running elsewhere.
type Handler func(ctx context.Context, task *Task) error

// Task is one attempt at a job. It is valid until the handler returns.
type Task struct {
	// Queue is where the job came from.
	Queue *Queue
	Job   Job

	lease   *Lease
	output  []byte
	attempt worker.Attempt
}

// Payload returns a new reader of the payload, which has been checked against its digest.
func (t *Task) Payload() *io.SectionReader { return t.lease.Payload() }

// KeepOutput sets the text that is kept if this attempt fails: its last 4 KiB. See [Queue.Failures].
func (t *Task) KeepOutput(output []byte) { t.output = bytes.Clone(output) }

// Renew renews the lease now, which Work otherwise does in its own time. After a suspension it tells
// whether the job is still this attempt's: if not, it fails with [ErrLeaseLost].
func (t *Task) Renew() error { return publicError(t.attempt.Renew()) }

// TrackSession says that the job's work is done by the processes of a Unix session, such as a command
// started with Setsid. If this process dies, the job is taken back early only once they are gone.
func (t *Task) TrackSession(id int) { t.attempt.TrackSession(id) }

// TaskOutcome says what became of a job after an attempt.
type TaskOutcome string

// The outcomes.
const (
	TaskAcked    TaskOutcome = "acked"
	TaskRetried  TaskOutcome = "retried"
	TaskDead     TaskOutcome = "dead"
	TaskMoved    TaskOutcome = "moved"    // to the dead-letter queue
	TaskReleased TaskOutcome = "released" // the attempt did not count
	TaskSnoozed  TaskOutcome = "snoozed"  // nor did this one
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
	RetryAt time.Time // when a retried or snoozed job is due; zero if at once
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

// Snooze makes a handler's error put the job back for a time, as after an HTTP 429. The attempt does not
// count and is no failure, so a job can be snoozed any number of times.
func Snooze(delay time.Duration, err error) error {
	return &worker.Verdict{Err: cmp.Or(err, errors.New("snoozed")), Snooze: &delay}
}

// Abort marks a handler's error as no fault of the job, and one that every job would meet. The job is
// released, and [Work] returns err once the other handlers have finished.
func Abort(err error) error {
	return &worker.Verdict{Err: cmp.Or(err, errors.New("aborted")), Abort: true}
}

// taskMaker turns the leases of one queue into calls of a handler.
type taskMaker struct {
	queue            *Queue
	handler          Handler
	onResult, onReap func(TaskResult)
}

func (m *taskMaker) newTask(lease *engine.Lease, attempt worker.Attempt) worker.Task {
	l := m.queue.leaseOf(lease)
	return &handledTask{m, Task{Queue: m.queue, Job: l.Job(), lease: l, attempt: attempt}}
}

func (m *taskMaker) reaped(dead catalog.Entry) {
	if m.onReap == nil {
		return
	}
	job := m.queue.withName(Job{}, dead)
	if o, err := call(m.queue, func() (*store.Object, error) { return m.queue.dir.Store.ReadHeader(dead) }); err == nil {
		job = m.queue.describe(o)
	}
	why := errors.New(job.DeadReason.String())
	if job.DeadReason == AttemptsExhausted {
		why = errors.New("its worker died, or let the lease expire")
	}
	m.onReap(TaskResult{Queue: m.queue, Job: job, Outcome: TaskDead, Err: why})
}

// handledTask is a Task as the worker sees it.
type handledTask struct {
	*taskMaker
	task Task
}

func (t *handledTask) Run(ctx context.Context) error { return t.handler(ctx, &t.task) }

func (t *handledTask) Output() []byte { return t.task.output }

func (t *handledTask) Done(r worker.Report) {
	if t.onResult != nil {
		t.onResult(TaskResult{t.queue, t.task.Job, TaskOutcome(r.Outcome), r.Elapsed, r.RetryAt, publicError(r.Err)})
	}
}
