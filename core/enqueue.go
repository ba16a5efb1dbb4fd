package core

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/format"
)

const (
	defaultContentType = "application/octet-stream"
)

// JobOptions describes a new job. The zero value, or nil, is the default.
type JobOptions struct {
	// ContentType is 1 to 255 printable ASCII bytes. Default "application/octet-stream".
	ContentType string
	// MaxAttempts is how many leases the job may use up before it is dead. Default: the queue's, or 3.
	MaxAttempts uint32
	// Priority orders delivery. Lower runs first, as with nice. Default 0.
	Priority int16
	// Delay holds the job back for a time. Default: the queue's, or none. A negative one means none.
	Delay time.Duration
	// NotBefore holds it back until a time; one after July 2554 cannot be stored, and is refused. Jobs
	// with the same time keep the order of their puts. Set this or Delay, not both.
	NotBefore time.Time
	// Timeout limits each attempt under [Queue.Work], in place of the worker's own limit.
	Timeout time.Duration
	// Block waits for room, until the context ends, where the put would fail with [ErrFull].
	Block bool

	Metadata     Metadata
	ProducerID   string // up to 255 bytes
	TraceContext []byte // up to 1,024 bytes
	// Result asks a worker that runs commands to keep the job's stdout. See [Queue.WaitResult].
	Result bool

	// The keys and group names below are any text of up to 255 bytes.

	// Key makes the put idempotent. While a job with this key is waiting, leased or dead, and for
	// KeyTTL after its ack, another put adds nothing and succeeds with that job's id. [Queue.Put] tells
	// the two apart.
	Key string
	// Unique is Key, with the payload as the key.
	Unique bool
	// KeyTTL is at most 7 days. Default 5 min. A negative one frees the key at the ack.
	KeyTTL time.Duration
	// KeyUntil, if [KeyUntilLeased], frees the key as soon as the job is claimed, so that a put during its
	// run is not dropped. A job that is then retried does not take the key back.
	KeyUntil KeyUntil
	// LimitKey lets at most Limit jobs with this key be leased at once, over all processes.
	LimitKey string
	// Limit is at most 1,000. Default 1.
	Limit int
	// Group makes the job a member of a group.
	Group string
	// After holds the job back until every member of that group is acked or removed.
	After string

	// The first use of KeyUntil or of the options below raises [Queue.MinRelease] to 2.

	// OrderKey runs the jobs with this key one at a time, in the order of their puts, whatever their
	// priorities. A dead one holds the rest until it is requeued, which keeps its place, or removed.
	OrderKey string
	// RateKey holds the claims of the jobs with this key to Rate, over all processes.
	RateKey string
	Rate    Rate
	// Expire makes the job dead, as [Expired], if it has not been started so long after its put.
	Expire time.Duration
}

// Enqueue adds a job. When it returns nil the job will survive a power cut. With an
// [*UnknownOutcomeError] it also returns the id that the job has if it exists.
func (q *Queue) Enqueue(ctx context.Context, payload []byte, options *JobOptions) (JobID, error) {
	return q.EnqueueReader(ctx, bytes.NewReader(payload), options)
}

// EnqueueReader is Enqueue for a payload of any size, in constant memory. If reading fails, no job
// is added.
func (q *Queue) EnqueueReader(ctx context.Context, payload io.Reader, options *JobOptions) (JobID, error) {
	result := q.put(ctx, payload, options)
	return result.Job.Name.ID, publicError(result.Err)
}

// Put is EnqueueReader with the whole [Result], which says whether the job was a duplicate.
func (q *Queue) Put(ctx context.Context, payload io.Reader, options *JobOptions) (Result, error) {
	result := q.resultOf(q.put(ctx, payload, options))
	return result, result.Err
}

func (q *Queue) put(ctx context.Context, payload io.Reader, options *JobOptions) engine.Result {
	job, err := options.newJob()
	if err != nil {
		return engine.Result{Err: err}
	}
	return q.engine.Put(ctx, job, payload)
}

// newJob checks the options.
func (o *JobOptions) newJob() (engine.NewJob, error) {
	if o == nil {
		return engine.NewJob{Extension: format.Extension{ContentType: defaultContentType}}, nil
	}
	metadata, err := o.metadata()
	return engine.NewJob{
		Extension: format.Extension{
			ContentType:  cmp.Or(o.ContentType, defaultContentType),
			Metadata:     metadata,
			ProducerID:   o.ProducerID,
			TraceContext: o.TraceContext,
		},
		Priority: o.Priority, MaxAttempts: o.MaxAttempts, Delay: o.Delay, At: o.NotBefore, Block: o.Block,
	}, err
}

// metadata returns the caller's metadata with the options that are stored in it.
func (o JobOptions) metadata() (Metadata, error) {
	switch {
	case o.Delay > 0 && !o.NotBefore.IsZero():
		return nil, errs.New(ErrInvalid, "a job cannot have both a delay and a time; give one")
	case o.Timeout < 0:
		return nil, errs.New(ErrInvalid, "the timeout %v is negative", o.Timeout)
	}
	for key := range o.Metadata {
		if isReserved(key) {
			const own = "metadata key %q: keys that begin with %q are the queue's own; choose another"
			return nil, errs.New(ErrInvalid, own, key, engine.ReservedPrefix)
		}
	}
	if o.Result {
		o.Metadata = engine.With(o.Metadata, engine.ResultKey, Bool(true))
	}
	metadata := Metadata{}
	maps.Copy(metadata, o.Metadata)
	if o.Timeout != 0 {
		metadata[engine.TimeoutKey] = Int(int64(o.Timeout))
	}
	return metadata, o.addRules(metadata)
}
