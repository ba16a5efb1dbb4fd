package typed_test

import (
	"context"
	"fmt"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/internal/example"
	"github.com/steadq-go/steadq/core/typed"
)

type Greet struct {
	Name string `json:"name"`
}

func (Greet) Kind() string { return "greet" }

func Example() {
	q, remove := example.Queue()
	defer remove()
	ctx := context.Background()

	_, err := typed.Enqueue(ctx, q, Greet{Name: "Ann"}, nil)
	example.Check(err)

	var router typed.Router
	typed.Handle(&router, func(_ context.Context, job *typed.Job[Greet]) error {
		fmt.Printf("Hello, %s (attempt %d)\n", job.Args.Name, job.Attempt)
		return nil
	})
	example.Check(router.Work(ctx, q, &core.WorkOptions{UntilEmpty: true}))
	// Output: Hello, Ann (attempt 1)
}

func ExampleEnqueue_batch() {
	q, remove := example.Queue()
	defer remove()

	batch := q.Atomic()
	defer batch.Discard()
	for _, name := range []string{"Ann", "Bob"} {
		_, err := typed.Enqueue(context.Background(), batch, Greet{Name: name}, nil)
		example.Check(err)
	}
	results, err := batch.Commit()
	fmt.Println(len(results), err)
	// Output: 2 <nil>
}
