package schedule

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// patience bounds a wait for what another process holds, since that process may be suspended.
const patience = 5 * time.Second

// Schedules is the schedules of one open queue. It is safe for many goroutines. The caller of each
// method has entered the engine, but for [Schedules.FireDue] and [Schedules.Watch].
type Schedules struct{ e *engine.Engine }

// Of touches nothing on disk.
func Of(e *engine.Engine) Schedules { return Schedules{e} }

// now is exact to the millisecond, which keeps the times of an interval short to write.
func (s Schedules) now() time.Time { return s.e.Sys.Now().UTC().Truncate(time.Millisecond) }

// List returns the schedules that can be read, by name, and the first failure to read one.
func (s Schedules) List(ctx context.Context) ([]Status, error) {
	all, failure := keys(s.e.Dir)
	var found []Status
	for _, k := range all {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r, err := read(s.e.Dir, k)
		if err == nil {
			found = append(found, r.Status)
		}
		failure = cmp.Or(failure, errs.IgnoreAbsent(err))
	}
	slices.SortFunc(found, byName)
	return found, failure
}

// Add stores a schedule. One that replaces another keeps its pause and its last job, and also its next
// time if the timing is the same.
func (s Schedules) Add(ctx context.Context, d Definition, job engine.NewJob, payload []byte) (Status, bool, error) {
	fresh, err := s.newRecord(ctx, d, job, payload)
	if err != nil {
		return Status{}, false, err
	}
	k := keyOf(d.Name)
	lock, err := s.lock(ctx, d.Name)
	if err != nil {
		return Status{}, false, err
	}
	defer lock.Close()
	before, err := read(s.e.Dir, k)
	if errs.IgnoreAbsent(err) != nil {
		return Status{}, false, err
	}
	after := before
	after.Definition, after.Job = fresh.Definition, fresh.Job
	if before.Timing != d.Timing {
		after.Start = fresh.Start
		if err := after.restart(fresh.Start); err != nil {
			return Status{}, false, err
		}
	}
	changed := before.Definition != after.Definition || !before.Job.equal(after.Job)
	return after.Status, changed, s.replace(k, before, after)
}

// newRecord refuses now what could otherwise fail only when the schedule fires.
func (s Schedules) newRecord(ctx context.Context, d Definition, job engine.NewJob, payload []byte) (record, error) {
	current, err := s.e.Settings.Get()
	if err != nil {
		return record{}, err
	}
	if limit := current.PayloadLimit(s.e.Format); uint64(len(payload)) > limit {
		return record{}, store.TooLarge(limit)
	}
	extension, err := job.Extension.Encode()
	if err != nil {
		return record{}, err
	}
	r := record{Status: Status{Definition: d}, Start: s.now()}
	r.Job = template{extension, job.Priority, job.MaxAttempts, job.Delay, payload}
	if err := r.restart(r.Start); err != nil {
		return r, err
	}
	trial, err := r.newJob(r.Next)
	draft := store.Draft{Extension: trial.Extension, Floor: wall.Nanos(r.Start)}
	draft.Extension.NotBefore = wall.Add(draft.Floor, job.Delay)
	if err == nil {
		err = s.e.Rules.Prepare(ctx, &draft, current)
	}
	if err == nil {
		_, err = draft.Extension.Encode()
	}
	return r, err
}

// SetPaused pauses a schedule, or lets it go on from now.
func (s Schedules) SetPaused(ctx context.Context, name string, paused bool) error {
	lock, before, err := s.open(ctx, name)
	if err != nil {
		return err
	}
	defer lock.Close()
	after := before
	after.Paused = paused
	if paused {
		after.Next = time.Time{}
	} else if before.Paused {
		if err := after.restart(s.now()); err != nil {
			return err
		}
	}
	return s.e.WithRoom(func() error { return s.replace(keyOf(name), before, after) })
}

