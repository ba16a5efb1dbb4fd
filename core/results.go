package core

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/steadq-go/steadq/core/internal/admin"
	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/catalog"
)

// ResultWriter returns the writer of the job's result, which is empty until it is written to. Ack makes the result
// durable before it marks the job done, and any other settlement drops it.
//
// Past the queue's MaxResult a write fails with [ErrInvalid]. After any failure to keep the result, Ack fails too,
// until [Lease.SetResult] begins another. A repeated ack never changes a result.
func (l *Lease) ResultWriter() io.Writer {
	l.lease.BeginResult()
	return resultWriter{l}
}

type resultWriter struct{ l *Lease }

func (w resultWriter) Write(p []byte) (int, error) { return w.l.lease.WriteResult(p, false) }

// SetResult replaces whatever has been written to [Lease.ResultWriter].
func (l *Lease) SetResult(result []byte) error {
	_, err := l.lease.WriteResult(result, true)
	return err
}

// ResultWriter is as for a [Lease]. The result is kept if the handler returns nil; if it cannot be, the attempt fails.
func (t *Task) ResultWriter() io.Writer { return t.lease.ResultWriter() }

// SetResult replaces whatever has been written to [Task.ResultWriter].
func (t *Task) SetResult(result []byte) error { return t.lease.SetResult(result) }

// NoResultError says why a job that exists has no result.
type NoResultError struct {
	ID JobID
	// State is [Receipt] if it was acked without one, [Dead] or [Quarantine] if it failed, and otherwise that of a
	// job which is not finished.
	State State
}

func (e *NoResultError) Error() string {
	switch e.State {
	case Receipt:
		return fmt.Sprintf("job %s was acked without a result", e.ID)
	case Dead:
		return fmt.Sprintf("job %s is dead", e.ID)
	case Quarantine:
		return fmt.Sprintf("job %s is in quarantine", e.ID)
	}
	return fmt.Sprintf("job %s is not finished: it is %s", e.ID, e.State)
}

// OpenResult returns the result of the attempt that acked a job, checked against its digest. Close it. A result lasts
// as long as its receipt. The error is [ErrNotFound] if there is no such job, and a [*NoResultError] if it has none.
func (q *Queue) OpenResult(ctx context.Context, id JobID) (PayloadReader, error) {
	return call(q, func() (PayloadReader, error) {
		job, err := q.engine.Results.Find(ctx, id)
		if err != nil {
			return nil, err
		}
		return q.openResult(ctx, job)
	})
}

// WaitResult is [Queue.OpenResult] once the job is finished. If it already is, it answers even though ctx has ended.
func (q *Queue) WaitResult(ctx context.Context, id JobID) (result PayloadReader, err error) {
	err = q.runUntilClosed(ctx, func(ctx context.Context) error {
		job, err := q.engine.Results.Await(ctx, id)
		if err == nil {
			result, err = q.openResult(q.engine.Closing(), job)
		}
		return err
	})
	return result, err
}

func (q *Queue) openResult(ctx context.Context, job catalog.Entry) (PayloadReader, error) {
	if job.Name.State != Receipt {
		return nil, &NoResultError{job.Name.ID, job.Name.State}
	}
	result, err := attachments.OpenResult(ctx, q.dir, job)
	if errors.Is(err, attachments.ErrNone) {
		return nil, &NoResultError{job.Name.ID, Receipt}
	} else if err != nil {
		return nil, err
	}
	return q.newReader(result.SectionReader, result), nil
}

// Members returns the ids of a group's members, in the order of delivery. One that is acked is among them for as
// long as its receipt is kept, so a job that waited for the group can read their results.
func (q *Queue) Members(ctx context.Context, group string) ([]JobID, error) {
	return call(q, func() ([]JobID, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return admin.Members(q.engine, group)
	})
}
