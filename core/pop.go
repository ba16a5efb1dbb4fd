package core

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
)

// Pop waits for a job and delivers it at most once: it is acked before its payload is handed over, so a
// crash afterwards loses it. Close the reader.
func (q *Queue) Pop(ctx context.Context) (Job, PayloadReader, error) {
	return q.pop(ctx, engine.WaitForJob)
}

// TryPop is [Queue.Pop], but fails with [ErrEmpty] rather than wait.
func (q *Queue) TryPop(ctx context.Context) (Job, PayloadReader, error) {
	return q.pop(ctx, engine.NoWait)
}

func (q *Queue) pop(ctx context.Context, wait engine.Wait) (Job, PayloadReader, error) {
	o, receipt, err := q.engine.Pop(ctx, wait)
	if err != nil {
		return Job{}, nil, publicError(err)
	}
	job := q.withName(q.describe(o), receipt)
	job.LeaseExpires = time.Time{}
	return job, q.newPayloadReader(o), nil
}
