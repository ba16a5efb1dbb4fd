package core

import (
	"context"
	"errors"
	"io"
	"maps"
	"time"

	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/format"
)

// provenanceKey holds the id that a requeued job had before.
const provenanceKey = reservedPrefix + "requeued_from"

// RequeueOptions configures [Queue.Requeue]. The zero value, or nil, is the default.
type RequeueOptions struct {
	// Priority replaces the job's own. That of a delayed job cannot change.
	Priority *int16
}

// Requeue makes a job ready, and returns its id. A delayed job keeps its id. A dead one, or a
// quarantined one that verifies, gives way to a copy with a new id and fresh attempts, which takes over
// its key and its group. A crash leaves one of the two, never both.
func (q *Queue) Requeue(ctx context.Context, id JobID, options *RequeueOptions) (JobID, error) {
	result, err := q.withInspected(ctx, id, func(job Job) ([]Result, error) { return q.RequeueJobs(ctx, []Job{job}, options) })
	return result.ID, err
}

// RequeueJobs is [Queue.Requeue] for jobs from [Queue.Jobs]. Each result has the job's new id, and the
// error is as for [Batch.Commit].
func (q *Queue) RequeueJobs(ctx context.Context, jobs []Job, options *RequeueOptions) ([]Result, error) {
	results := make([]Result, len(jobs))
	for i, job := range jobs {
		entry, err := call(q, func() (store.Entry, error) { return q.requeue(ctx, job, orZero(options)) })
		if errs.Absent(err) {
			err = errMovedOn
		}
		results[i] = Result{Err: err, ID: entry.Name.ID, State: entry.Name.State, Path: entry.Path.String()}
	}
	return results, summarize(results)
}

func (q *Queue) requeue(ctx context.Context, job Job, options RequeueOptions) (store.Entry, error) {
	s := q.store
	entry, err := q.entryOf(job)
	switch state := entry.Name.State; {
	case err != nil:
		return store.Entry{}, err
	case store.Parked(entry.Name):
		return store.Entry{}, errs.New(ErrInvalid, "job %s waits for a group or a slot, and only that can free it; `steadq inspect` says which", job.ID)
	case state == Delayed && options.Priority != nil:
		return store.Entry{}, errs.New(ErrInvalid, "job %s is delayed and keeps its id, which holds its priority; requeue it without one", job.ID)
	case state == Delayed:
		t := ticket.Transition{Operation: ticket.Promote, From: entry.Name, To: ticket.Next(entry.Name, Ready)}
		return s.EntryOf(t.To), s.Finish(s.Begin(ctx, entry.Path, t))
	case state != Dead && state != 0:
		return store.Entry{}, errs.New(ErrInvalid, "job %s cannot be requeued: its state is %s, not dead, quarantine or delayed", job.ID, state)
	}
	old, err := s.OpenVerified(ctx, entry)
	if err != nil {
		return store.Entry{}, err
	}
	defer old.Close()
	staged, err := q.stageCopy(ctx, old.Header, old.Extension, old.Payload(), options)
	if err != nil {
		return store.Entry{}, err
	}
	if err = q.forgetting(ctx, func() error { return q.coord.Replace(ctx, old, staged) }); err != nil {
		staged.File.Discard()
		return s.EntryOf(staged.To), err
	}
	_ = history.Remove(s, old.Header.ID) // or else it is swept
	return s.EntryOf(staged.To), nil
}

// stageCopy writes a job again under a new id, and checks that the payload is still what was verified.
func (q *Queue) stageCopy(ctx context.Context, header format.Header, extension format.Extension, payload io.Reader, options RequeueOptions) (*store.Staged, error) {
	floor, err := q.store.Floor(ctx)
	if err != nil {
		return nil, err
	}
	draft := store.Draft{Extension: extension, MaxAttempts: header.MaxAttempts, Floor: floor, MaxPayload: q.store.Format.MaxPayload}
	draft.Extension.NotBefore, draft.Extension.Metadata = 0, Metadata{}
	maps.Copy(draft.Extension.Metadata, extension.Metadata)
	draft.Extension.Metadata[provenanceKey] = Text(header.ID.String())
	if priority, _, ordered := header.ID.Order(); options.Priority != nil {
		draft.Priority = *options.Priority
	} else if ordered {
		draft.Priority = priority
	}
	staged, err := q.store.Stage(ctx, draft, payload)
	if err == nil && staged.PayloadDigest != header.PayloadDigest {
		staged.File.Discard()
		return nil, errs.New(ErrCorrupt, "the payload of job %s changed while it was being copied", header.ID)
	}
	return staged, err
}

// RequeueFile adds a copy of a job file from outside the queue, such as one in lost+found, if it
// verifies. A job that has no key is given one, so that doing this twice within a week adds one job.
func (q *Queue) RequeueFile(ctx context.Context, file io.ReaderAt, size int64, options *RequeueOptions) (JobID, error) {
	const keyTTL = 7 * 24 * time.Hour
	record, err := Verify(file, size, &VerifyOptions{Deep: true})
	if err != nil {
		return JobID{}, err
	} else if record.Job == nil {
		return JobID{}, errs.New(ErrInvalid, "the file belongs to a queue, but is not a job")
	}
	header, extension := *record.Job, *record.Extension
	if job, err := q.Inspect(ctx, header.ID); err == nil && job.State != Quarantine {
		return JobID{}, errs.New(ErrExists, "job %s is not lost: its state in %s is %s", job.ID, q.Dir(), job.State)
	} else if err != nil && !errors.Is(err, ErrNotFound) {
		return JobID{}, err
	}
	ties := coord.TiesOf(extension.Metadata)
	if ties.Key == "" && !ties.Unique {
		ties.Key, ties.KeyTTL = "requeued "+header.ID.String(), keyTTL
	}
	extension.Metadata = Metadata{}
	maps.Copy(extension.Metadata, record.Extension.Metadata)
	ties.AddTo(extension.Metadata)
	payload := io.NewSectionReader(file, size-int64(header.PayloadLength), int64(header.PayloadLength))
	result, err := q.single(func(b *Batch) (Pending, error) {
		return b.add(func() (operation, error) {
			staged, err := q.stageCopy(ctx, header, extension, payload, orZero(options))
			return operation{ctx: ctx, staged: staged, ties: ties}, err
		})
	})
	if err == nil && ties.Group != "" {
		_ = q.Remove(ctx, header.ID) // or else the group shows it as missing
	}
	return result.ID, err
}
