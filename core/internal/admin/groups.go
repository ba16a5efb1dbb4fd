package admin

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/intent"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
)

// Group looks at every member of a group, while no put can add one.
func Group(ctx context.Context, e *engine.Engine, name string) (status groups.Status, err error) {
	group, err := groups.SubjectOf(name)
	if err == nil {
		var txn *intent.Txn
		if txn, err = e.Intents.Begin(ctx, group); err == nil {
			defer txn.Close()
			status, err = groups.StatusOf(ctx, e.Dir, group)
		}
	}
	status.Name = name
	return status, err
}
