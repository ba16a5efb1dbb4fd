package tracing_test

import (
	"context"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/internal/example"
	"github.com/steadq-go/steadq/core/middleware"
	"github.com/steadq-go/steadq/core/tracing"
)

func Example() {
	q, remove := example.Queue()
	defer remove()
	ctx := context.Background()
	recorder := tracetest.NewSpanRecorder() // a real program has an exporter here
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))

	_, err := tracing.Producer{Queue: q, Provider: provider}.Enqueue(ctx, []byte("hello"), nil)
	example.Check(err)

	// This could be another process, on another day.
	handler := func(context.Context, *core.Task) error { return nil }
	traced := middleware.Chain(handler, tracing.Middleware(provider))
	example.Check(q.Work(ctx, traced, &core.WorkOptions{UntilEmpty: true}))

	put, attempt := recorder.Ended()[0], recorder.Ended()[1]
	fmt.Println(put.SpanKind(), "then", attempt.SpanKind())
	fmt.Println("a child of the put:", attempt.Parent().SpanID() == put.SpanContext().SpanID())
	// Output:
	// producer then consumer
	// a child of the put: true
}
