package rule

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync/atomic"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Set is all the rules of one open queue, as one. Its methods are those of [Rule], which documents them.
type Set struct {
	*Parking
	rules  []Rule
	poller poller

	guardDurable atomic.Bool
}

// NewSet takes the rules in the order in which they are asked.
func NewSet(parking *Parking, rules ...Rule) *Set { return &Set{Parking: parking, rules: rules} }

// Prepare shuts release 1 out of the queue, if a rule asks for that and current says that it is not yet.
func (s *Set) Prepare(ctx context.Context, draft *store.Draft, current settings.Settings) error {
	guarded := false
	for _, r := range s.rules {
		guard, err := r.Prepare(ctx, draft)
		if err != nil {
			return err
		}
		guarded = guarded || guard
	}
	if !guarded {
		return nil
	}
	return s.guard(ctx, current)
}

func (s *Set) guard(ctx context.Context, current settings.Settings) (err error) {
	if !current.Guarded {
		err = s.Settings.Update(ctx, func(next *settings.Settings) error {
			next.Guarded = true
			return nil
		})
	} else if !s.guardDurable.Load() { // whoever wrote that may not have reached its barrier
		err = s.Disk.SyncDir(records.Dir)
	}
	s.guardDurable.Store(err == nil)
	return err
}

// Subjects returns none for a job in whose put no rule has a say.
func (s *Set) Subjects(job Job) (subjects []Subject) {
	for _, r := range s.rules {
		subjects = append(subjects, r.Subjects(job)...)
	}
	return subjects
}

func (s *Set) Admit(ctx context.Context, held *Locks, puts []*Put) error {
	for _, r := range s.rules {
		if err := r.Admit(ctx, held, puts); err != nil {
			return err
		}
	}
	return nil
}

// RecordsOf includes the marker of a job that is parked.
func (s *Set) RecordsOf(job Job) (files []records.File) {
	for _, r := range s.rules {
		files = append(files, r.Records(job)...)
	}
	if subject, parked := s.ParkedFor(job); parked {
		files = append(files, records.File{Path: Marker(subject)})
	}
	return files
}

// Inherit returns the metadata for a requeued copy of old.
func (s *Set) Inherit(ctx context.Context, old Job) (format.Metadata, error) {
	copied := maps.Clone(old.Extension.Metadata)
	for _, r := range s.rules {
		if err := r.Inherit(ctx, old, copied); err != nil {
			return nil, err
		}
	}
	return copied, nil
}

func (s *Set) Claim(ctx context.Context, c Claim) (Permit, error) {
	var granted permits
	for _, r := range s.rules {
		permit, err := r.Claim(ctx, c)
		if err != nil {
			granted.Done(false)
			return nil, err
		}
		granted = append(granted, permit)
	}
	return granted, nil
}

func (s *Set) Park(ctx context.Context, subject Subject, jobs []catalog.Entry) (woken []names.Path, err error) {
	for _, r := range s.rules {
		paths, failure := r.Park(ctx, subject, jobs)
		woken, err = append(woken, paths...), cmp.Or(err, failure)
	}
	return woken, err
}

func (s *Set) Left(ctx context.Context, jobs []Departure) {
	for i := 0; i < len(s.rules) && len(jobs) > 0; i++ {
		s.rules[i].Left(ctx, jobs)
	}
}

func (s *Set) CheckMove(job Job) error {
	for _, r := range s.rules {
		if err := r.CheckMove(job); err != nil {
			return err
		}
	}
	return nil
}

// MarksOf has no fields for a job that no rule has a record of.
func (s *Set) MarksOf(job Job) Marks {
	marks := Marks{job.Header.ID, map[string]string{}}
	for _, r := range s.rules {
		if field, value := r.Mark(job); value != "" {
			marks.Fields[field] = value
		}
	}
	return marks
}

