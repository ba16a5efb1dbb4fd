package typed

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/steadq-go/steadq/core"
)

// HandleResult is [Handle] for a handler that also returns a result, which is kept as JSON when the job is
// acked. A result that does not encode buries the job, so that its work is not done again in vain.
func HandleResult[T Args, R any](r *Router, handler func(ctx context.Context, job *Job[T]) (R, error)) {
	if handler == nil {
		Handle[T](r, nil)
		return
	}
	Handle(r, func(ctx context.Context, job *Job[T]) error {
		result, err := handler(ctx, job)
		if err != nil {
			return err
		}
		encoded, err := json.Marshal(result)
		if err != nil {
			return core.Permanent(fmt.Errorf("the result does not encode: %w", err))
		}
		return job.Task.SetResult(encoded)
	})
}

// WaitResult waits until a job is finished, as [core.Queue.WaitResult] does, and decodes its result.
// If the job is dead, or was acked without a result, the error is a [*core.NoResultError].
func WaitResult[R any](ctx context.Context, q *core.Queue, id core.JobID) (R, error) {
	var zero, result R
	reader, err := q.WaitResult(ctx, id)
	if err != nil {
		return zero, err
	}
	defer reader.Close()
	encoded, err := io.ReadAll(reader)
	if err != nil {
		return zero, fmt.Errorf("read the result of job %s: %w", id, err)
	}
	if err := json.Unmarshal(encoded, &result); err != nil {
		return zero, fmt.Errorf("the result of job %s does not decode as %T: %w", id, zero, err)
	}
	return result, nil
}
