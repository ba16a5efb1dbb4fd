package groups

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/names"
)

// Status counts a group's members that are not acked, and the jobs that wait for it.
type Status struct {
	Name                   string
	Pending, Dead, Waiting int
	Missing                []names.JobID

	member, follower catalog.Entry  // one of each, if there is one
	awaits           []rule.Subject // the groups that its members are parked for
	notYetDue        bool           // a member has not come to its first time
}

// survey is one look at groups. It changes nothing.
type survey struct {
	*Rule
	ctx     context.Context
	locator *catalog.Locator
	durable bool // an ack counts only once it is durable
}

// StatusOf looks at every member of a group. The caller holds its lock, or a member could add another
// and finish between two looks.
func StatusOf(ctx context.Context, d *queuedir.Dir, group rule.Subject) (Status, error) {
	s := survey{New(rule.NewParking(d)), ctx, d.Catalog.NewLocator(), true}
	defer s.locator.Close()
	return s.status(group)
}

// Unfinished returns the members that still hold a group back, or are not yet known not to.
func Unfinished(d *queuedir.Dir, group rule.Subject) (ids []names.JobID, err error) {
	members, err := New(rule.NewParking(d)).members(group)
	for _, m := range members {
		ids = append(ids, m.id)
	}
	return ids, err
}

func (s survey) status(group rule.Subject) (status Status, err error) {
	members, err := s.members(group)
	for i := 0; i < len(members) && err == nil; i++ {
		err = s.count(&status, members[i])
	}
	if err != nil {
		return status, err
	}
	parked, err := s.parking.List(s.ctx, group)
	status.Waiting = len(parked)
	if len(parked) > 0 {
		status.follower, _ = s.d.Catalog.Parse(parked[0]) // one that is not valid gives no name
	}
	return status, err
}

func (s survey) count(status *Status, m member) error {
	job, err := s.glance(s.ctx, s.locator, m)
	if err == nil && job.Name.State == 0 {
		job, err = s.locator.Locate(s.ctx, m.id)
	}
	switch name := job.Name; {
	case errors.Is(err, errs.ErrNotFound):
		if s.exists(m.path) { // or it has been acked, and its receipt has gone
			status.Missing = append(status.Missing, m.id)
		}
	case errors.Is(err, catalog.ErrUnproven):
		status.Pending++
	case err != nil:
		return err
	case name.State == names.Receipt && s.durable:
		return s.locator.SyncDirOf(job)
	case name.State == names.Receipt:
	case name.State == names.Dead:
		status.Dead, status.member = status.Dead+1, job
	default:
		status.Pending, status.member = status.Pending+1, job
		if m.after != "" && name.NotBefore == m.after.ParkTime() {
			status.awaits = append(status.awaits, m.after)
		} else if catalog.PutOff(name) {
			status.notYetDue = true
		}
	}
	return nil
}

// WillWake reports whether every member, and every member of the groups that those wait for, is under
// way: none is dead, missing or delayed from its put.
func (r *Rule) WillWake(ctx context.Context, group rule.Subject, stuck map[rule.Subject]bool) (bool, error) {
	if group.Kind() != Kind {
		return false, nil
	}
	s := survey{r, ctx, r.d.Catalog.NewLocator(), false}
	defer s.locator.Close()
	awaitedBy := map[rule.Subject]rule.Subject{group: ""}
	for queue := []rule.Subject{group}; len(queue) > 0; queue = queue[1:] {
		status, err := s.status(queue[0])
		if err != nil {
			return false, err
		}
		if stuck[queue[0]] || status.Dead > 0 || len(status.Missing) > 0 || status.notYetDue {
			for link := queue[0]; link != ""; link = awaitedBy[link] { // so that a long chain is walked once
				stuck[link] = true
			}
			return false, nil
		}
		for _, next := range status.awaits {
			if _, seen := awaitedBy[next]; !seen {
				awaitedBy[next], queue = queue[0], append(queue, next)
			}
		}
	}
	return true, nil
}

// List returns the groups that are incomplete or waited for. It is only for looking, and takes no lock.
func List(ctx context.Context, d *queuedir.Dir) (all []Status, err error) {
	groups, err := rule.ListSubjects(d.Records, dir, fs.ModeDir)
	awaited, listErr := rule.ListSubjects(d.Records, rule.WaitsDir, 0)
	if err = cmp.Or(err, listErr); err != nil {
		return nil, err
	}
	groups = slices.DeleteFunc(append(groups, awaited...), func(s rule.Subject) bool { return s.Kind() != Kind })
	slices.Sort(groups)

	s := survey{New(rule.NewParking(d)), ctx, d.Catalog.NewLocator(), false}
	defer s.locator.Close()
	for _, group := range slices.Compact(groups) {
		status, err := s.status(group)
		if err == nil {
			status.Name, err = s.nameOf(group, status.member, status.follower)
		}
		if err != nil {
			return nil, err
		}
		if status.Pending+status.Dead+status.Waiting+len(status.Missing) > 0 {
			all = append(all, status)
		}
	}
	return all, nil
}

// nameOf reads a group's name from the first of its jobs that can be read, since records hold only hashes.
func (s survey) nameOf(group rule.Subject, jobs ...catalog.Entry) (string, error) {
	for _, entry := range jobs {
		if entry.Name.State == 0 {
			continue
		}
		job, err := s.d.Store.ReadHeader(entry)
		if errs.Absent(err) { // it has moved on
			if entry, err = s.locator.Locate(s.ctx, entry.Name.ID); err == nil {
				job, err = s.d.Store.ReadHeader(entry)
			}
		}
		if errs.IsAny(err, syscall.ENOENT, errs.ErrCorrupt, errs.ErrNotFound, catalog.ErrUnproven) {
			continue
		} else if err != nil {
			return "", err
		}
		o := Of(job.Extension.Metadata)
		for _, name := range []string{o.Group, o.After} {
			if Kind.Of(name) == group {
				return name, nil
			}
		}
	}
	return "", nil
}
