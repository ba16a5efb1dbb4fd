// Package middleware puts code around every attempt of a handler, as net/http programs do around every request.
//
//	handler = middleware.Chain(handler, tracing.Middleware(nil), middleware.Log(nil))
//
// Timeouts, retries and recovery from panics need none, since [core.Work] does them.
package middleware

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/internal/worker"
)

// Middleware returns a handler that calls next. It may change the context, leave next uncalled, or change
// the error, which settles the job. To keep the meaning of one such as [core.Permanent], wrap it with %w.
type Middleware func(next core.Handler) core.Handler

// Chain wraps a handler in middleware, of which the first is the outermost.
func Chain(handler core.Handler, middleware ...Middleware) core.Handler {
	for _, wrap := range slices.Backward(middleware) {
		handler = wrap(handler)
	}
	return handler
}

// Log writes a record each time the handler returns: at level Warn if it failed, and otherwise Info. That is
// before the job is settled; [core.WorkOptions].OnResult says what became of it. A nil logger is [slog.Default].
func Log(logger *slog.Logger) Middleware { return logging{logger}.wrap }

type logging struct{ logger *slog.Logger }

func (l logging) wrap(next core.Handler) core.Handler {
	return func(ctx context.Context, task *core.Task) error {
		begun := time.Now()
		err := next(ctx, task)
		logger := cmp.Or(l.logger, slog.Default())
		about := []any{"job", task.Job.ID, "attempt", task.Job.Attempt, "elapsed", time.Since(begun)}
		if verdict, ok := errors.AsType[*worker.Verdict](err); ok && verdict.Snooze != nil {
			logger.InfoContext(ctx, "handler snoozed", append(about, "delay", *verdict.Snooze)...)
		} else if err != nil {
			logger.WarnContext(ctx, "handler failed", append(about, "error", err)...)
		} else {
			logger.InfoContext(ctx, "handler succeeded", about...)
		}
		return err
	}
}
