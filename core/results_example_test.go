package core_test

import (
	"bytes"
	"context"
	"io"
	"log"
	"os"

	"github.com/steadq-go/steadq/core"
)

func ExampleQueue_WaitResult() {
	q, remove := scratchQueue()
	defer remove()
	ctx := context.Background()

	id, err := q.Enqueue(ctx, []byte("hello\n"), &core.JobOptions{Result: true})
	if err != nil {
		log.Fatal(err)
	}

	// The worker is usually another process.
	shout := func(_ context.Context, task *core.Task) error {
		text, err := io.ReadAll(task.Payload())
		if err != nil {
			return err
		}
		return task.SetResult(bytes.ToUpper(text))
	}
	worked := make(chan error)
	go func() { worked <- q.Work(ctx, shout, &core.WorkOptions{MaxJobs: 1}) }()

	result, err := q.WaitResult(ctx, id)
	if err != nil {
		log.Fatal(err)
	}
	defer result.Close()
	if _, err := io.Copy(os.Stdout, result); err != nil {
		log.Fatal(err)
	}
	if err := <-worked; err != nil {
		log.Fatal(err)
	}
	// Output: HELLO
}
