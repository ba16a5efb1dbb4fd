package core

import (
	"context"
	"errors"
	"io"
	"maps"
	"time"

	"github.com/steadq-go/steadq/core/internal/admin"
	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
)

// RequeueOptions configures [Queue.Requeue]. The zero value, or nil, is the default.
type RequeueOptions struct {
	// Priority replaces the job's own. That of a delayed job cannot change.
	Priority *int16
}

// Requeue makes a job ready, and returns its id. A delayed job keeps its id. A dead one, an acked
// one whose payload is still kept, or a quarantined one that verifies, gives way to a copy with a new id
// and fresh attempts, which takes over its key and its group. A crash leaves one of the two, never both.
func (q *Queue) Requeue(ctx context.Context, id JobID, options *RequeueOptions) (JobID, error) {
	result, err := q.withInspected(ctx, id, func(job Job) ([]Result, error) {
		return q.RequeueJobs(ctx, []Job{job}, options)
	})
	return result.ID, err
}

// RequeueJobs is [Queue.Requeue] for jobs from [Queue.Jobs]. Each result has the job's new id, and the
// error is as for [Batch.Commit].
func (q *Queue) RequeueJobs(ctx context.Context, jobs []Job, options *RequeueOptions) ([]Result, error) {
	results := make([]Result, len(jobs))
	for i, job := range jobs {
		entry, err := call(q, func() (catalog.Entry, error) {
			return admin.Requeue(ctx, q.engine, job.Path, orZero(options).Priority)
		})
		results[i] = q.resultOf(engine.Result{Err: admin.MovedOn(err), Job: entry})
	}
	return results, summarize(results)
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
	original := admin.Original{Header: header, Extension: extension, Payload: q.engine.CallbackReader(payload)}
	id, err := call(q, func() (JobID, error) {
		staged, err := admin.StageCopy(ctx, q.engine, original, orZero(options).Priority)
		if err != nil {
			return JobID{}, err
		}
		put := q.engine.PutStaged(ctx, staged)
		return put.Job.Name.ID, put.Err
	})
	if err == nil && ties.Group != "" {
		_ = q.Remove(ctx, header.ID) // or else the group shows it as missing
	}
	return id, err
}
