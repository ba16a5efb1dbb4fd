package core

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/admin"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
)

// GroupStatus says what holds a group back. A group that nobody has joined is complete.
type GroupStatus struct {
	Name    string
	Pending int     // members that are waiting or leased
	Dead    int     // members that need a requeue or a remove
	Missing []JobID // members that were moved or quarantined, and need a remove
	Waiting int     // jobs that wait for the group
}

// Complete reports whether every member is acked or removed.
func (g GroupStatus) Complete() bool { return g.Pending+g.Dead+len(g.Missing) == 0 }

// Group looks at every member of a group.
func (q *Queue) Group(ctx context.Context, name string) (GroupStatus, error) {
	return call(q, func() (GroupStatus, error) {
		status, err := admin.Group(ctx, q.engine, name)
		return groupStatus(status), err
	})
}

// Groups lists, by name, the groups that are incomplete or that jobs wait for. It is no snapshot, so
// ask [Queue.Group] before relying on one being complete. Names are read from jobs, and a group that
// has only missing members has none.
func (q *Queue) Groups(ctx context.Context) ([]GroupStatus, error) {
	return call(q, func() (listed []GroupStatus, err error) {
		all, err := groups.List(ctx, q.dir)
		for _, status := range all {
			listed = append(listed, groupStatus(status))
		}
		slices.SortFunc(listed, func(a, b GroupStatus) int { return cmp.Compare(a.Name, b.Name) })
		return listed, err
	})
}

func groupStatus(s groups.Status) GroupStatus {
	return GroupStatus{s.Name, s.Pending, s.Dead, s.Missing, s.Waiting}
}

// WaitGroup waits until no member of a group is pending. The group is then complete, or held back by
// members that only an operator can deal with.
func (q *Queue) WaitGroup(ctx context.Context, name string) (GroupStatus, error) {
	const minPause, pausesPerLook = 50 * time.Millisecond, 20
	var status GroupStatus
	err := q.runUntilClosed(ctx, func(ctx context.Context) (err error) {
		for {
			start := time.Now()
			if status, err = q.Group(ctx, name); err != nil || status.Pending == 0 {
				return err
			}
			if err := gate.Sleep(ctx, max(minPause, pausesPerLook*time.Since(start))); err != nil {
				return err
			}
		}
	})
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return status, err
}
