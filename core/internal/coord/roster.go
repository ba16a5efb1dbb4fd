package coord

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Status counts a group's members that are not acked, and the jobs that wait for it.
type Status struct {
	Name                   string
	Pending, Dead, Waiting int
	Missing                []names.JobID

	member, follower names.Path // one of each, if there is one
}

// Status holds the lock, or a member could add another and finish between two of its looks.
func (c *Coordinator) Status(ctx context.Context, name string) (status Status, err error) {
	if name == "" || len(name) > maxName {
		return status, errs.New(errs.ErrInvalid, "a group's name has 1 to %d bytes, not %d", maxName, len(name))
	}
	err = c.locked(ctx, func(x *session) (err error) {
		status, err = x.status(hashOf(groupKind, name), x.syncAck)
		return err
	})
	status.Name = name
	return status, err
}

func (x *session) status(group hash, acked func(receipt names.Path) error) (status Status, err error) {
	members, err := x.members(group)
	if err != nil {
		return status, err
	}
	for _, m := range members {
		entry, missing, err := x.locate(m)
		switch {
		case err != nil:
		case missing:
			status.Missing = append(status.Missing, m.id)
		case entry.Name.State == names.Dead:
			status.Dead, status.member = status.Dead+1, entry.Path
		case entry.Name.State == names.Receipt:
			err = acked(entry.Path)
		default:
			status.Pending, status.member = status.Pending+1, entry.Path
		}
		if err != nil {
			return status, err
		}
	}
	parked, err := x.parkedFor(x.ctx, group)
	if status.Waiting = len(parked); len(parked) > 0 {
		status.follower = parked[0]
	}
	return status, err
}

// Groups returns the groups that are incomplete or waited for. It is only for looking, so it takes no
// lock, which would hold up every put with a key or a group.
func (c *Coordinator) Groups(ctx context.Context) (all []Status, err error) {
	groups, err := c.hashes(groupsDir, fs.ModeDir)
	if err != nil {
		return nil, err
	}
	conditions, err := c.hashes(waitsDir, 0)
	if err != nil {
		return nil, err
	}
	groups = slices.DeleteFunc(append(groups, conditions...), func(h hash) bool { return h.kind() != groupKind })
	slices.Sort(groups)

	x := &session{Coordinator: c, ctx: ctx, locator: c.Catalog.NewLocator()}
	defer x.locator.Close()
	for _, group := range slices.Compact(groups) {
		status, err := x.status(group, func(names.Path) error { return nil })
		if err == nil {
			status.Name, err = x.nameOf(group, status.member, status.follower)
		}
		if err != nil {
			return nil, err
		} else if status.Pending+status.Dead+status.Waiting+len(status.Missing) > 0 {
			all = append(all, status)
		}
	}
	return all, nil
}

// nameOf reads a group's name from the first of its jobs that can be read, since files hold only hashes.
func (x *session) nameOf(group hash, jobs ...names.Path) (string, error) {
	for _, path := range jobs {
		name, isJob := names.ParseFile(path.File)
		if !isJob {
			continue
		}
		entry, _, err := x.locate(member{id: name.ID}) // it may have moved on
		var o *store.Object
		if err == nil && entry.Name.State != 0 {
			o, err = x.Store.Open(entry)
		}
		if o == nil {
			if err != nil && !errs.Absent(err) && !errors.Is(err, errs.ErrCorrupt) {
				return "", err
			}
			continue
		}
		o.Close()
		ties := TiesOf(o.Extension.Metadata)
		for _, text := range []string{ties.Group, ties.After} {
			if hashOf(groupKind, text) == group {
				return text, nil
			}
		}
	}
	return "", nil
}
