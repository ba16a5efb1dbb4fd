package queuetest

import (
	"context"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/typed"
)

// EnqueuedArgs is [Queue.Enqueued] for the jobs that [typed.Enqueue] has put with these arguments.
func (q *Queue) EnqueuedArgs(args typed.Args) []core.Job {
	q.t.Helper()
	job := encode(q.t, args, nil)
	return q.find(job.payload, job.options.Metadata)
}

// NewJob is [NewTask] for a typed handler. The arguments are as given, and have not been through JSON.
func NewJob[T typed.Args](t testing.TB, args T, options *core.JobOptions) *typed.Job[T] {
	t.Helper()
	job := encode(t, args, options)
	task := NewTask(t, job.payload, job.options)
	return &typed.Job[T]{Job: task.Job, Args: args, Task: task}
}

type encoded struct {
	payload []byte
	options *core.JobOptions
}

// encoder is the [typed.Enqueuer] that only returns what it is given.
type encoder struct{}

func (encoder) Enqueue(_ context.Context, payload []byte, options *core.JobOptions) (encoded, error) {
	return encoded{payload, options}, nil
}

func encode(t testing.TB, args typed.Args, options *core.JobOptions) encoded {
	t.Helper()
	job, err := typed.Enqueue(context.Background(), encoder{}, args, options)
	check(t, "encode the arguments", err)
	return job
}
