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

	member, follower catalog.Entry   // one of each, if there is one
	stalled          []catalog.Entry // the members that are dead or delayed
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
		status.stalled = append(status.stalled, job)
	default:
		status.Pending, status.member = status.Pending+1, job
		if name.State == names.Delayed {
			status.stalled = append(status.stalled, job)
		}
	}
	return nil
}

// Awaited implements [rule.Rule].
func (r *Rule) Awaited(ctx context.Context, group rule.Subject) ([]catalog.Entry, error) {
	if group.Kind() != Kind {
		return nil, nil
	}
	s := survey{r, ctx, r.d.Catalog.NewLocator(), false}
	defer s.locator.Close()
	status, err := s.status(group)
	if len(status.Missing) > 0 {
		return []catalog.Entry{{}}, err
	}
	return status.stalled, err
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
