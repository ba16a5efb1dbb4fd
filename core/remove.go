package core

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/steadq-go/steadq/core/internal/admin"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/query"
	"github.com/steadq-go/steadq/core/internal/rules/sequence"
)

// Remove deletes a job that is not leased, and frees its key and its place in a group. Given the id
// of a member that has left the queue some other way, it takes that out of its group. Such a member and
// a quarantined file have no name for a ticket to hold, so after an I/O error they may or may not be gone.
func (q *Queue) Remove(ctx context.Context, id JobID) error {
	damaged := false
	_, err := q.withInspected(ctx, id, func(job Job) ([]Result, error) {
		damaged = job.ContentType == "" && !job.Compacted
		return q.RemoveJobs(ctx, []Job{job})
	})
	if !errors.Is(err, ErrNotFound) && (err != nil || !damaged) {
		return err
	}
	return q.run(func() error {
		// Even after a removal: a job whose header is damaged has not told its group.
		left, failure := admin.RemoveMissing(ctx, q.engine, id)
		if err == nil || left && failure == nil {
			return nil
		}
		return cmp.Or(failure, err)
	})
}

// withInspected applies an operation on listed jobs to one id, again if the job moves meanwhile.
func (q *Queue) withInspected(ctx context.Context, id JobID, do func(Job) ([]Result, error)) (Result, error) {
	for {
		job, err := q.Inspect(ctx, id)
		if job.Path == "" {
			return Result{}, err
		}
		if results, _ := do(job); !errors.Is(results[0].Err, errs.ErrMovedOn) {
			return results[0], results[0].Err
		}
	}
}

// RemoveJobs is [Queue.Remove] for jobs from [Queue.Jobs], under shared barriers. One that has changed
// state since is left alone, with [ErrNotFound]. The results and the error are as for [Batch.Commit].
//
// It sets free none of the jobs that it is given, even if it is killed, since those that wait go first.
// To keep that over several calls, pass all for which [Job.Waits] is true in the first.
func (q *Queue) RemoveJobs(ctx context.Context, jobs []Job) ([]Result, error) {
	results := make([]Result, len(jobs))
	for some := range slices.Chunk(q.removalOrder(jobs), admin.RemoveAtOnce) {
		paths := make([]string, len(some))
		for i, index := range some {
			paths[i] = jobs[index].Path
		}
		outcomes, closed := call(q, func() ([]error, error) { return admin.Remove(ctx, q.engine, paths), nil })
		for i, index := range some {
			job := &jobs[index]
			results[index] = Result{ID: job.ID, State: job.State, Path: job.Path, Err: closed}
			if closed == nil {
				results[index].Err = publicError(outcomes[i])
			}
		}
	}
	return results, summarize(results)
}

// Waits reports whether other jobs can hold this one back, so that removing them may set it free.
func (j Job) Waits() bool {
	return j.State == Delayed && (j.BlockedBy != "" || j.After != "") ||
		j.OrderKey != "" && (j.State == Delayed || j.State == Ready)
}

// removalOrder returns the indexes of jobs, in the order in which to remove them.
func (q *Queue) removalOrder(jobs []Job) []int {
	var waiters []admin.Waiter
	var first, rest []int
	for i, job := range jobs {
		if !job.Waits() {
			rest = append(rest, i)
			continue
		}
		waiter := admin.Waiter{Index: i, ID: job.ID, Group: job.Group, After: job.After, OrderKey: job.OrderKey}
		if job.OrderKey != "" { // a closed queue fails the removal itself
			waiter.Place, _ = call(q, func() (string, error) { return sequence.PlaceAt(q.dir, job.Path), nil })
		}
		waiters = append(waiters, waiter)
	}
	for _, waiter := range admin.RemovalOrder(waiters) {
		first = append(first, waiter.Index)
	}
	return append(first, rest...)
}

// Export copies the whole file of a job from [Queue.Jobs] or [Queue.Inspect], valid or not.
func (q *Queue) Export(job Job, to io.Writer) error {
	return q.run(func() error {
		entry, err := admin.EntryAt(q.engine, job.Path)
		if err != nil {
			return err
		}
		return query.Export(q.dir, entry.Path, q.engine.CallbackWriter(to))
	})
}
