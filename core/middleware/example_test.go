package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/internal/example"
	"github.com/steadq-go/steadq/core/middleware"
)

type tenantKey struct{}

// withTenant buries a job that names no tenant, and otherwise puts the tenant in the context.
func withTenant(next core.Handler) core.Handler {
	return func(ctx context.Context, task *core.Task) error {
		tenant, ok := task.Job.Metadata["tenant"].Text()
		if !ok {
			return core.Permanent(errors.New("no tenant"))
		}
		return next(context.WithValue(ctx, tenantKey{}, tenant), task)
	}
}

// brief leaves out what differs from run to run.
func brief(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == "time" || attr.Key == "job" || attr.Key == "elapsed" {
		return slog.Attr{}
	}
	return attr
}

func Example() {
	q, remove := example.Queue()
	defer remove()
	ctx := context.Background()
	for _, metadata := range []core.Metadata{{"tenant": core.Text("acme")}, nil} {
		_, err := q.Enqueue(ctx, nil, &core.JobOptions{Metadata: metadata})
		example.Check(err)
	}

	greet := func(ctx context.Context, _ *core.Task) error {
		fmt.Println("hello,", ctx.Value(tenantKey{}))
		return nil
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: brief}))
	handler := middleware.Chain(greet, middleware.Log(logger), withTenant)
	example.Check(q.Work(ctx, handler, &core.WorkOptions{
		UntilEmpty: true,
		OnResult:   func(result core.TaskResult) { fmt.Println(result.Outcome) },
	}))
	// Output:
	// hello, acme
	// level=INFO msg="handler succeeded" attempt=1
	// acked
	// level=WARN msg="handler failed" attempt=1 error="no tenant"
	// dead
}
