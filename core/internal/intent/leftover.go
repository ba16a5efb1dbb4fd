package intent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/names"
)

// An intent is left over if its maker died or failed after the commit.

// finishOverlapping finishes the leftovers. Only one that shares a subject with t can fail it.
func (t *Txn) finishOverlapping() error {
	lanes, err := t.committedLanes()
	if err != nil {
		return err
	}
	for _, l := range lanes {
		if overlaps, err := t.finishLeftover(l); err != nil && overlaps {
			return err
		}
	}
	return nil
}

// FinishLeftovers finishes those that nobody else is at, and reports whether there were any. It never waits.
func (l *Log) FinishLeftovers(ctx context.Context) (finished bool, failure error) {
	lanes, err := l.committedLanes()
	for _, lane := range lanes {
		err := l.finishAlone(ctx, lane)
		finished, failure = finished || err == nil, cmp.Or(failure, rule.IgnoreBusy(err))
	}
	return finished, cmp.Or(failure, err)
}

// Await returns once no unfinished intent adds or takes out the job.
func (l *Log) Await(ctx context.Context, id names.JobID) error {
	return rule.WhileBusy(ctx, func() error {
		lanes, err := l.committedLanes()
		for _, lane := range lanes {
			in, err := records.Read[intent](l.Records, lane.record)
			if err == nil && in.concerns(id) {
				err = l.finishAlone(ctx, lane)
			}
			if errs.IgnoreAbsent(err) != nil {
				return err
			}
		}
		return err
	})
}

func (in *intent) concerns(id names.JobID) bool {
	prefix := "/" + id.String()
	return len(in.Paths)+len(in.Leaving) == 0 || // a repair has lost them
		slices.ContainsFunc(in.Paths, func(path string) bool { return strings.Contains(path, prefix) }) ||
		slices.ContainsFunc(in.Leaving, func(job leaving) bool { return job.ID == id })
}

func (l *Log) finishAlone(ctx context.Context, lane lane) error {
	t, err := l.open(ctx)
	if err != nil {
		return err
	}
	defer t.Close()
	_, err = t.finishLeftover(lane)
	return err
}

// finishLeftover fails with *rule.Busy if another is at the intent, or holds one of its subjects. It
// reports whether t may have had one of them.
func (t *Txn) finishLeftover(l lane) (overlaps bool, err error) {
	if apart, err := t.held.Apart(l.lock); err != nil {
		return true, err
	} else if apart {
		return false, &rule.Busy{}
	}
	if taken, err := t.held.ByteTaken(l.lock); err != nil {
		return true, err
	} else if taken { // a dying process closes its files one by one, and may have lost its subjects already
		seen, err := t.load(l)
		if err != nil {
			return true, errs.IgnoreAbsent(err)
		}
		return t.mayOverlap(seen), &rule.Busy{}
	}
	seen, err := t.load(l)
	if err != nil {
		return true, errs.IgnoreAbsent(err)
	}
	overlaps = t.mayOverlap(seen)
	if err := t.held.Try(t.subjectsOf(seen)...); err != nil {
		return overlaps, err
	}
	if err := t.held.TryByte(l.lock); err != nil {
		return overlaps, err
	}
	defer t.held.UnlockByte(l.lock)
	in, err := t.load(l) // another may have been quicker
	if err != nil {
		return overlaps, errs.IgnoreAbsent(err)
	} else if in.Nonce != seen.Nonce {
		return true, &rule.Busy{}
	}
	return overlaps, t.resume(in)
}

// mayOverlap counts the jobs that have been published, since no duplicate may rest on a name that is not durable.
func (t *Txn) mayOverlap(in *intent) bool {
	unknown := in.Subjects == nil && len(in.jobs) < len(in.Paths)
	return unknown || slices.ContainsFunc(t.subjectsOf(in), t.held.Holds)
}

func (t *Txn) subjectsOf(in *intent) (subjects []rule.Subject) {
	for _, text := range in.Subjects {
		if subject, ok := rule.ParseSubject(string(text)); ok {
			subjects = append(subjects, subject)
		}
	}
	for _, job := range in.jobs {
		subjects = append(subjects, t.rules.Subjects(job)...)
	}
	for _, job := range in.Leaving {
		subjects = append(subjects, rule.JobSubject(job.ID))
		for _, field := range slices.Sorted(maps.Keys(job.Fields)) {
			if subject, ok := rule.ParseSubject(job.Fields[field]); ok {
				subjects = append(subjects, subject)
			}
		}
	}
	return subjects
}

