package admin

import (
	"bytes"
	"context"
	"slices"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/intent"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/names"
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

// Members returns the ids of a group's members, sorted.
func Members(e *engine.Engine, name string) ([]names.JobID, error) {
	group, err := groups.SubjectOf(name)
	if err != nil {
		return nil, err
	}
	unfinished, err := groups.Unfinished(e.Dir, group)
	if err != nil {
		return nil, err
	}
	acked, err := attachments.NotedMembers(e.Dir, name) // second, since a member is noted before it is acked
	if err != nil {
		return nil, err
	}
	members := append(acked, unfinished...)
	slices.SortFunc(members, func(a, b names.JobID) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(members), nil
}
