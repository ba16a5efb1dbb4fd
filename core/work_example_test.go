package core_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strconv"

	"github.com/steadq-go/steadq/core"
)

func ExampleQueue_Work() {
	q, remove := scratchQueue()
	defer remove()
	ctx := context.Background()
	for _, payload := range []string{"3", "three", "4"} {
		if _, err := q.Enqueue(ctx, []byte(payload), nil); err != nil {
			log.Fatal(err)
		}
	}

	square := func(_ context.Context, task *core.Task) error {
		payload, err := io.ReadAll(task.Payload())
		if err != nil {
			return err // retried after a backoff
		}
		n, err := strconv.Atoi(string(payload))
		if err != nil {
			return core.Permanent(err) // buried at once
		}
		fmt.Println(n * n)
		return nil // acked
	}
	err := q.Work(ctx, square, &core.WorkOptions{
		UntilEmpty: true,
		OnResult:   func(result core.TaskResult) { fmt.Println(result.Outcome, result.Err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 9
	// acked <nil>
	// dead strconv.Atoi: parsing "three": invalid syntax
	// 16
	// acked <nil>
}
