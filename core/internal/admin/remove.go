package admin

import (
	"cmp"
	"context"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// RemoveAtOnce bounds how many jobs one call of Remove is given, and so how long it holds its locks.
const RemoveAtOnce = 1024

// Remove deletes the jobs at these paths under shared barriers, and returns an outcome for each.
func Remove(ctx context.Context, e *engine.Engine, paths []string) []error {
	outcomes := make([]error, len(paths))
	entries := make([]catalog.Entry, len(paths))
	var acked, unfinished []catalog.Entry
	for i, path := range paths {
		entries[i], outcomes[i] = EntryAt(e, path)
		switch job := entries[i].Name; {
		case outcomes[i] != nil:
		case job.State == names.Leased:
			outcomes[i] = errs.EndLease.Errorf(errs.ErrInvalid, "job %s is leased", job.ID)
		case job.State == names.Receipt:
			acked = append(acked, entries[i])
		default:
			unfinished = append(unfinished, entries[i])
		}
	}
	err := e.Forget(ctx)
	if err == nil {
		err = e.WithRoom(func() error { return e.Rules.RecordAllAcks(ctx, acked) })
	}
	if err == nil {
		err = e.WithRoom(func() error {
			return e.Rules.Removing(ctx, unfinished, func() error {
				unlink(ctx, e, entries, outcomes)
				return nil
			})
		})
	}
	for i := range outcomes {
		outcomes[i] = cmp.Or(err, MovedOn(outcomes[i]))
	}
	return outcomes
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
	return e.Rules.Leave(ctx, id)
}
