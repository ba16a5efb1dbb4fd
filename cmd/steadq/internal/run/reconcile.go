package run

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/steadq-go/steadq/cmd/steadq/internal/journal"
	"github.com/steadq-go/steadq/core"
)

// Resume takes up what earlier runs left: it prints the output that they did not, and with retryFailed gives each
// failed item a new job. Call it before the worker starts, whose housekeeping may delete receipts.
func (r *Run) Resume(ctx context.Context, retryFailed bool) error {
	if err := r.noteFailures(ctx); err != nil {
		return err
	}
	if err := r.reconcile(ctx, true); err != nil || !retryFailed {
		return err
	}
	var dead []core.Job
	for job, err := range r.deadJobs(ctx) {
		if err != nil {
			return err
		}
		dead = append(dead, job)
		if len(dead) == BatchItems {
			if err := r.retry(ctx, dead); err != nil {
				return err
			}
			dead = dead[:0]
		}
	}
	return r.retry(ctx, dead)
}

func (r *Run) deadJobs(ctx context.Context) iter.Seq2[core.Job, error] {
	const wholePreview = 4 << 10
	return r.q.Jobs(ctx, &core.Filter{States: []core.State{core.Dead}, Preview: wholePreview})
}

// noteFailures tells the journal which items have dead jobs, and finishes a retry that was cut short.
func (r *Run) noteFailures(ctx context.Context) error {
	var replaced []core.Job
	for job, err := range r.deadJobs(ctx) {
		if err != nil {
			return err
		}
		if r.isReplaced(job) {
			replaced = append(replaced, job)
		} else {
			r.journal.NoteFailed(r.itemOf(job))
		}
	}
	return r.remove(ctx, replaced)
}

// isReplaced reports whether a dead job's item has been given another job since.
func (r *Run) isReplaced(dead core.Job) bool {
	status, binding := r.journal.Lookup(r.itemOf(dead))
	return status == journal.Done || status == journal.Open && binding.Job != dead.ID
}

func (r *Run) remove(ctx context.Context, dead []core.Job) error {
	results, _ := r.q.RemoveJobs(ctx, dead)
	for _, result := range results {
		if result.Err != nil && !errors.Is(result.Err, core.ErrNotFound) { // another run may have been quicker
			return result.Err
		}
	}
	return nil
}

// retry puts new jobs, where a requeue would keep the old number of attempts, and then removes the dead ones.
func (r *Run) retry(ctx context.Context, dead []core.Job) error {
	var entries []entry
	for _, job := range dead {
		item := r.itemOf(job)
		if _, err := r.printAndClose(item, job.ID, false); err != nil { // it may still be waiting for its turn
			return err
		}
		text, err := r.payload(ctx, job)
		if errors.Is(err, core.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		entries = append(entries, entry{item, text, journal.Failed})
	}
	if err := r.put(ctx, entries); err != nil {
		return err
	}
	return r.remove(ctx, slices.DeleteFunc(dead, func(job core.Job) bool { return !r.isReplaced(job) }))
}

func (r *Run) payload(ctx context.Context, job core.Job) ([]byte, error) {
	if int64(len(job.Preview)) == job.Size {
		return job.Preview, nil
	}
	payload, err := r.q.OpenPayload(ctx, job.ID)
	if err != nil {
		return nil, err
	}
	defer payload.Close()
	return io.ReadAll(payload)
}

// reconcile binds the unfinished jobs that are not bound, and finds out what became of each open item that has
// none. Only a run that is starting looks again at those that are settled.
func (r *Run) reconcile(ctx context.Context, starting bool) error {
	if err := r.journal.Refresh(); err != nil {
		return err
	}
	bindings := r.journal.Bindings()
	unfinished := map[core.JobID]bool{}
	for job, err := range r.q.Jobs(ctx, &core.Filter{States: []core.State{core.Leased, core.Ready, core.Delayed}}) {
		if err == nil {
			_, _, err = r.adopt(job)
		}
		if err != nil {
			return err
		}
		unfinished[job.ID] = true
	}
	for _, binding := range bindings {
		if unfinished[binding.Job] || binding.Settled && r.options.KeepOrder && !starting {
			continue
		}
		if err := r.catchUp(ctx, binding); err != nil {
			return err
		}
	}
	return nil
}

// catchUp settles an open item if its job is finished, and drops it if that is gone.
func (r *Run) catchUp(ctx context.Context, before journal.Binding) error {
	job, err := r.q.Inspect(ctx, before.Job)
	if err != nil && !errors.Is(err, core.ErrNotFound) && !errors.Is(err, core.ErrCorrupt) {
		return err
	}
	if err := r.journal.Refresh(); err != nil {
		return err
	}
	_, binding := r.journal.Lookup(before.Item)
	gone := job.State == 0
	switch {
	case binding.Job != before.Job:
		return nil
	case job.State == core.Receipt:
		if err := r.restoreStdout(ctx, job, binding); err != nil {
			return err
		}
		return r.settle(binding.Item, binding.Job, true)
	case gone && binding.Succeeded: // its receipt has expired
		return r.settle(binding.Item, binding.Job, true)
	case gone || job.State == core.Quarantine:
		return r.journal.Append(journal.Record{Event: journal.Dropped, Item: binding.Item, Job: binding.Job})
	case job.State == core.Dead && !binding.Settled && r.diedOfInterruption(job):
		return r.requeue(ctx, job)
	case job.State == core.Dead:
		return r.settle(binding.Item, binding.Job, false)
	}
	return nil
}

// diedOfInterruption reports whether a job's last attempt was used up by the death of its run.
func (r *Run) diedOfInterruption(job core.Job) bool {
	failures, _ := r.q.Failures(job.ID) // with no history, the item is run again
	ownFault := func(f core.Failure) bool {
		return f.Attempt == job.Attempt && (f.Kind == core.FailureError || f.Kind == core.FailureTimeout)
	}
	return job.DeadReason == core.AttemptsExhausted && !slices.ContainsFunc(failures, ownFault)
}

func (r *Run) requeue(ctx context.Context, dead core.Job) error {
	id, err := r.q.Requeue(ctx, dead.ID, nil)
	if errors.Is(err, core.ErrNotFound) {
		return nil // another run has
	} else if err != nil {
		return err
	}
	_, _, err = r.adopt(core.Job{ID: id, Metadata: dead.Metadata, RequeuedFrom: dead.ID})
	return err
}

// restoreStdout writes an acked job's spool again from its result, since no barrier covers a spool.
func (r *Run) restoreStdout(ctx context.Context, job core.Job, binding journal.Binding) error {
	result, err := r.q.OpenResult(ctx, job.ID)
	if _, none := errors.AsType[*core.NoResultError](err); none || errors.Is(err, core.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	defer result.Close()
	draft, err := r.folder.createDraft()
	if err != nil {
		return err
	}
	defer discard(draft)
	if _, err := io.Copy(draft, io.MultiReader(bytes.NewReader(append(job.Preview, 0)), result)); err != nil {
		return err
	}
	stdout, _ := r.folder.spoolPaths(job.ID, binding.Generation)
	return os.Rename(draft.Name(), stdout)
}

// Failure is a failed item.
type Failure struct {
	Item string // its first 4 KiB
	Job  core.Job
}

// Failures lists the folder's failed items, from this run or any other.
func (r *Run) Failures(ctx context.Context) iter.Seq2[Failure, error] {
	return func(yield func(Failure, error) bool) {
		for job, err := range r.deadJobs(ctx) {
			if (err != nil || !r.isReplaced(job)) && !yield(Failure{string(job.Preview), job}, err) {
				return
			}
		}
	}
}
