package core

import (
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/query"
	"github.com/steadq-go/steadq/core/internal/schedule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Job describes a job at one moment. A field that does not apply to its state is zero.
type Job struct {
	ID          JobID
	State       State
	Path        string // relative to the queue
	Priority    int16
	Generation  uint64 // how many transitions it has made
	Attempt     uint32 // how many times it has been leased
	MaxAttempts uint32

	NotBefore        time.Time // when it is due: its next time if it is delayed, else its first
	BlockedBy        Blocker
	Behind           JobID     // with [BlockedByOrder], from [Queue.Inspect]: the job whose turn it is
	LeasedAt         time.Time // when it was claimed
	LeaseExpires     time.Time // in the past if the lease only waits to be reaped
	Progress         Progress  // of a leased job, from [Queue.Inspect] and [Queue.Jobs]
	DeadReason       DeadReason
	QuarantineReason names.QuarantineReason

	Size           int64 // of the payload
	EnvelopeDigest format.Digest
	// Compacted marks a receipt that has lost its payload, and the fields below.
	Compacted bool

	Created       time.Time
	ContentType   string
	Metadata      Metadata // as it was put: the queue's own keys are the other fields
	ProducerID    string
	TraceContext  []byte
	Timeout       time.Duration
	Result        bool          // whether its producer has asked for one
	PayloadDigest format.Digest // SHA-256
	RequeuedFrom  JobID         // the id that it had before [Queue.Requeue] copied it

	// Schedule names the [Schedule] that made the job, if one did, for the time ScheduledFor.
	Schedule     string
	ScheduledFor time.Time

	// Preview is the start of the payload, unverified: 4 KiB from [Queue.Inspect], or [Filter.Preview].
	Preview []byte

	// These are as in [JobOptions].
	Key, LimitKey, Group, After string
	OrderKey, RateKey           string
	KeyUntil                    KeyUntil
	Rate                        Rate
	Expire                      time.Duration
	Unique                      bool
	KeyTTL                      time.Duration
	Limit                       int
}

// Blocker is what a delayed job waits for, if not for a time.
type Blocker string

// The blockers.
const (
	BlockedByGroup Blocker = "group" // the one named by Job.After
	BlockedByLimit Blocker = "limit" // a slot under Job.LimitKey
	BlockedByOrder Blocker = "order" // an earlier job with Job.OrderKey
	BlockedByRate  Blocker = "rate"  // the rate of Job.RateKey, until Job.NotBefore
)

func isReserved(key string) bool { return strings.HasPrefix(key, engine.ReservedPrefix) }

// withoutReserved leaves what a caller can pass back in [JobOptions].
func withoutReserved(all Metadata) Metadata {
	var own Metadata
	for key, value := range all {
		if isReserved(key) {
			continue
		} else if own == nil {
			own = make(Metadata, len(all))
		}
		own[key] = value
	}
	return own
}

// describe adds what a job's header says to what its name says.
func (q *Queue) describe(o *store.Object) Job {
	job := Job{
		Size: int64(o.Header.PayloadLength), EnvelopeDigest: o.Header.EnvelopeDigest, Compacted: o.Compact,
		ContentType: o.Extension.ContentType, Metadata: withoutReserved(o.Extension.Metadata),
		ProducerID: o.Extension.ProducerID, TraceContext: o.Extension.TraceContext, PayloadDigest: o.Header.PayloadDigest,
	}
	if o.Header.Created != 0 {
		job.Created = wall.Time(o.Header.Created)
	}
	if o.Extension.NotBefore != 0 {
		job.NotBefore = wall.Time(o.Extension.NotBefore)
	}
	job.Result, _ = o.Extension.Metadata[engine.ResultKey].Bool()
	job.Timeout = engine.Timeout(o.Extension.Metadata)
	job.Schedule, job.ScheduledFor = schedule.Origin(o.Extension.Metadata)
	if text, ok := o.Extension.Metadata[engine.RequeuedFromKey].Text(); ok {
		job.RequeuedFrom, _ = ParseJobID(text) // zero if another program wrote nonsense
	}
	if age, known := q.dir.Store.SinceClaim(o.Name); known {
		job.LeasedAt = q.dir.Sys.Now().Add(-age)
	} else if o.Name.State == Leased {
		job.LeasedAt = o.Info.Changed // of its last renewal
	}
	describeRules(&job, o)
	return q.withName(job, o.Entry)
}

func (q *Queue) withName(job Job, entry catalog.Entry) Job {
	name := entry.Name
	job.ID, job.State, job.Path, job.DeadReason = name.ID, name.State, entry.Path.String(), name.Reason
	job.Generation, job.Attempt, job.MaxAttempts = name.Generation, name.Attempt, name.MaxAttempts
	if priority, _, ordered := name.ID.Order(); ordered {
		job.Priority = priority
	}
	if name.State == Delayed && !catalog.Parked(name) {
		job.NotBefore = wall.Time(name.NotBefore)
	} else if name.State == Leased {
		job.LeaseExpires = q.dir.Store.LeaseEnds(name)
	}
	return job
}

// jobOf describes a job that may be damaged or quarantined.
func (q *Queue) jobOf(found query.Job) Job {
	var job Job
	if found.File != nil {
		job = q.describe(found.File)
	}
	job = q.withName(job, found.Entry)
	job.Preview, job.QuarantineReason = found.Preview, found.Quarantine
	if job.Created.IsZero() {
		job.Created = found.Modified
	}
	if job.State == Leased {
		job.Progress = q.progressOf(job.ID, job.Attempt, job.LeasedAt)
	}
	return job
}
