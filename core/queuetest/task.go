package queuetest

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/steadq-go/steadq/core"
)

// NewTask returns a task to call a handler with directly. It is the first attempt at a job with this payload
// and these options, which may be nil, on a queue of its own, and is valid until the test ends. Set fields of
// its Job to stand for a later attempt.
//
// The handler's error settles nothing. To see a job retried or buried, or to read its result, use [Queue.RunAll].
func NewTask(t testing.TB, payload []byte, options *core.JobOptions) *core.Task {
	t.Helper()
	q := New(t)
	_, err := q.Enqueue(context.Background(), payload, options)
	check(t, "put the task's job", err)
	if due, delayed := q.firstDueAfter(q.Now()); delayed {
		q.clock.skipTo(due)
	}

	// Only a worker makes tasks, so one lends this task out and waits.
	tasks, ended := make(chan *core.Task), make(chan error, 1)
	ctx, stop := context.WithCancel(context.Background())
	lend := func(_ context.Context, task *core.Task) error {
		tasks <- task
		<-ctx.Done() // not the attempt's own context, which the job's timeout would end
		return ctx.Err()
	}
	once := &core.WorkOptions{MaxJobs: 1, NoWait: true, Logger: slog.New(slog.DiscardHandler)}
	go func() { ended <- q.Work(ctx, lend, once) }()
	select {
	case task := <-tasks:
		t.Cleanup(func() {
			stop()
			<-ended
		})
		return task
	case err := <-ended:
		stop()
		check(t, "take the task's job", errors.Join(core.ErrEmpty, err))
		return nil
	}
}
