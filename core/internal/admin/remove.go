package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// RemoveAtOnce bounds how many jobs one call of Remove is given, and so how long it holds its locks.
const RemoveAtOnce = 1024

// Remove deletes the jobs at these paths under shared barriers, and returns an outcome for each.
func Remove(ctx context.Context, e *engine.Engine, paths []string) []error {
	outcomes := make([]error, len(paths))
	entries := make([]catalog.Entry, len(paths))
	var removable []catalog.Entry
	for i, path := range paths {
		entries[i], outcomes[i] = EntryAt(e, path)
		if job := entries[i].Name; job.State == names.Leased {
			outcomes[i] = errs.EndLease.Errorf(errs.ErrInvalid, "job %s is leased", job.ID)
		} else if outcomes[i] == nil {
			removable = append(removable, entries[i])
		}
	}
	err := e.Forget(ctx)
	if err == nil {
		err = e.WithRoom(func() error { return retireReceipts(ctx, e, removable) })
	}
	if err == nil {
		err = e.Store.SyncOrigins(removable...)
	}
	var jobs []rule.Job
	if err == nil {
		jobs, err = readJobs(e, removable)
	}
	if err == nil {
		err = e.WithRoom(func() error { return removeLocked(ctx, e, jobs, entries, outcomes) })
	}
	for i := range outcomes {
		outcomes[i] = cmp.Or(err, MovedOn(outcomes[i]))
	}
	return outcomes
}

// retireReceipts waits until no rule needs any of the receipts among entries.
func retireReceipts(ctx context.Context, e *engine.Engine, entries []catalog.Entry) error {
	acked := slices.DeleteFunc(slices.Clone(entries), func(job catalog.Entry) bool {
		return job.Name.State != names.Receipt
	})
	return rule.WhileBusy(ctx, func() error {
		if len(acked) == 0 {
			return nil
		}
		free, err := e.Rules.Retire(acked)
		if err == nil && len(free) < len(acked) {
			return &rule.Busy{}
		}
		return err
	})
}

// readJobs gives only the name of a job that can have no record: a receipt, which has been retired, or
// one in a queue with no rules. So it does of one that is damaged, which its group then shows as missing.
func readJobs(e *engine.Engine, entries []catalog.Entry) (jobs []rule.Job, err error) {
	current, err := e.Settings.Get()
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		job := &store.Object{Entry: entry, Header: format.Header{ID: entry.Name.ID}}
		if current.Coordinated && entry.Name.State != names.Receipt {
			if read, err := e.Store.ReadHeader(entry); err == nil {
				job = read
			} else if !errs.Absent(err) && !errors.Is(err, errs.ErrCorrupt) {
				return nil, err
			}
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// removeLocked fails only if it has removed nothing.
func removeLocked(
	ctx context.Context, e *engine.Engine, jobs []rule.Job, entries []catalog.Entry, outcomes []error,
) error {
	txn, err := e.Intents.BeginWith(ctx, jobs...)
	if err != nil {
		return err
	}
	removal, err := txn.BeginRemoval(jobs)
	if err != nil {
		txn.Close()
		return err
	}
	unlink(ctx, e, entries, outcomes)
	gone := map[names.Path]bool{}
	for i, entry := range entries {
		gone[entry.Path] = gone[entry.Path] || outcomes[i] == nil
	}
	removal.Finish(gone)
	if slices.ContainsFunc(entries, func(job catalog.Entry) bool { return job.Name.State == names.Delayed }) {
		e.Recount()
	}
	txn.Close()
	var left []rule.Departure
	for _, job := range jobs {
		if gone[job.Path] {
			left = append(left, rule.Departure{Job: job})
		}
	}
	e.Rules.Left(ctx, left)
	return nil
}

// unlink removes the entries that have no outcome yet, and gives them one.
func unlink(ctx context.Context, e *engine.Engine, entries []catalog.Entry, outcomes []error) {
	bulk := e.Store.NewBulk()
	changes := make([]*store.Change, len(entries))
	for i, entry := range entries {
		switch {
		case outcomes[i] != nil:
		case entry.Name.State == 0: // a quarantined file has no name for a ticket to hold
			if _, outcomes[i] = e.Disk.Stat(entry.Path); outcomes[i] == nil {
				outcomes[i] = e.Disk.Erase(entry.Path.Dir, entry.Path.File)
			}
		default:
			changes[i], outcomes[i] = e.Rename(ctx, entry.Path, ticket.Transition{Operation: ticket.Remove, From: entry.Name})
			if outcomes[i] == nil {
				bulk.Add(changes[i])
			}
		}
	}
	removed, _ := bulk.Commit() // each has its own outcome
	for i, change := range changes {
		if change != nil {
			outcomes[i] = change.Outcome()
		}
	}
	var gone []names.Name
	for _, change := range removed {
		gone = append(gone, change.From)
		if change.From.Attempt > 0 {
			_ = history.Remove(e.Dir, change.From.ID) // or else it is swept
		}
	}
	attachments.Erase(e.Dir, gone...)
}

// RemoveMissing drops the records of a job that is not in the queue, and reports whether it had any.
func RemoveMissing(ctx context.Context, e *engine.Engine, id names.JobID) (bool, error) {
	if current, err := e.Settings.Get(); !current.Coordinated {
		return false, err
	}
	// A removal that was cut off may have left its absence without a barrier.
	if err := e.WithRoom(func() error { return e.Intents.Await(ctx, id) }); err != nil {
		return false, err
	}
	return e.Rules.DropMissing(ctx, id)
}
