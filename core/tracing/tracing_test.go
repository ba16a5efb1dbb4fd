package tracing_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/middleware"
	"github.com/steadq-go/steadq/core/queuetest"
	"github.com/steadq-go/steadq/core/tracing"
)

// The command's transcript trace.txtar has this one too, so that the two agree on the format.
const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func newProvider() (*sdktrace.TracerProvider, *tracetest.SpanRecorder) {
	recorder := tracetest.NewSpanRecorder()
	return sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)), recorder
}

func TestEveryAttemptIsAChildOfThePut(t *testing.T) {
	q := queuetest.New(t)
	provider, recorder := newProvider()
	id, err := tracing.Producer{Queue: q.Queue, Provider: provider}.Enqueue(t.Context(), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	results := q.RunAll(tracing.Middleware(provider)(func(ctx context.Context, task *core.Task) error {
		trace.SpanFromContext(ctx).AddEvent("in the handler")
		switch task.Job.Attempt {
		case 1:
			return errors.New("not yet")
		case 2:
			panic("oh no")
		}
		return nil
	}), &core.WorkOptions{Logger: slog.New(slog.DiscardHandler)})

	spans := recorder.Ended()
	if len(spans) != 4 || !strings.Contains(results[1].Err.Error(), "oh no") {
		t.Fatalf("%d spans, and the results %v", len(spans), results)
	}
	for i, want := range []string{"not yet", "the handler panicked", ""} {
		span := spans[i+1]
		if !span.Parent().Equal(spans[0].SpanContext().WithRemote(true)) || span.Events()[0].Name != "in the handler" {
			t.Errorf("attempt %d has the parent %v and the events %v", i+1, span.Parent(), span.Events())
		}
		if status := span.Status(); status.Description != want || (status.Code == codes.Error) != (want != "") {
			t.Errorf("attempt %d has the status %v, want %q", i+1, status, want)
		}
		if !slices.Contains(span.Attributes(), attribute.String("messaging.message.id", id.String())) {
			t.Errorf("attempt %d has the attributes %v", i+1, span.Attributes())
		}
	}
}

func TestASnoozeIsNoFailure(t *testing.T) {
	q := queuetest.New(t)
	if _, err := q.Enqueue(t.Context(), nil, nil); err != nil {
		t.Fatal(err)
	}
	provider, recorder := newProvider()
	var log strings.Builder
	snooze := func(context.Context, *core.Task) error { return core.Snooze(time.Hour, nil) }
	logging := middleware.Log(slog.New(slog.NewTextHandler(&log, nil)))
	q.RunAll(middleware.Chain(snooze, tracing.Middleware(provider), logging), &core.WorkOptions{MaxJobs: 2})
	if span := recorder.Ended()[1]; span.Status().Code != codes.Unset || span.Events()[0].Name != "snoozed" {
		t.Errorf("the status is %v, and the events are %v", span.Status(), span.Events())
	}
	if strings.Count(log.String(), `level=INFO msg="handler snoozed"`) != 2 {
		t.Errorf("the log is:\n%s", &log)
	}
}

func TestAPutThatFailsSaysSoInItsSpan(t *testing.T) {
	provider, recorder := newProvider()
	producer := tracing.Producer{Queue: queuetest.New(t).Queue, Provider: provider}
	_, err := producer.Enqueue(t.Context(), nil, &core.JobOptions{Timeout: -1})
	if status := recorder.Ended()[0].Status(); !errors.Is(err, core.ErrInvalid) || status.Code != codes.Error {
		t.Errorf("got %v, and the status %v", err, status)
	}
}

// passOn returns what Inject stores under an untraced attempt at a job that has the given trace context.
func passOn(t *testing.T, traceContext string) (stored string) {
	handler := tracing.Middleware(nil)(func(ctx context.Context, _ *core.Task) error {
		stored = string(tracing.Inject(ctx, nil).TraceContext)
		return nil
	})
	task := queuetest.NewTask(t, nil, nil)
	task.Job.TraceContext = []byte(traceContext)
	if err := handler(t.Context(), task); err != nil {
		t.Fatal(err)
	}
	return stored
}

func TestTheStoredFormat(t *testing.T) {
	var long []string
	for i := range 10 {
		long = append(long, fmt.Sprintf("vendor%d=%s", i, strings.Repeat("x", 200)))
	}
	for given, want := range map[string]string{
		"":                                      "",
		"\x00\xff of another program":           "",
		parent:                                  parent,
		parent + "\na=1,b=2":                    parent + "\na=1,b=2",
		parent + "\n" + strings.Join(long, ","): parent,
	} {
		if got := passOn(t, given); got != want {
			t.Errorf("%.80q gives %q, want %q", given, got, want)
		}
	}
}

func TestInjectLeavesTheCallersOptionsAlone(t *testing.T) {
	provider, _ := newProvider()
	ctx, span := provider.Tracer("test").Start(t.Context(), "request")
	defer span.End()
	options := &core.JobOptions{Priority: 3}
	if got := tracing.Inject(ctx, options); got.Priority != 3 || got.TraceContext == nil || options.TraceContext != nil {
		t.Errorf("got %+v from %+v", got, options)
	}
}