func (s *Set) Drop(gone []Marks) error {
	for _, r := range s.rules {
		if err := r.Drop(gone); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) DropMissing(ctx context.Context, id names.JobID) (dropped bool, err error) {
	for _, r := range s.rules {
		had, failure := r.DropMissing(ctx, id)
		dropped, err = dropped || had, cmp.Or(err, failure)
	}
	return dropped, err
}

// Retire returns those of the receipts that may be compacted or deleted. It never waits. With an error
// it still returns those that no rule needs.
func (s *Set) Retire(receipts []catalog.Entry) (free []catalog.Entry, failure error) {
	if current, err := s.Settings.Get(); err != nil {
		return nil, err
	} else if !current.Coordinated {
		return receipts, nil
	}
	var ruled []Job
	var dirs []string
	for _, entry := range receipts {
		job, err := s.Store.ReadHeader(entry)
		switch {
		case err == nil && len(s.MarksOf(job).Fields) > 0:
			ruled, dirs = append(ruled, job), append(dirs, entry.Path.Dir)
		case errs.IgnoreAbsent(err) == nil || errors.Is(err, errs.ErrCorrupt):
			free = append(free, entry)
		default:
			failure = cmp.Or(failure, err)
		}
	}
	err := s.Disk.SyncDirs(dirs...)
	for i := 0; i < len(s.rules) && len(ruled) > 0 && err == nil; i++ {
		ruled, err = s.rules[i].Retire(ruled)
	}
	for i := 0; i < len(ruled) && err == nil; i++ {
		free = append(free, ruled[i].Entry)
	}
	return free, cmp.Or(err, failure)
}

// Conditions returns the subjects that a job can be parked for.
func (s *Set) Conditions(job Job) (subjects []Subject) {
	for _, r := range s.rules {
		subjects = append(subjects, r.Conditions(job)...)
	}
	return subjects
}

// ParkedFor returns the subject that a job waits for, if it is parked.
func (s *Set) ParkedFor(job Job) (Subject, bool) {
	if !catalog.Parked(job.Name) {
		return "", false
	}
	for _, subject := range s.Conditions(job) {
		if subject.ParkTime() == job.Name.NotBefore {
			return subject, true
		}
	}
	return "", false
}

// Wake goes on after a failure.
func (s *Set) Wake(ctx context.Context, subjects []Subject, wants Filter) (woken []names.Path, err error) {
	for _, r := range s.rules {
		paths, failure := r.Wake(ctx, subjects, wants)
		woken, err = append(woken, paths...), cmp.Or(err, failure)
	}
	return woken, err
}

func (s *Set) Awaited(ctx context.Context, subject Subject) ([]catalog.Entry, error) {
	for _, r := range s.rules {
		if jobs, err := r.Awaited(ctx, subject); len(jobs) > 0 || err != nil {
			return jobs, err
		}
	}
	return nil, nil
}

// Phases begins with the one that wakes jobs.
func (s *Set) Phases() []recovery.Phase {
	phases := []recovery.Phase{Phase("waits", s.pollInPass)}
	for _, r := range s.rules {
		phases = append(phases, r.Phases()...)
	}
	return phases
}

// Phase returns one that is skipped in a queue where no rule has ever had a record.
func Phase(name string, run func(*recovery.Pass) error) recovery.Phase {
	return recovery.Phase{Name: name, Run: run, When: func(s settings.Settings) bool { return s.Coordinated }}
}

// GuardedPhase returns one that is skipped in a queue which release 1 can still open.
func GuardedPhase(name string, run func(*recovery.Pass) error) recovery.Phase {
	return recovery.Phase{Name: name, Run: run, When: func(s settings.Settings) bool { return s.Guarded }}
}

func (s *Set) Check(repair bool, report func(Finding)) error {
	for _, r := range s.rules {
		if err := r.Check(repair, report); err != nil {
			return err
		}
	}
	return nil
}

// movedInPath exists once a job with a record in another queue has been moved in. Its options belong to
// the queue that it left, and nothing in its file says so. A missing record then proves nothing.
var movedInPath = names.Path{Dir: records.Dir, File: "guests"}

// ExpectMovedIn is called before a job is moved in from another queue.
func (s *Set) ExpectMovedIn(job Job) error {
	if len(s.MarksOf(job).Fields) == 0 {
		return nil
	}
	return s.Records.WriteAll(records.File{Path: movedInPath})
}

// AnyMovedIn reports whether a job that has no record here may have its options from another queue.
func AnyMovedIn(d *queuedir.Dir) (bool, error) { return d.Disk.Exists(movedInPath) }
