package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"

	"github.com/steadq-go/steadq/core"
)

const (
	parentHeader, stateHeader = "traceparent", "tracestate"
	maxTraceContext           = 1024 // as core.JobOptions says
)

// Inject returns a copy of options, which may be nil, that makes a job's attempts children of the span in ctx.
// It starts no span of its own, so it suits the jobs of a [core.Batch]. With no span in ctx it adds nothing.
func Inject(ctx context.Context, options *core.JobOptions) *core.JobOptions {
	var traced core.JobOptions
	if options != nil {
		traced = *options
	}
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	parent, state := headers[parentHeader], headers[stateHeader]
	if parent == "" {
		return &traced
	}
	text := parent + "\n" + state
	if state == "" || len(text) > maxTraceContext { // a vendor's long state must not fail the put
		text = parent
	}
	traced.TraceContext = []byte(text)
	return &traced
}

// extract leaves ctx as it is if the job has no trace context, or one in another format.
func extract(ctx context.Context, job *core.Job) context.Context {
	parent, state, _ := strings.Cut(string(job.TraceContext), "\n")
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{parentHeader: parent, stateHeader: state})
}
