package coord

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// missingRecheck is how often a member that is not in the queue is looked for again.
const missingRecheck = 10 * time.Second

// member is an empty file that holds its group back until its job is seen to be acked, or is removed.
// That a job is absent never counts, so no accident can release a follower.
type member struct {
	id    names.JobID
	after hash // the group that it waits for, if any
	path  names.Path
}

func groupDir(group hash) string { return groupsDir + "/" + string(group) }

func memberPath(id names.JobID, t Ties) names.Path {
	path := names.Path{Dir: groupDir(hashOf(groupKind, t.Group)), File: id.String()}
	if t.After != "" {
		path.File += "." + string(hashOf(groupKind, t.After))
	}
	return path
}

func (c *Coordinator) members(group hash) ([]member, error) {
	files, err := c.list(groupDir(group), 0)
	var members []member
	for _, file := range files {
		text, after, waits := strings.Cut(file, ".")
		id, err := names.ParseJobID(text)
		if _, valid := parseHash(after); err == nil && valid == waits {
			members = append(members, member{id, hash(after), names.Path{Dir: groupDir(group), File: file}})
		}
	}
	return members, err
}

// locate returns the zero entry for a member that is not in the queue, and says if that is certain.
func (x *session) locate(m member) (entry catalog.Entry, missing bool, err error) {
	entry, err = x.locator.Locate(x.ctx, m.id)
	if missing = errors.Is(err, errs.ErrNotFound); missing || errors.Is(err, catalog.ErrUnproven) {
		return catalog.Entry{}, missing, nil
	}
	return entry, false, err
}

// witness is a name whose existence shows that a group is not complete, at the price of one stat.
type witness struct {
	path  names.Path
	until time.Duration // on the boot clock, or 0
}

func (c *Coordinator) stillBlocked(group hash) bool {
	c.mu.Lock()
	w, known := c.witnesses[group]
	c.mu.Unlock()
	if !known || w.until != 0 && c.Sys.Boottime() >= w.until {
		return false
	}
	exists, _ := c.Disk.Exists(w.path)
	return exists
}

// complete drops the members that are acked, newest first, up to the first that is not. That one is
// the likeliest to finish last, so it makes the best witness.
func (x *session) complete(group hash) (bool, error) {
	members, err := x.members(group)
	if err != nil {
		return false, err
	}
	for _, m := range slices.Backward(members) {
		entry, missing, err := x.locate(m)
		if err != nil {
			return false, err
		}
		if entry.Name.State == names.Receipt {
			if err := x.dropAcked(m.path, entry.Path); err != nil {
				return false, err
			}
			continue
		}
		w := witness{path: names.Path{Dir: entry.Path.Dir, File: strings.Clone(entry.Path.File)}}
		if missing {
			w = witness{names.Path{Dir: m.path.Dir, File: strings.Clone(m.path.File)}, x.Sys.Boottime() + missingRecheck}
		}
		if missing || entry.Name.State != 0 {
			x.mu.Lock()
			x.witnesses[group] = w
			x.mu.Unlock()
		}
		return false, nil
	}
	return true, nil
}

func (x *session) dropAcked(member, receipt names.Path) error {
	if err := x.syncAck(receipt); err != nil {
		return err
	}
	return errs.IgnoreAbsent(x.Disk.Unlink(member))
}

// eraseMembers removes member files durably. One that came back after its job had gone would hold its
// group back for good, so a failed barrier is not left for a later one to repeat.
func (c *Coordinator) eraseMembers(members []names.Path) error {
	var dirs []string
	for _, member := range members {
		err := c.Disk.Unlink(member)
		if errors.Is(err, syscall.EISDIR) { // left by a crash in the StabilizeAbsence below
			err = c.Disk.StabilizeAbsence(member)
		}
		if errs.IgnoreAbsent(err) != nil {
			return err
		}
		dirs = append(dirs, member.Dir)
	}
	err := c.syncDirs(dirs)
	if err != nil {
		for _, member := range members {
			_ = c.Disk.StabilizeAbsence(member)
		}
	}
	return err
}

// freeFollowers releases the jobs that wait for a group, if it is complete, and returns their names.
func (x *session) freeFollowers(group hash) (freed []names.Path, err error) {
	if complete, err := x.complete(group); !complete {
		return nil, err
	}
	parked, err := x.parkedFor(x.ctx, group)
	if err != nil {
		return nil, err
	}
	floor, err := x.Wall.Floor(x.ctx)
	if err != nil {
		return nil, err
	}
	err = x.inBulk(len(parked), func(i int) (*store.Change, error) {
		o, err := x.openParked(parked[i], group)
		if o == nil {
			return nil, err
		}
		op, to := ticket.Promote, ticket.Next(o.Name, names.Ready)
		if o.Extension.NotBefore > floor { // it has a delay of its own too
			op, to.State, to.NotBefore = ticket.Defer, names.Delayed, o.Extension.NotBefore
		}
		change, err := x.Store.Begin(x.ctx, o.Path, o.Transition(op, to))
		return change, errs.IgnoreAbsent(err)
	}, func(c *store.Change) { freed = append(freed, c.Path) })
	if x.lookAfresh(); err != nil {
		return freed, err
	}
	return freed, x.dropMarker(x.ctx, group)
}

// Leave takes a job that is not in the queue out of its group, and reports whether it was in one.
func (c *Coordinator) Leave(ctx context.Context, id names.JobID) (left bool, err error) {
	err = c.locked(ctx, func(x *session) error {
		groups, err := x.hashes(groupsDir, fs.ModeDir)
		if err != nil {
			return err
		}
		for _, group := range groups {
			members, err := x.members(group)
			if err != nil {
				return err
			}
			if i := slices.IndexFunc(members, func(m member) bool { return m.id == id }); i >= 0 {
				if entry, _, err := x.locate(members[i]); err != nil || entry.Name.State != 0 {
					return err
				}
				left = true
				return x.eraseMembers([]names.Path{members[i].path})
			}
		}
		return nil
	})
	return left, err
}
