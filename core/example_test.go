package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/steadq-go/steadq/core"
)

// scratchQueue makes a queue in the temporary folder, which may be on any filesystem.
func scratchQueue() (q *core.Queue, remove func()) {
	dir, err := os.MkdirTemp("", "steadq")
	if err != nil {
		log.Fatal(err)
	}
	if q, err = core.Init(dir, &core.InitOptions{AllowUnsupportedFS: true}); err != nil {
		log.Fatal(err)
	}
	return q, func() {
		q.Close()
		os.RemoveAll(dir)
	}
}

func Example() {
	q, remove := scratchQueue()
	defer remove()
	ctx := context.Background()

	if _, err := q.Enqueue(ctx, []byte("routine"), nil); err != nil {
		log.Fatal(err)
	}
	if _, err := q.Enqueue(ctx, []byte("urgent"), &core.JobOptions{Priority: -10}); err != nil {
		log.Fatal(err)
	}
	for {
		lease, err := q.TryLease(ctx, 30*time.Second)
		if errors.Is(err, core.ErrEmpty) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		payload, err := io.ReadAll(lease.Payload())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s, attempt %d\n", payload, lease.Job().Attempt)
		if err := lease.Ack(); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// urgent, attempt 1
	// routine, attempt 1
}

func ExampleBatch() {
	q, remove := scratchQueue()
	defer remove()

	batch := q.Batch()
	for i := range 100 {
		if _, err := batch.Enqueue(context.Background(), fmt.Append(nil, i), nil); err != nil {
			log.Fatal(err)
		}
	}
	results, err := batch.Commit() // only now is any of them promised
	fmt.Println(len(results), results[0].State, err)
	// Output: 100 ready <nil>
}
