package intent

import (
	"cmp"
	"errors"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// entrySize is more than a job's name takes in a directory, with the slack of a half-full block.
const entrySize = 512

// run commits an intent and carries it out. A failure of type committed leaves it for others to finish.
// After any other, the jobs that are still in in.jobs are not in the queue and never will be.
func (t *Txn) run(in *intent, atomic bool) error {
	defer in.closeFiles()
	if err := t.commit(in); err != nil {
		return err
	}
	return t.finishOrUndo(in, atomic)
}

// finishOrUndo takes back what does not fit on the disk, so that no intent waits there for room. Of an
// atomic one, that must be everything.
func (t *Txn) finishOrUndo(in *intent, atomic bool) error {
	err := t.prepare(in, atomic)
	revocable := err != nil && !in.inherits()
	if err == nil {
		err = t.finish(in)
		revocable = len(in.Leaving) == 0 && len(in.jobs) > 0 && len(in.durable)+len(in.jobs) == len(in.Paths)
	}
	whole := len(in.jobs) == len(in.Paths)
	switch {
	case err == nil:
		return nil
	case revocable && (whole || !atomic) && errors.Is(err, errs.ErrNoSpace) && t.undo(in) == nil:
		return err
	}
	return committed{err}
}

// inherits reports whether a new job may have taken over a leaving one's records, which undo could not give back.
func (in *intent) inherits() bool {
	return slices.ContainsFunc(in.Leaving, func(job leaving) bool { return len(job.Fields) > 0 })
}

// prepare does all that takes room, and that can be undone.
func (t *Txn) prepare(in *intent, atomic bool) (err error) {
	if len(in.drafts) > 0 {
		err = t.install(in.drafts...)
	} else {
		err = t.Records.WriteAll(t.recordsOf(in.jobs)...)
	}
	if err != nil || !atomic || len(in.jobs) < 2 {
		return err
	}
	return t.checkRoom(in.jobs)
}

// checkRoom makes the directories that the jobs go to, and sees that there is room for their names.
func (t *Txn) checkRoom(jobs []rule.Job) error {
	made := map[string]bool{}
	for _, job := range jobs {
		if dir := t.Format.Path(job.Name).Dir; job.Name.State != names.Ready && !made[dir] {
			made[dir] = true
			if err := t.Disk.SyncDir(dir); err != nil {
				return err
			}
		}
	}
	disk, err := t.Filesystem()
	if err == nil && disk.Bytes > 0 && disk.FreeBytes < uint64(len(jobs))*entrySize {
		return errs.System("publish a batch in", t.Root, syscall.ENOSPC)
	}
	return err
}

// finish takes the leaving jobs out, brings the new ones in, and ends the intent.
func (t *Txn) finish(in *intent) error {
	if err := t.dropLeaving(in.Leaving); err != nil {
		return err
	}
	var err error
	bulk := t.Store.NewBulk()
	for len(in.jobs) > 0 && err == nil {
		if err = t.bringIn(bulk, in.jobs[0], in.files[in.jobs[0].Name.ID]); err == nil {
			in.jobs = in.jobs[1:]
		}
	}
	durable, barrierErr := bulk.Commit()
	in.durable = durable
	if err = cmp.Or(barrierErr, err); err != nil {
		return err
	}
	if len(in.Leaving) == 0 { // with no job staged, a record that a crash brings back changes nothing
		return t.Records.Discard(in.lane.record)
	}
	return t.end(in)
}

// bringIn takes the job's file, if the intent has it, to be synced and closed with its new name.
func (t *Txn) bringIn(bulk *store.Bulk, job rule.Job, file *executor.File) error {
	change, err := t.Store.Begin(t.ctx, job.Path, arrival(job))
	if err != nil {
		return err
	}
	if file != nil {
		change.Cover(file)
	}
	bulk.Add(change)
	return nil
}

func (t *Txn) end(in *intent) error { return t.Disk.Erase(in.lane.record.Dir, in.lane.record.File) }

func arrival(job rule.Job) ticket.Transition {
	t := job.Transition(ticket.Enqueue, job.Name)
	t.From = names.Name{}
	return t
}

// undo needs no room. The record goes after all that it would have written again, and before the files.
func (t *Txn) undo(in *intent) error {
	marks := make([]rule.Marks, len(in.jobs))
	for i, job := range in.jobs {
		marks[i] = t.rules.MarksOf(job)
	}
	if err := t.rules.Drop(marks); err != nil {
		return err
	}
	if err := t.end(in); err != nil {
		return err
	}
	t.discard(in.jobs)
	return nil
}

// dropLeaving drops the records of those jobs that have gone, once their going is durable.
func (t *Txn) dropLeaving(jobs []leaving) error {
	unlinks := t.Disk.NewChanges()
	defer unlinks.Close()
	var dirs []string
	for _, job := range jobs {
		path := names.SplitPath(job.Path)
		dirs = append(dirs, path.Dir)
		if job.Unlink {
			if err := unlinks.Unlink(path); err != nil {
				return err
			}
		}
	}
	if err := unlinks.Sync(dirs...); err != nil {
		return err
	}
	locator := t.Catalog.NewLocator()
	defer locator.Close()
	var gone []rule.Marks
	for _, job := range jobs {
		if !job.Unlink {
			if present, err := t.present(locator, job.ID); err != nil {
				return err
			} else if present {
				continue
			}
		}
		gone = append(gone, job.Marks)
	}
	return t.rules.Drop(gone)
}

func (t *Txn) present(locator *catalog.Locator, id names.JobID) (bool, error) {
	_, err := locator.Locate(t.ctx, id)
	if err == nil || errors.Is(err, catalog.ErrMoving) {
		return true, nil
	} else if errs.IsAny(err, errs.ErrNotFound, catalog.ErrUnproven) {
		return false, nil
	}
	return false, err
}

// outcome turns a failure after the commit into an unknown outcome. Resolving it finishes the intent.
func (l *Log) outcome(err error, job rule.Job) error {
	if after, ok := errors.AsType[committed](err); ok {
		return l.Store.InDoubt(arrival(job), after.error)
	}
	return err
}

// cause is for an intent whose being committed is no outcome of the caller's.
func cause(err error) error {
	if after, ok := errors.AsType[committed](err); ok {
		return after.error
	}
	return err
}
