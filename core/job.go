package core

import (
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/coord"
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
	LeasedAt         time.Time // when it was claimed
	LeaseExpires     time.Time // in the past if the lease only waits to be reaped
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
	PayloadDigest format.Digest // SHA-256
	RequeuedFrom  JobID         // the id that it had before [Queue.Requeue] copied it

	// Preview is the start of the payload, unverified: 4 KiB from [Queue.Inspect], or [Filter.Preview].
	Preview []byte

	// These are as in [JobOptions].
	Key, LimitKey, Group, After string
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
)

// Metadata keys of the queue's own.
const (
	reservedPrefix = "steadq."
	timeoutKey     = reservedPrefix + "timeout"
)

func isReserved(key string) bool { return strings.HasPrefix(key, reservedPrefix) }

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
		ContentType: o.Extension.ContentType, Metadata: withoutReserved(o.Extension.Metadata), ProducerID: o.Extension.ProducerID,
		TraceContext: o.Extension.TraceContext, PayloadDigest: o.Header.PayloadDigest,
	}
	if o.Header.Created != 0 {
		job.Created = wall.Time(o.Header.Created)
	}
	if o.Extension.NotBefore != 0 {
		job.NotBefore = wall.Time(o.Extension.NotBefore)
	}
	if nanos, ok := o.Extension.Metadata[timeoutKey].Int(); ok {
		job.Timeout = time.Duration(nanos)
	}
	if text, ok := o.Extension.Metadata[provenanceKey].Text(); ok {
		job.RequeuedFrom, _ = ParseJobID(text) // zero if another program wrote nonsense
	}
	if age, known := q.store.SinceClaim(o.Name); known {
		job.LeasedAt = q.store.Sys.Now().Add(-age)
	} else if o.Name.State == Leased {
		job.LeasedAt = o.Info.Changed // of its last renewal
	}
	ties := coord.TiesOf(o.Extension.Metadata)
	job.Key, job.Unique, job.Group, job.After = ties.Key, ties.Unique, ties.Group, ties.After
	job.LimitKey, job.Limit, job.KeyTTL = ties.LimitKey, ties.Limit, ties.KeyTTL
	if job.KeyTTL == 0 && (job.Key != "" || job.Unique) {
		job.KeyTTL = -1
	}
	if store.Parked(o.Name) {
		if job.BlockedBy = BlockedByLimit; ties.WaitsForGroup(o.Name.NotBefore) {
			job.BlockedBy = BlockedByGroup
		}
	}
	return q.withName(job, o.Entry)
}

func (q *Queue) withName(job Job, entry store.Entry) Job {
	name := entry.Name
	job.ID, job.State, job.Path, job.DeadReason = name.ID, name.State, entry.Path.String(), name.Reason
	job.Generation, job.Attempt, job.MaxAttempts = name.Generation, name.Attempt, name.MaxAttempts
	if priority, _, ordered := name.ID.Order(); ordered {
		job.Priority = priority
	}
	switch sys := q.store.Sys; {
	case name.State == Delayed && !store.Parked(name):
		job.NotBefore = wall.Time(name.NotBefore)
	case name.State == Leased && name.Boot == q.store.Disk.Boot:
		job.LeaseExpires = sys.Now().Add(time.Duration(name.BootDeadline) - sys.Boottime())
	case name.State == Leased:
		job.LeaseExpires = wall.Time(min(name.WallDeadline, wall.Nanos(sys.Now().Add(-sys.Boottime()))))
	}
	return job
}
