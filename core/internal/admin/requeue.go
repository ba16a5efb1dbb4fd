package admin

import (
	"cmp"
	"context"
	"io"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// RequeueOptions is as the public type of that name.
type RequeueOptions struct {
	Priority *int16
	Front    bool
}

// RequeueAll makes the jobs at paths ready, and gives each one's new name. An error means that it tried none.
func RequeueAll(ctx context.Context, e *engine.Engine, paths []string, o RequeueOptions) ([]engine.Result, error) {
	if o.Front {
		if err := checkFront(e, len(paths)); err != nil {
			return nil, err
		}
	}
	results := make([]engine.Result, len(paths))
	var ready []names.Path
	for i, path := range paths {
		entry, err := requeue(ctx, e, path, o)
		results[i] = engine.Result{Err: MovedOn(err), Job: entry}
		if err == nil {
			ready = append(ready, entry.Path)
		}
	}
	if o.Front && len(ready) > 0 {
		err := PutAtFront(ctx, e, ready)
		for i := range results {
			results[i].Err = cmp.Or(results[i].Err, err)
		}
	}
	return results, nil
}

func requeue(ctx context.Context, e *engine.Engine, path string, o RequeueOptions) (catalog.Entry, error) {
	entry, err := EntryAt(e, path)
	switch job, priority := entry.Name, o.Priority; {
	case err != nil:
	case job.State == names.Ready && o.Front && priority == nil:
		_, err = e.Disk.Stat(entry.Path)
		return entry, err
	case catalog.Parked(job):
		const parked = "job %s waits for a group, a slot or its turn, and only that can free it"
		err = errs.Inspect.Errorf(errs.ErrInvalid, parked, job.ID)
	case job.State == names.Delayed && priority != nil:
		const fixed = "job %s is delayed and keeps its id, which holds its priority; requeue it without one"
		err = errs.New(errs.ErrInvalid, fixed, job.ID)
	case job.State == names.Delayed:
		t := ticket.Transition{Operation: ticket.Promote, From: job, To: ticket.Next(job, names.Ready)}
		return e.Catalog.EntryOf(t.To), e.Apply(ctx, entry.Path, t)
	case job.State == names.Dead || job.State == names.Receipt || job.State == 0:
		return replaceByCopy(ctx, e, entry, priority)
	default:
		const wrongState = "job %s cannot be requeued: its state is %s, not dead, acked, quarantine or delayed"
		err = errs.New(errs.ErrInvalid, wrongState, job.ID, job.State)
	}
	return catalog.Entry{}, err
}

func replaceByCopy(ctx context.Context, e *engine.Engine, entry catalog.Entry, priority *int16) (catalog.Entry, error) {
	if entry.Name.State == names.Receipt {
		held, err := e.Store.HoldReceipt(ctx, entry.Path)
		if err != nil {
			return catalog.Entry{}, err
		}
		defer held.Close()
	}
	old, err := e.Store.OpenVerified(ctx, entry)
	if err != nil {
		return catalog.Entry{}, err
	}
	defer old.Close()
	if old.Compact {
		const gone = "job %s was acked, and its payload is no longer kept; put it again"
		return catalog.Entry{}, errs.New(errs.ErrInvalid, gone, old.Name.ID)
	}
	if err := e.Forget(ctx); err != nil {
		return catalog.Entry{}, err
	}
	if err := e.Store.SyncOrigins(entry); err != nil {
		return catalog.Entry{}, err
	}
	txn, err := e.Intents.BeginWith(ctx, old)
	if err != nil {
		return catalog.Entry{}, err
	}
	defer txn.Close()
	original := Original{old.Header, old.Extension, old.Payload()}
	if original.Extension.Metadata, err = e.Rules.Inherit(ctx, old); err != nil {
		return catalog.Entry{}, err
	}
	staged, err := StageCopy(ctx, e, original, priority)
	if err != nil {
		return catalog.Entry{}, err
	}
	err = txn.Replace(old, staged)
	e.Recount()
	if err == nil {
		_ = history.Remove(e.Dir, old.Header.ID) // or else it is swept
		attachments.Erase(e.Dir, old.Name)
	}
	return e.Catalog.EntryOf(staged.To), err
}

// Original is a verified job that is to be copied.
type Original struct {
	Header    format.Header
	Extension format.Extension
	Payload   io.Reader
}

// StageCopy writes a job again under a new id, and checks that the payload is still what was verified.
func StageCopy(ctx context.Context, e *engine.Engine, job Original, priority *int16) (*store.Staged, error) {
	floor, err := e.Floor(ctx)
	if err != nil {
		return nil, err
	}
	id, extension := job.Header.ID, job.Extension
	extension.NotBefore = 0
	extension.Metadata = engine.With(extension.Metadata, engine.RequeuedFromKey, format.Text(id.String()))
	draft := store.Draft{Extension: extension, MaxAttempts: job.Header.MaxAttempts, Floor: floor}
	draft.MaxPayload = e.Format.MaxPayload
	if own, _, ordered := id.Order(); priority != nil {
		draft.Priority = *priority
	} else if ordered {
		draft.Priority = own
	}
	draft.ID = e.Store.IDOfCopy(id, draft.Priority)
	staged, err := e.Store.Stage(ctx, draft, job.Payload)
	if err == nil && staged.PayloadDigest != job.Header.PayloadDigest {
		staged.File.Discard()
		return nil, errs.New(errs.ErrCorrupt, "the payload of job %s changed while it was being copied", id)
	}
	return staged, err
}
