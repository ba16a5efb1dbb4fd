package queuetest_test

import (
	"context"
	"fmt"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/internal/example"
	"github.com/steadq-go/steadq/core/queuetest"
	"github.com/steadq-go/steadq/core/typed"
)

type Welcome struct{ User string }

func (Welcome) Kind() string { return "welcome" }

type Survey struct{ User string }

func (Survey) Kind() string { return "survey" }

// welcome is the handler under test.
func welcome(ctx context.Context, job *typed.Job[Welcome]) error {
	_, err := typed.Enqueue(ctx, job.Task.Queue, Survey{job.Args.User}, &core.JobOptions{Delay: 24 * time.Hour})
	return err
}

func ExampleNewJob() {
	t := &example.T{} // your test's *testing.T
	defer t.End()

	job := queuetest.NewJob(t, Welcome{User: "ann"}, nil)
	fmt.Println(job.Metadata["kind"], job.Attempt, welcome(context.Background(), job))
	// Output: welcome 1 <nil>
}

func ExampleQueue_EnqueuedArgs() {
	t := &example.T{} // your test's *testing.T
	defer t.End()

	var router typed.Router
	typed.Handle(&router, welcome)
	q := queuetest.New(t)
	_, err := typed.Enqueue(context.Background(), q, Welcome{User: "ann"}, nil)
	example.Check(err)

	q.RunAll(router.Dispatch, &core.WorkOptions{MaxJobs: 1})
	for _, job := range q.EnqueuedArgs(Survey{User: "ann"}) {
		fmt.Println(job.Metadata["kind"], job.State)
	}
	// Output: survey delayed
}
