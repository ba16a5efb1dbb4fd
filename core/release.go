package core

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/admin"
)

// Release breaks a job's lease, whoever holds it, and makes the job ready at no cost in attempts. If a
// live worker is running the job, it waits until that worker has stopped it. A worker that has been
// told may release the job even though Release then fails.
func (q *Queue) Release(ctx context.Context, id JobID) error {
	return q.runUntilClosed(ctx, func(ctx context.Context) error { return admin.Release(ctx, q.engine, id) })
}
