package core

import (
	"context"
	"errors"
	"io"
	"maps"
	"time"

	"github.com/steadq-go/steadq/core/internal/admin"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/rules/keys"
	"github.com/steadq-go/steadq/names"
)

// RequeueOptions configures [Queue.Requeue]. The zero value, or nil, is the default.
type RequeueOptions struct {
	// Priority replaces the job's own. That of a delayed job cannot change.
	Priority *int16
	// Front has the job claimed next, before any priority, but after those that are at the front already,
	// of which there can be 256. It holds for one attempt, and also takes a job that is ready.
	Front bool
}

// Requeue makes a job ready, and returns its id. A delayed job keeps its id. A dead one, an acked
// one whose payload is still kept, or a quarantined one that verifies, gives way to a copy with a new id
// and fresh attempts, which takes over its key and its group. A crash leaves one of the two, never both.
// The new id ends in the same ten digits as the old, so [Queue.FindID] leads from one to the other.
func (q *Queue) Requeue(ctx context.Context, id JobID, options *RequeueOptions) (JobID, error) {
	result, err := q.withInspected(ctx, id, func(job Job) ([]Result, error) {
		return q.RequeueJobs(ctx, []Job{job}, options)
	})
	return result.ID, err
}

// RequeueJobs is [Queue.Requeue] for jobs from [Queue.Jobs]. Each result has the job's new id, and the
// error is as for [Batch.Commit].
func (q *Queue) RequeueJobs(ctx context.Context, jobs []Job, options *RequeueOptions) ([]Result, error) {
	paths, results := make([]string, len(jobs)), make([]Result, len(jobs))
	for i, job := range jobs {
		paths[i] = job.Path
	}
	err := q.run(func() error {
		requeued, err := admin.RequeueAll(ctx, q.engine, paths, admin.RequeueOptions(orZero(options)))
		for i, result := range requeued {
			results[i] = q.resultOf(result)
		}
		return err
	})
	for i := 0; err != nil && i < len(results); i++ {
		results[i].Err = err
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
	extension.Metadata = Metadata{}
	maps.Copy(extension.Metadata, record.Extension.Metadata)
	if keys.Of(extension.Metadata) == (keys.Options{}) {
		if err := (keys.Options{Key: "requeued " + header.ID.String(), TTL: keyTTL}).AddTo(extension.Metadata); err != nil {
			return JobID{}, err
		}
	}
	payload := io.NewSectionReader(file, size-int64(header.PayloadLength), int64(header.PayloadLength))
	original := admin.Original{Header: header, Extension: extension, Payload: q.engine.CallbackReader(payload)}
	id, err := call(q, func() (JobID, error) {
		staged, err := admin.StageCopy(ctx, q.engine, original, orZero(options).Priority)
		if err != nil {
			return JobID{}, err
		}
		put := q.engine.PutStaged(ctx, staged)
		if put.Err == nil && orZero(options).Front {
			put.Err = admin.PutAtFront(ctx, q.engine, []names.Path{put.Job.Path})
		}
		return put.Job.Name.ID, put.Err
	})
	if err == nil && groups.Of(extension.Metadata).Group != "" {
		_ = q.Remove(ctx, header.ID) // or else the group shows it as missing
	}
	return id, err
}
