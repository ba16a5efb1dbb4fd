package core

import (
	"context"
	"io"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/query"
	"github.com/steadq-go/steadq/core/internal/rules/sequence"
	"github.com/steadq-go/steadq/core/internal/store"
)

// Inspect describes a job in any state, or fails with [ErrNotFound]. If its header is damaged the
// error is [ErrCorrupt], and the Job holds what its name says.
func (q *Queue) Inspect(ctx context.Context, id JobID) (Job, error) {
	return call(q, func() (Job, error) {
		found, err := query.Inspect(ctx, q.dir, id)
		job := q.jobOf(found)
		if job.BlockedBy == BlockedByOrder {
			job.Behind = sequence.Head(ctx, q.dir, job.OrderKey)
		}
		return job, err
	})
}

// PayloadReader reads a payload or a result that has been checked against its digest.
type PayloadReader interface {
	io.ReadSeekCloser
	io.ReaderAt
	Size() int64
}

type payloadReader struct {
	*io.SectionReader
	q    *Queue
	file interface{ Close() }
}

type openPayload struct {
	q        *Queue
	contents *io.SectionReader
}

func (p openPayload) ReadAt(buf []byte, offset int64) (int, error) {
	return call(p.q, func() (int, error) { return p.contents.ReadAt(buf, offset) })
}

func (q *Queue) newPayloadReader(o *store.Object) PayloadReader { return q.newReader(o.Payload(), o) }

func (q *Queue) newReader(contents *io.SectionReader, file interface{ Close() }) PayloadReader {
	return payloadReader{io.NewSectionReader(openPayload{q, contents}, 0, contents.Size()), q, file}
}

func (p payloadReader) Close() error {
	p.q.engine.CloseObject(p.file)
	return nil
}

// OpenPayload reads a job's payload without leasing it. The reader works, whatever becomes of the
// job, until it or the queue is closed.
func (q *Queue) OpenPayload(ctx context.Context, id JobID) (PayloadReader, error) {
	return call(q, func() (PayloadReader, error) {
		o, err := query.OpenVerified(ctx, q.dir, id)
		if err != nil {
			return nil, err
		}
		return q.newPayloadReader(o), nil
	})
}

// FindID returns the id that text stands for: all of it, or a prefix or suffix that only one job
// has, in either case.
func (q *Queue) FindID(ctx context.Context, text string) (JobID, error) {
	part := strings.ToLower(strings.TrimSpace(text))
	const idDigits = 2 * len(JobID{})
	if part == "" || len(part) > idDigits || strings.Trim(part, "0123456789abcdef") != "" {
		return JobID{}, errs.New(ErrInvalid, "%q is not a job id: that is 32 hex digits, or the first or last few of them",
			text)
	} else if len(part) == idDigits {
		return ParseJobID(part)
	}
	return call(q, func() (JobID, error) { return query.FindID(ctx, q.dir, part, text) })
}