// load reads a lane's record, and the jobs that are still staged for it.
func (t *Txn) load(l lane) (*intent, error) {
	in, err := records.Read[intent](t.Records, l.record)
	if err != nil {
		return nil, err
	}
	in.lane = l
	files, err := t.listStaged(l.staging)
	for _, file := range files {
		if file.nonce != in.Nonce {
			continue
		}
		job, err := t.Store.ReadHeader(file.Entry)
		if corrupt, quarantineErr := t.Store.Quarantine(err); corrupt {
			err = quarantineErr
		} else if err == nil {
			in.jobs = append(in.jobs, job)
		}
		if errs.IgnoreAbsent(err) != nil {
			return nil, err
		}
	}
	return &in, err
}

// resume trusts nothing that it finds: the commit, and what was done after it, may rest on barriers that
// never ran or that failed.
func (t *Txn) resume(in *intent) error {
	if err := t.stabilizePublished(in.Paths); err != nil {
		return err
	}
	unlinks := t.Disk.NewChanges()
	defer unlinks.Close()
	if err := t.dropPublished(in, unlinks); err != nil {
		return err
	}
	if len(in.jobs)+len(in.Leaving) == 0 { // as when a crash brings a record back, so this must take no room
		if err := unlinks.Sync(in.lane.staging); err != nil {
			return err
		}
		return t.Records.Discard(in.lane.record)
	}
	untouched := len(in.Leaving) == 0 && len(in.jobs) == len(in.Paths)
	if err := t.writeRecord(in); untouched && errors.Is(err, errs.ErrNoSpace) {
		return t.undo(in)
	} else if err != nil {
		return err
	}
	for _, job := range in.Leaving {
		if err := t.Disk.StabilizeAbsence(names.SplitPath(job.Path)); err != nil {
			return err
		}
	}
	if err := unlinks.Sync(in.lane.staging); err != nil {
		return err
	}
	if !untouched { // some of it has happened, so the rest must
		if err := t.prepare(in, false); err != nil {
			return err
		}
		return t.finish(in)
	}
	if after, ok := errors.AsType[committed](t.finishOrUndo(in, true)); ok {
		return after.error
	}
	return nil
}

// stabilizePublished syncs the directories too, for the jobs that have moved on.
func (t *Txn) stabilizePublished(paths []string) error {
	var published []catalog.Entry
	var dirs []string
	for _, path := range paths {
		if entry, err := t.Catalog.Parse(names.SplitPath(path)); err == nil {
			published, dirs = append(published, entry), append(dirs, entry.Path.Dir)
		}
	}
	if err := t.Store.StabilizeAll(published); err != nil {
		return err
	}
	return t.Disk.SyncDirs(dirs...)
}

// dropPublished unlinks the staged name of each job to which a power cut has left both.
func (t *Txn) dropPublished(in *intent, unlinks *executor.Changes) error {
	locator := t.Catalog.NewLocator()
	defer locator.Close()
	var staged []rule.Job
	for _, job := range in.jobs {
		published, err := false, error(nil)
		if job.Info.Links > 1 {
			published, err = t.present(locator, job.Name.ID)
		}
		if published {
			err = unlinks.Unlink(job.Path)
		} else {
			staged = append(staged, job)
		}
		if err != nil {
			return err
		}
	}
	in.jobs = staged
	return nil
}

// Phase returns the housekeeping that finishes leftovers, and removes the jobs of intents that were
// never committed.
func (l *Log) Phase() recovery.Phase { return rule.Phase("intents", l.sweep) }

func (l *Log) sweep(p *recovery.Pass) error {
	_, err := l.FinishLeftovers(p.Ctx)
	p.Fail(err)
	for _, dir := range []string{firstLane.staging, stagingDir} {
		files, err := l.listStaged(dir)
		p.Fail(err)
		for len(files) > 0 && !p.Stop("") {
			n := 1
			for n < len(files) && files[n].nonce == files[0].nonce {
				n++
			}
			p.Fail(rule.IgnoreBusy(l.sweepUncommitted(p, files[:n])))
			files = files[n:]
		}
	}
	return nil
}

// sweepUncommitted takes files of one nonce.
func (l *Log) sweepUncommitted(p *recovery.Pass, files []stagedFile) error {
	lane := firstLane
	if files[0].Path.Dir == stagingDir {
		lane = laneOf(files[0].nonce)
	}
	t, err := l.open(p.Ctx)
	if err != nil {
		return err
	}
	defer t.Close()
	if empty, err := t.lockIfEmpty(lane); !empty {
		return err
	}
	if err := l.Disk.SyncDirs(lane.record.Dir); err != nil { // or a crash could bring back a record that names them
		return err
	}
	for i := 0; i < len(files) && !p.Stop(""); i++ {
		if err := l.Disk.Unlink(files[i].Path); err != nil {
			return err
		}
		p.Ops, p.TempDeleted = p.Ops+1, p.TempDeleted+1
	}
	return nil
}
