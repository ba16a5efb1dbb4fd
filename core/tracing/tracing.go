// Package tracing carries an OpenTelemetry trace from the put of a job to each attempt at it.
//
// A [Producer], or [Inject], stores the W3C trace context in the job. [Middleware] reads it back, and so does
// `steadq work`, which gives its command TRACEPARENT. Only programs that import this package link OpenTelemetry.
package tracing

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/internal/worker"
	"github.com/steadq-go/steadq/core/middleware"
)

const (
	scope = "github.com/steadq-go/steadq/core/tracing"

	jobID   = attribute.Key("messaging.message.id")
	attempt = attribute.Key("messaging.steadq.attempt")
)

var errPanicked = errors.New("the handler panicked")

// Producer puts jobs, each within a span named "send" and the queue's directory.
type Producer struct {
	Queue *core.Queue
	// Provider makes the spans. Default: the global one.
	Provider trace.TracerProvider
}

// Enqueue is [core.Queue.Enqueue], and makes the job's attempts children of its span.
func (p Producer) Enqueue(ctx context.Context, payload []byte, options *core.JobOptions) (core.JobID, error) {
	ctx, span := spans{p.Provider}.start(ctx, "send", trace.SpanKindProducer, p.Queue)
	id, err := p.Queue.Enqueue(ctx, payload, Inject(ctx, options))
	if id != (core.JobID{}) {
		span.SetAttributes(jobID.String(id.String()))
	}
	end(span, err)
	return id, err
}

// Middleware runs each attempt within a span named "process" and the queue's directory. The span is a child
// of the put's, if that was traced, and has the handler's error, unless that is a [core.Snooze].
// A nil provider is the global one.
func Middleware(provider trace.TracerProvider) middleware.Middleware { return spans{provider}.wrap }

type spans struct{ provider trace.TracerProvider }

func (s spans) wrap(next core.Handler) core.Handler {
	return func(ctx context.Context, task *core.Task) error {
		job := &task.Job
		ctx, span := s.start(extract(ctx, job), "process", trace.SpanKindConsumer, task.Queue)
		span.SetAttributes(jobID.String(job.ID.String()), attempt.Int64(int64(job.Attempt)))
		err := errPanicked // unless next returns; the panic itself is left to the worker
		defer func() { end(span, err) }()
		err = next(ctx, task)
		return err
	}
}

// start follows OpenTelemetry's conventions for messaging spans.
func (s spans) start(
	ctx context.Context, operation string, kind trace.SpanKind, q *core.Queue,
) (context.Context, trace.Span) {
	provider := s.provider
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	return provider.Tracer(scope).Start(ctx, operation+" "+q.Dir(), trace.WithSpanKind(kind), trace.WithAttributes(
		attribute.String("messaging.system", "steadq"),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operation),
		attribute.String("messaging.destination.name", q.Dir()),
	))
}

func end(span trace.Span, err error) {
	if verdict, ok := errors.AsType[*worker.Verdict](err); ok && verdict.Snooze != nil {
		span.AddEvent("snoozed")
	} else if err != nil {
		span.RecordError(err)
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}