// Fire puts a schedule's job now. No time of the timetable is used up, so it is an ordinary put.
func (s Schedules) Fire(ctx context.Context, name string) (names.JobID, error) {
	lock, r, err := s.open(ctx, name)
	if err != nil {
		return names.JobID{}, err
	}
	defer lock.Close()
	k := keyOf(name)
	if err := s.finishPending(ctx, k, &r); err != nil {
		return names.JobID{}, err
	}
	at := s.now()
	if zone, err := time.LoadLocation(r.Zone); err == nil {
		at = at.In(zone)
	}
	job, err := r.newJob(at)
	if err != nil {
		return names.JobID{}, err
	}
	put := s.e.Put(ctx, job, bytes.NewReader(r.Job.Payload))
	if put.Err == nil {
		r.Last, r.LastJob = at, put.Job.Name.ID
		_ = s.write(k, r) // the job is committed, and an error would have it put again
	}
	return put.Job.Name.ID, put.Err
}

// Remove deletes a schedule, even a damaged one, and needs no room.
func (s Schedules) Remove(ctx context.Context, name string) error {
	if err := s.e.Store.MergeOncePerBoot(ctx); err != nil {
		return err
	}
	k := keyOf(name)
	lock, err := s.lockExisting(ctx, name)
	if err != nil {
		return err
	}
	defer lock.Close()
	r, err := read(s.e.Dir, k)
	if errs.Absent(err) {
		return s.notFound(name)
	} else if err != nil && !errors.Is(err, errs.ErrCorrupt) {
		return err
	}
	_ = s.finishPending(ctx, k, &r) // or else that job goes with its schedule
	// With a hint that is due, a worker clears up if this stops half way.
	_ = s.moveHint(s.hintAt(k, 0), s.hintOf(k, r))
	if err := s.e.Disk.Erase(recordsDir, string(k)); err != nil {
		_ = s.e.Disk.StabilizeAbsence(k.path()) // for a second try, which will find nothing to remove
		return err
	}
	_ = s.clearUp(k, s.hintAt(k, 0), s.hintOf(k, r))
	return nil
}

// replace writes an operator's change. It does so even if nothing differs, since the record may rest on
// a barrier that failed. Workers are told first, so that they learn of it even if this is killed.
func (s Schedules) replace(k key, before, after record) error {
	urgent := s.hintAt(k, 0)
	if err := s.moveHint(urgent, s.hintOf(k, before)); err != nil {
		return err
	}
	if err := s.announce(); err != nil {
		return err
	}
	if err := s.write(k, after); err != nil {
		return err
	}
	if after.Pending == "" {
		_ = s.moveHint(s.hintOf(k, after), urgent) // or else the next worker does
	}
	return nil
}

func (s Schedules) write(k key, r record) error { return records.Write(s.e.Records, k.path(), r, 0) }

// open locks and reads a schedule for an operator.
func (s Schedules) open(ctx context.Context, name string) (*executor.File, record, error) {
	lock, err := s.lockExisting(ctx, name)
	if err != nil {
		return nil, record{}, err
	}
	r, err := read(s.e.Dir, keyOf(name))
	if errs.Absent(err) {
		err = s.notFound(name)
	}
	if err != nil {
		lock.Close()
		return nil, r, err
	}
	return lock, r, nil
}

// lockExisting makes no file for a name that was mistyped.
func (s Schedules) lockExisting(ctx context.Context, name string) (*executor.File, error) {
	if exists, err := s.e.Disk.Exists(keyOf(name).path()); !exists {
		return nil, cmp.Or(err, s.notFound(name))
	}
	return s.lock(ctx, name)
}

func (s Schedules) notFound(name string) error {
	return errs.New(errs.ErrNotFound, "%s has no schedule called %.255q", s.e.Root, name)
}

// lock waits for a schedule's lock. Close unlocks.
func (s Schedules) lock(ctx context.Context, name string) (*executor.File, error) {
	var file *executor.File
	err := s.e.WithRoom(func() (err error) {
		if file, err = s.e.Disk.Open(lockPath, fslinux.ReadWrite); !errs.Absent(err) {
			return err
		}
		// The directory's own barrier comes first. If that fails, only an empty one can be made again.
		if err := s.e.Disk.SyncDir(rootDir); err != nil {
			return err
		}
		file, err = s.e.Disk.OpenOrCreate(lockPath)
		return err
	})
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = gate.Poll(waiting, func() (bool, error) { return file.TryLock(fslinux.Exclusive, keyOf(name).lockSpan()) })
	if err == nil {
		return file, nil
	}
	file.Close()
	if waiting.Err() != nil {
		err = fmt.Errorf("gave up waiting for schedule %q, which another process holds and may be suspended in: %w",
			name, err)
	}
	return nil, err
}
