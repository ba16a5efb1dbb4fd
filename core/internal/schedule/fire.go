package schedule

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/timetable"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	// grace is how late a time may be fired without counting as missed.
	grace = time.Minute
	// maxCatchUp is how many missed times make a job under MissedAll.
	maxCatchUp = 1000
	// firingsPerVisit bounds how long a catch-up holds a schedule's lock.
	firingsPerVisit = 32
)

// errBusy says that another process is at the schedule.
var errBusy = errors.New("the schedule is locked")

// visited is what came of a visit.
type visited struct {
	next  hint // has no file if the schedule is gone
	fired int
	err   error
}

// visit fires what a schedule has due by a cutoff, unless another process is at it.
func (s Schedules) visit(ctx context.Context, h hint, cutoff time.Time) (v visited) {
	if err := s.e.Enter(); err != nil {
		return visited{err: err}
	}
	defer s.e.Leave()
	if err := s.e.Store.MergeOncePerBoot(ctx); err != nil { // it refuses a disk on which no name is safe to drop
		return visited{err: err}
	}
	lock, err := s.e.Disk.OpenOrCreate(lockPath)
	if err != nil {
		return visited{err: err}
	}
	defer lock.Close()
	if locked, err := lock.TryLock(fslinux.Exclusive, h.key.lockSpan()); !locked {
		return visited{err: cmp.Or(err, errBusy)}
	}
	r, err := read(s.e.Dir, h.key)
	if errs.Absent(err) {
		return visited{err: s.clearUp(h.key, h)}
	} else if err != nil {
		return visited{err: err}
	}
	stale := s.hintOf(h.key, r)
	if v.fired, err = s.catchUp(ctx, h.key, &r, cutoff); err != nil {
		v.err = fmt.Errorf("schedule %q: %w", r.Name, store.Incidental(err))
		return v
	}
	v.next = s.hintOf(h.key, r)
	_ = s.moveHint(v.next, h, stale) // a hint that is too early costs only a visit
	return v
}

// catchUp brings a locked schedule up to date, and returns how many jobs that made.
func (s Schedules) catchUp(ctx context.Context, k key, r *record, cutoff time.Time) (fired int, err error) {
	if err := s.finishPending(ctx, k, r); err != nil {
		return 0, err
	}
	if err := s.dropStaged(k); err != nil {
		return fired, err
	}
	for fired < firingsPerVisit && !r.Next.IsZero() && !r.Next.After(cutoff) && !r.Next.After(s.now()) {
		at, fires, err := s.advance(ctx, r)
		if err != nil {
			return fired, err
		}
		if !fires {
			return fired, s.write(k, *r)
		}
		if err := s.fire(ctx, k, r, at); err != nil {
			return fired, err
		}
		fired++
	}
	return fired, nil
}

// advance moves a record that is due past one time, and past those that its policies drop. It returns
// that time, and whether it is to make a job.
func (s Schedules) advance(ctx context.Context, r *record) (at time.Time, fires bool, err error) {
	table, err := r.timetable()
	if err != nil {
		return at, false, err
	}
	now, keep, blocked := s.now(), 1, false
	if r.SkipOverlap {
		if blocked, err = s.unfinished(ctx, r.LastJob); err != nil {
			return at, false, err
		}
	}
	if r.Missed == MissedAll && !blocked {
		keep = maxCatchUp
	}
	at = timetable.Latest(table, r.Next, now, keep)[0]
	missed := at.After(r.Next) || now.Sub(at) > grace
	r.Through = at
	r.Next, _ = table.Next(at) // zero if new rules for its zone leave none
	return at, !blocked && (!missed || r.Missed != MissedSkip), nil
}

// unfinished reports whether a job is waiting or leased.
func (s Schedules) unfinished(ctx context.Context, id names.JobID) (bool, error) {
	job, found, err := s.find(ctx, id)
	return found && job.Name.State != names.Receipt && job.Name.State != names.Dead, err
}

// find takes a job that several listings have not shown for absent, even without proof.
func (s Schedules) find(ctx context.Context, id names.JobID) (job catalog.Entry, found bool, err error) {
	if id == (names.JobID{}) {
		return job, false, nil
	}
	job, err = s.e.Catalog.Find(ctx, id)
	if errs.IsAny(err, errs.ErrNotFound, catalog.ErrUnproven) {
		return job, false, nil
	}
	return job, err == nil, err
}

