package queuetest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/internal/example"
	"github.com/steadq-go/steadq/core/queuetest"
)

// signUp and remind are the code under test.
func signUp(ctx context.Context, q *core.Queue, user string) error {
	_, err := q.Enqueue(ctx, []byte(user), &core.JobOptions{Delay: 72 * time.Hour})
	return err
}

func remind(_ context.Context, task *core.Task) error {
	if task.Job.Attempt == 1 {
		return errors.New("the mail server is busy")
	}
	user, err := io.ReadAll(task.Payload())
	fmt.Printf("reminded %s\n", user)
	return err
}

func Example() {
	t := &example.T{} // your test's *testing.T
	defer t.End()

	q := queuetest.New(t)
	example.Check(signUp(context.Background(), q.Queue, "ann"))
	fmt.Println(len(q.Enqueued([]byte("ann"))), "for ann,", len(q.Enqueued([]byte("bob"))), "for bob")

	for _, result := range q.RunAll(remind, nil) { // waits for neither the three days nor the backoff
		fmt.Println(result.Outcome)
	}
	// Output:
	// 1 for ann, 0 for bob
	// reminded ann
	// retried
	// acked
}

func ExampleNewTask() {
	t := &example.T{} // your test's *testing.T
	defer t.End()

	task := queuetest.NewTask(t, []byte("ann"), nil)
	fmt.Println(remind(context.Background(), task))
	task.Job.Attempt = 2
	fmt.Println(remind(context.Background(), task))
	// Output:
	// the mail server is busy
	// reminded ann
	// <nil>
}
