// Package groups lets jobs wait for others. A member of a group has an empty file, which goes when its
// job is acked or removed; a group with no such file is complete. A follower is parked until then.
//
// That a job is absent never counts as done, so no accident can free a follower.
package groups

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

const (
	dir = records.Dir + "/groups"
	// markField holds the path of the member file of a job that is being taken out.
	markField = "member"
)

// Rule is the groups of one queue.
type Rule struct {
	rule.Base
	parking *rule.Parking
	d       *queuedir.Dir

	mu        sync.Mutex
	witnesses map[rule.Subject]witness
}

// New touches nothing on disk.
func New(parking *rule.Parking) *Rule {
	return &Rule{parking: parking, d: parking.Dir, witnesses: map[rule.Subject]witness{}}
}

type member struct {
	id    names.JobID
	after rule.Subject // the group that it waits for, if any
	path  names.Path
}

func dirOf(group rule.Subject) string { return dir + "/" + string(group) }

func memberFile(job rule.Job) (path names.Path, isMember bool) {
	o := Of(job.Extension.Metadata)
	if o.Group == "" {
		return path, false
	}
	path = names.Path{Dir: dirOf(Kind.Of(o.Group)), File: job.Header.ID.String()}
	if o.After != "" {
		path.File += "." + string(Kind.Of(o.After))
	}
	return path, true
}

func parseMember(group rule.Subject, file string) (member, bool) {
	text, rest, waits := strings.Cut(file, ".")
	id, err := names.ParseJobID(text)
	after, valid := rule.ParseSubject(rest)
	return member{id, after, names.Path{Dir: dirOf(group), File: file}}, err == nil && valid == waits
}

// members returns a group's members, oldest first.
func (r *Rule) members(group rule.Subject) (members []member, err error) {
	files, err := r.d.Records.Names(dirOf(group), 0)
	for _, file := range files {
		if m, ok := parseMember(group, file); ok {
			members = append(members, m)
		}
	}
	return members, err
}

// Subjects implements [rule.Rule].
func (r *Rule) Subjects(job rule.Job) []rule.Subject {
	subjects := r.Conditions(job)
	if group := Of(job.Extension.Metadata).Group; group != "" {
		subjects = append(subjects, Kind.Of(group))
	}
	return subjects
}

// Conditions implements [rule.Rule].
func (r *Rule) Conditions(job rule.Job) []rule.Subject {
	if after := Of(job.Extension.Metadata).After; after != "" {
		return []rule.Subject{Kind.Of(after)}
	}
	return nil
}

// Admit parks the followers, and refuses one that would wait for itself.
func (r *Rule) Admit(ctx context.Context, held *rule.Locks, puts []*rule.Put) error {
	graph := newWaitGraph(ctx, r, held)
	for _, put := range puts {
		o := Of(put.Extension.Metadata)
		if o.After == "" || !put.Open() {
			continue
		}
		put.Err = graph.add(o)
		if rule.IsBusy(put.Err) {
			return put.Err
		}
		put.Name.State, put.Name.NotBefore = names.Delayed, Kind.Of(o.After).ParkTime()
	}
	return nil
}

// Records implements [rule.Rule].
func (r *Rule) Records(job rule.Job) []records.File {
	if path, isMember := memberFile(job); isMember && job.Name.State != names.Receipt {
		return []records.File{{Path: path}}
	}
	return nil
}

// Inherit keeps the copy of a job that was moved in out of this queue's groups.
func (r *Rule) Inherit(_ context.Context, old rule.Job, copied format.Metadata) error {
	path, isMember := memberFile(old)
	if !isMember {
		return nil
	}
	if own, err := r.d.Disk.Exists(path); own || err != nil {
		return err
	}
	foreign, err := rule.AnyMovedIn(r.d)
	if foreign {
		delete(copied, groupField)
	}
	return err
}

// CheckMove keeps a follower from starting early in another queue.
func (r *Rule) CheckMove(job rule.Job) error {
	if !IsWaiting(job) {
		return nil
	}
	const waits = "job %s waits for group %q, and is freed only when that is complete"
	return errs.ShowGroup.Errorf(errs.ErrInvalid, waits, job.Name.ID, Of(job.Extension.Metadata).After)
}

// IsWaiting reports whether a job is parked for a group.
func IsWaiting(job rule.Job) bool {
	after := Of(job.Extension.Metadata).After
	return after != "" && job.Name.NotBefore == Kind.Of(after).ParkTime()
}

// Mark implements [rule.Rule].
func (r *Rule) Mark(job rule.Job) (field, value string) {
	if path, isMember := memberFile(job); isMember {
		value = path.String()
	}
	return markField, value
}

// Drop implements [rule.Rule].
func (r *Rule) Drop(gone []rule.Marks) error {
	var files []names.Path
	for _, job := range gone {
		if path := job.Fields[markField]; strings.HasPrefix(path, dir+"/") {
			files = append(files, names.SplitPath(path))
		}
	}
	return rule.Erase(r.d, files...)
}

// Retire implements [rule.Rule].
func (r *Rule) Retire(receipts []rule.Job) ([]rule.Job, error) {
	return receipts, rule.RetireFiles(r.d, dir, receipts, memberFile)
}

// DropMissing takes a job that is not in the queue out of its group.
func (r *Rule) DropMissing(ctx context.Context, id names.JobID) (bool, error) {
	groups, err := rule.ListSubjects(r.d.Records, dir, fs.ModeDir)
	for _, group := range groups {
		members, err := r.members(group)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return false, err
		}
		if i := slices.IndexFunc(members, func(m member) bool { return m.id == id }); i >= 0 {
			return r.parking.EraseIfMissing(ctx, group, id, members[i].path)
		}
	}
	return false, err
}
