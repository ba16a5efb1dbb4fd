package typed_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/internal/example"
	"github.com/steadq-go/steadq/core/queuetest"
	"github.com/steadq-go/steadq/core/typed"
)

type Root struct{ Of float64 }

func (Root) Kind() string { return "root" }

func root(_ context.Context, job *typed.Job[Root]) (float64, error) {
	return math.Sqrt(job.Args.Of), nil
}

func ExampleHandleResult() {
	q, remove := example.Queue()
	defer remove()
	ctx := context.Background()

	var router typed.Router
	typed.HandleResult(&router, root)
	done := make(chan error)
	go func() { done <- router.Work(ctx, q, &core.WorkOptions{MaxJobs: 1}) }()

	id, err := typed.Enqueue(ctx, q, Root{Of: 6.25}, nil)
	example.Check(err)
	fmt.Println(typed.WaitResult[float64](ctx, q, id))
	example.Check(<-done)
	// Output: 2.5 <nil>
}

func TestResultsThatDoNotEncodeOrDecode(t *testing.T) {
	q := queuetest.New(t)
	var router typed.Router
	typed.HandleResult(&router, root)
	notANumber, two := enqueue(t, q, Root{-1}, nil), enqueue(t, q, Root{4}, nil)

	results := q.RunAll(router.Dispatch, quiet())
	if len(results) != 2 || !strings.Contains(results[0].Err.Error(), "the result does not encode") {
		t.Fatalf("got %+v", results)
	}
	_, err := typed.WaitResult[float64](t.Context(), q.Queue, notANumber)
	if none, ok := errors.AsType[*core.NoResultError](err); !ok || none.State != core.Dead {
		t.Errorf("got %v for a dead job", err)
	}
	_, err = typed.WaitResult[string](t.Context(), q.Queue, two)
	if err == nil || !strings.Contains(err.Error(), "does not decode as string") {
		t.Errorf("got %v for the wrong type", err)
	}
}
