package core

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Inspect describes a job in any state, or fails with [ErrNotFound]. If its header is damaged the
// error is [ErrCorrupt], and the Job holds what its name says.
func (q *Queue) Inspect(ctx context.Context, id JobID) (Job, error) {
	return call(q, func() (job Job, err error) {
		err = q.store.WithJob(ctx, id, func(entry store.Entry) error {
			o, err := q.store.Open(entry)
			if job = q.withName(Job{}, entry); err == nil {
				job = q.describe(o)
				job.Preview, err = payloadHead(o, filterSpan)
			}
			o.Close()
			return err
		})
		if !errors.Is(err, ErrNotFound) {
			return job, err
		}
		file, found, searchErr := q.store.FindQuarantined(id)
		if !found {
			return Job{}, cmp.Or(searchErr, err)
		}
		job, err = q.describeQuarantined(file)
		job.ID = id
		return job, err
	})
}

// describeQuarantined gives as much of the header as is valid.
func (q *Queue) describeQuarantined(file store.Quarantined) (Job, error) {
	var job Job
	o, err := q.store.Open(store.Entry{Path: file.Path})
	if err == nil {
		o.Name = names.Name{ID: o.Header.ID, MaxAttempts: o.Header.MaxAttempts}
		job = q.describe(o)
		o.Close()
	} else if errors.Is(err, ErrCorrupt) {
		job.ID, err = q.store.ClaimedID(file.Path)
	}
	if info, statErr := q.store.Disk.Stat(file.Path); job.Created.IsZero() && statErr == nil {
		job.Created = info.Modified
	}
	job.State, job.Path, job.QuarantineReason = Quarantine, file.Path.String(), file.Reason
	return job, err
}

// PayloadReader reads a payload that has been checked against its digest.
type PayloadReader interface {
	io.ReadSeekCloser
	io.ReaderAt
	Size() int64
}

type payloadReader struct {
	*io.SectionReader
	q      *Queue
	object *store.Object
}

type openPayload struct {
	q      *Queue
	object *store.Object
}

func (p openPayload) ReadAt(buf []byte, offset int64) (int, error) {
	return call(p.q, func() (int, error) { return p.object.Payload().ReadAt(buf, offset) })
}

func (q *Queue) newPayloadReader(o *store.Object) PayloadReader {
	return payloadReader{io.NewSectionReader(openPayload{q, o}, 0, o.Payload().Size()), q, o}
}

func (p payloadReader) Close() error {
	_ = p.q.run(func() error { // closing the queue has closed everything
		p.object.Close()
		return nil
	})
	return nil
}

// OpenPayload reads a job's payload without leasing it. The reader works, whatever becomes of the
// job, until it or the queue is closed.
func (q *Queue) OpenPayload(ctx context.Context, id JobID) (PayloadReader, error) {
	return call(q, func() (PayloadReader, error) {
		var o *store.Object
		err := q.store.WithJob(ctx, id, func(entry store.Entry) (err error) {
			o, err = q.store.OpenVerified(ctx, entry)
			return err
		})
		if err != nil {
			return nil, err
		} else if o.Compact {
			return nil, errs.New(ErrNotFound, "job %s is done, and its receipt has been compacted, which drops the payload", id)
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
		return JobID{}, errs.New(ErrInvalid, "%q is not a job id: that is 32 hex digits, or the first or last few of them", text)
	} else if len(part) == idDigits {
		return ParseJobID(part)
	}
	return call(q, func() (match JobID, err error) {
		found := false
		consider := func(id JobID, digits string) error {
			if !strings.HasPrefix(digits, part) && !strings.HasSuffix(digits, part) {
				return nil
			} else if found && match != id {
				return errs.New(ErrInvalid, "%q fits both %s and %s; give more digits (the last ones differ most)", text, match, id)
			}
			match, found = id, true
			return nil
		}
		for _, state := range store.JobStates {
			for job, err := range q.store.Walk(ctx, state) {
				if err == nil {
					err = consider(job.Name.ID, job.Path.File[:idDigits])
				}
				if err != nil {
					return JobID{}, err
				}
			}
		}
		for file, err := range q.store.WalkQuarantine() {
			if err != nil {
				return JobID{}, err
			}
			// A file that cannot be read has no id, and must not hide the jobs that have one.
			if id, unreadable := q.store.ClaimedID(file.Path); unreadable == nil {
				if err := consider(id, id.String()); err != nil {
					return JobID{}, err
				}
			}
		}
		if !found {
			err = errs.New(ErrNotFound, "no job in %s has an id that begins or ends with %q", q.Dir(), text)
		}
		return match, err
	})
}
