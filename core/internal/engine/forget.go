package engine

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/wall"
)

// Forget notes that the ids of jobs may from now on be absent, and must come before any is taken out
// of the queue. The caller has entered.
func (e *Engine) Forget(ctx context.Context) error {
	if err := e.Disk.Healthy(); err != nil {
		return err
	}
	if err := e.Store.MergeOncePerBoot(ctx); err != nil {
		return err
	}
	return e.Records.Forget(ctx, wall.Nanos(e.Sys.Now()), e.room.Make)
}