// fire makes the job for a time that r, in memory, has been moved past.
func (s Schedules) fire(ctx context.Context, k key, r *record, at time.Time) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience) // a calm stop leaves nothing half done
	defer cancel()
	name, err := s.stage(ctx, k, r, at)
	if err != nil {
		return err
	}
	r.Last, r.LastJob, r.Pending = at, name.ID, s.e.Format.Path(name).String()
	if err := s.write(k, *r); err != nil { // this is the commit
		return err // the next visit reads which record it has, and publishes or drops the file
	}
	return s.publish(ctx, k, r, name)
}

// stage leaves the job's file durable under ext/, and returns the name that it is to have.
func (s Schedules) stage(ctx context.Context, k key, r *record, at time.Time) (names.Name, error) {
	job, err := r.newJob(at)
	if err != nil {
		return names.Name{}, err
	}
	staged, err := s.e.Stage(ctx, job, bytes.NewReader(r.Job.Payload))
	if err != nil {
		return names.Name{}, err
	}
	err = staged.File.Sync()
	staged.File.Close()
	if err == nil {
		err = s.e.Disk.Install(staged.File.Path, k.stagedPath(staged.To.ID), executor.Exclusive)
	}
	if err != nil {
		staged.File.Discard()
	}
	return staged.To, err
}

// publish moves the staged job that a durable record names into the queue, and notes that it has.
func (s Schedules) publish(ctx context.Context, k key, r *record, name names.Name) error {
	staged := catalog.Entry{Name: name, Path: k.stagedPath(name.ID)}
	put := s.e.Adopt(ctx, staged)
	var refusal error
	switch corrupt, err := s.e.Store.Quarantine(put.Err); {
	case corrupt && err != nil:
		return err
	case put.Duplicate:
		r.LastJob = put.Job.Name.ID
	case corrupt || errors.Is(put.Err, errs.ErrInvalid): // as for a cycle of groups: it would never do
		r.LastJob, refusal = names.JobID{}, put.Err
	case put.Err != nil:
		return put.Err
	}
	r.Pending = ""
	if err := s.write(k, *r); err != nil {
		return err
	}
	if r.LastJob != name.ID {
		return cmp.Or(refusal, s.dropStaged(k))
	}
	return nil
}

// finishPending completes a firing that was cut short after its commit, if there is one.
func (s Schedules) finishPending(ctx context.Context, k key, r *record) error {
	if r.Pending == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	home, err := s.e.Catalog.Parse(names.SplitPath(r.Pending))
	if err != nil {
		return err
	}
	// The record may rest on a barrier that never ran, or that failed.
	if err := s.write(k, *r); err != nil {
		return err
	}
	staged := k.stagedPath(home.Name.ID)
	waiting, err := s.e.Disk.Exists(staged)
	if err != nil {
		return err
	}
	// A power cut, or a backup, can leave the job under both names.
	job, arrived, err := s.find(ctx, home.Name.ID)
	if err != nil {
		return err
	}
	if waiting && !arrived {
		if err := s.publish(ctx, k, r, home.Name); !errs.Absent(err) {
			return err
		}
	}
	if arrived && job.Name.Generation == 0 { // whoever moved it on has run a barrier for its later name
		if err := s.e.Store.Stabilize(job); errs.IgnoreAbsent(err) != nil {
			return err
		}
	}
	if err := s.e.Disk.SyncDirs(home.Path.Dir, job.Path.Dir); err != nil {
		return err
	}
	r.Pending = ""
	return s.write(k, *r)
}

// dropStaged deletes the staged files of a schedule whose record names none.
func (s Schedules) dropStaged(k key) error {
	files, err := s.e.Records.Names(stagedDir, 0)
	for _, file := range files {
		if err == nil && strings.HasPrefix(file, string(k)) {
			err = errs.IgnoreAbsent(s.e.Disk.Unlink(names.Path{Dir: stagedDir, File: file}))
		}
	}
	return err
}

// clearUp deletes what a schedule that is gone has left.
func (s Schedules) clearUp(k key, hints ...hint) error {
	if err := s.dropStaged(k); err != nil {
		return err
	}
	return s.dropHints(hints...)
}
