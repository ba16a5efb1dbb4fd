package core

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// removeAtOnce bounds how long a removal keeps recovery and keyed puts waiting.
const removeAtOnce = 1024

// Remove deletes a job that is not leased, and frees its key and its place in a group. Given the id
// of a member that has left the queue some other way, it takes that out of its group. Such a member and
// a quarantined file have no name for a ticket to hold, so after an I/O error they may or may not be gone.
func (q *Queue) Remove(ctx context.Context, id JobID) error {
	_, err := q.withInspected(ctx, id, func(job Job) ([]Result, error) { return q.RemoveJobs(ctx, []Job{job}) })
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	return q.run(func() error {
		settings, failure := q.store.Settings()
		left := false
		if settings.Coordinated { // a job whose header is damaged has not told its group
			left, failure = q.coord.Leave(ctx, id)
		}
		if err == nil || left && failure == nil {
			return nil
		}
		return cmp.Or(failure, err)
	})
}

// errMovedOn is the result for a listed job that has changed state since.
var errMovedOn = errs.New(ErrNotFound, "the job has moved on since it was listed")

// withInspected applies an operation on listed jobs to one id, again if the job moves meanwhile.
func (q *Queue) withInspected(ctx context.Context, id JobID, do func(Job) ([]Result, error)) (Result, error) {
	for {
		job, err := q.Inspect(ctx, id)
		if job.Path == "" {
			return Result{}, err
		}
		if results, _ := do(job); !errors.Is(results[0].Err, errMovedOn) {
			return results[0], results[0].Err
		}
	}
}

// entryOf checks the path of a Job that a caller has handed back. A quarantined one has no name.
func (q *Queue) entryOf(job Job) (store.Entry, error) {
	path := names.SplitPath(job.Path)
	if _, _, ok := names.ParseQuarantineFile(path.File); ok && path.Dir == Quarantine.Dir() {
		return store.Entry{Path: path}, nil
	}
	entry, err := q.store.Parse(path)
	if err != nil {
		err = errs.New(ErrInvalid, "%q is not the path of a job in %s; pass a Job as Jobs or Inspect gave it", job.Path, q.Dir())
	}
	return entry, err
}

// RemoveJobs is [Queue.Remove] for jobs from [Queue.Jobs], under shared barriers. One that has changed
// state since is left alone, with [ErrNotFound]. The results and the error are as for [Batch.Commit].
func (q *Queue) RemoveJobs(ctx context.Context, jobs []Job) ([]Result, error) {
	var results []Result
	for group := range slices.Chunk(jobs, removeAtOnce) {
		ops := make([]operation, len(group))
		err := q.run(func() error { return q.removeGroup(ctx, group, ops) })
		for i, op := range ops {
			results = append(results, Result{ID: group[i].ID, State: group[i].State, Path: group[i].Path, Err: cmp.Or(err, op.result.Err)})
		}
	}
	return results, summarize(results)
}

// removeGroup fails only if it has removed nothing.
func (q *Queue) removeGroup(ctx context.Context, jobs []Job, ops []operation) error {
	s := q.store
	entries := make([]store.Entry, len(jobs))
	var removable []store.Entry
	for i, job := range jobs {
		if entries[i], ops[i].result.Err = q.entryOf(job); entries[i].Name.State == Leased {
			ops[i].result.Err = errs.New(ErrInvalid, "job %s is leased; `steadq cancel` or `steadq release` it first", job.ID)
		} else if ops[i].result.Err == nil {
			removable = append(removable, entries[i])
		}
	}
	return q.forgetting(ctx, func() error {
		if err := q.coord.UnpinAll(ctx, receiptsAmong(removable)); err != nil {
			return err
		}
		unfinished := slices.DeleteFunc(removable, func(e store.Entry) bool { return e.Name.State == Receipt })
		return q.coord.Removing(ctx, unfinished, func() error {
			b := Batch{q: q}
			for i, entry := range entries {
				if op := &ops[i]; op.result.Err == nil {
					op.change, op.result.Err = q.beginRemoval(ctx, entry)
				}
				if b.ops = ops[:i+1]; i == len(entries)-1 || s.Disk.Crowded() {
					b.flush()
				}
			}
			return nil
		})
	})
}

func receiptsAmong(entries []store.Entry) []store.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e store.Entry) bool { return e.Name.State != Receipt })
}

// beginRemoval returns no change for a quarantined file, which has no name for a ticket to hold.
func (q *Queue) beginRemoval(ctx context.Context, entry store.Entry) (change *store.Change, err error) {
	if entry.Name.State != 0 {
		change, err = q.store.Begin(ctx, entry.Path, ticket.Transition{Operation: ticket.Remove, From: entry.Name})
	} else if _, err = q.store.Disk.Stat(entry.Path); err == nil {
		err = q.store.Disk.Erase(entry.Path.Dir, entry.Path.File)
	}
	if errs.Absent(err) {
		err = errMovedOn
	}
	return change, err
}

// forgetting runs do, which takes jobs out of the queue, after noting that their ids may now be absent.
func (q *Queue) forgetting(ctx context.Context, do func() error) error {
	s := q.store
	if err := s.Disk.Healthy(); err != nil {
		return err
	}
	lock, err := s.LockRecovery(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := s.WithRoom(func() error { return s.Forget(wall.Nanos(s.Sys.Now())) }); err != nil {
		return err
	}
	return do()
}

// Export copies the whole file of a job from [Queue.Jobs] or [Queue.Inspect], valid or not.
func (q *Queue) Export(job Job, to io.Writer) error {
	return q.run(func() error {
		entry, err := q.entryOf(job)
		if err != nil {
			return err
		}
		file, err := q.store.Disk.Open(entry.Path, fslinux.ReadOnly)
		if errs.Absent(err) {
			return errMovedOn
		} else if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(to, io.NewSectionReader(file, 0, math.MaxInt64))
		return err
	})
}
