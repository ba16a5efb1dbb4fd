package core

import (
	"encoding/json"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// handle is a lease as JSON, in the form that the original reads and writes.
type handle struct {
	QueueRoot      string        `json:"queue_root"`
	QueueID        QueueID       `json:"queue_id"`
	JobID          JobID         `json:"job_id"`
	Generation     uint64        `json:"generation"`
	Attempt        uint32        `json:"attempt"`
	MaxAttempts    uint32        `json:"maximum_attempts"`
	Token          names.Token   `json:"token"`
	Boot           names.BootID  `json:"boot_id"`
	BootDeadline   uint64        `json:"expires_boottime_ns"`
	WallDeadline   uint64        `json:"expires_wall_ns"`
	Device         uint64        `json:"expected_dev"`
	Inode          uint64        `json:"expected_inode"`
	Path           string        `json:"exact_source_path"`
	EnvelopeDigest format.Digest `json:"envelope_digest"`
	ContentType    string        `json:"content_type"`
	PayloadLength  uint64        `json:"payload_length"`
	PayloadDigest  format.Digest `json:"payload_digest"`
}

// Handle returns the lease as JSON, which another process can pass to [Queue.Attach]. Whoever has it
// can settle the job.
func (l *Lease) Handle() ([]byte, error) {
	root, err := l.q.store.Sys.RealPath(l.q.Dir())
	if err != nil {
		return nil, errs.System("resolve", l.q.Dir(), err)
	}
	o := l.snapshot()
	n := o.Name
	return json.Marshal(handle{
		root, l.q.ID(), n.ID, n.Generation, n.Attempt, n.MaxAttempts, n.Token, n.Boot, n.BootDeadline, n.WallDeadline,
		o.Info.Device, o.Info.Inode, o.Path.String(),
		o.Header.EnvelopeDigest, o.Extension.ContentType, o.Header.PayloadLength, o.Header.PayloadDigest,
	})
}

// Attach returns the lease that a handle stands for. It does not check that the lease is still held,
// so that an ack can be repeated; [Lease.Verify] does.
func (q *Queue) Attach(handleJSON []byte) (*Lease, error) {
	return call(q, func() (*Lease, error) {
		var h handle
		if err := ticket.DecodeStrictly(handleJSON, &h); err != nil {
			return nil, errs.New(ErrInvalid, "not a valid lease handle: %v; pass the whole JSON that `steadq lease` wrote", err)
		}
		held, err := q.checkHandle(h)
		if err != nil {
			return nil, err
		}
		o, err := q.store.Open(held.Entry)
		if err != nil {
			return q.newLease(held, false), nil // whatever is wrong, using the lease will meet it again
		}
		o.Close()
		if o.Header.EnvelopeDigest != h.EnvelopeDigest {
			return nil, errs.New(ErrInvalid, "the lease handle's envelope_digest is not that of job %s; pass it as it was written", h.JobID)
		}
		if o.Name.Boot == q.store.Disk.Boot && (o.Info.Device != h.Device || o.Info.Inode != h.Inode) {
			return nil, errs.New(ErrInvalid, "the lease handle is from %s, of which %s is a copy", h.QueueRoot, q.Dir())
		}
		return q.newLease(o, false), nil
	})
}

func (q *Queue) checkHandle(h handle) (*store.Object, error) {
	if h.QueueID != q.ID() {
		return nil, errs.New(ErrInvalid, "the lease handle is from another queue (%q), not from %s", h.QueueRoot, q.Dir())
	}
	entry, err := q.store.Parse(names.SplitPath(h.Path))
	stated := names.Name{
		State: Leased, ID: h.JobID, Generation: h.Generation, Attempt: h.Attempt, MaxAttempts: h.MaxAttempts,
		Token: h.Token, Boot: h.Boot, BootDeadline: h.BootDeadline,
		WallDeadline: entry.Name.WallDeadline, // tools such as jq round it, and it is only informative
	}
	if err != nil || entry.Name != stated {
		return nil, errs.New(ErrInvalid, "the lease handle's fields do not agree with its exact_source_path; pass it as it was written")
	}
	held := &store.Object{Entry: entry, Extension: format.Extension{ContentType: h.ContentType}}
	held.Header = format.Header{ID: h.JobID, PayloadLength: h.PayloadLength, PayloadDigest: h.PayloadDigest, EnvelopeDigest: h.EnvelopeDigest}
	held.Info.Device, held.Info.Inode = h.Device, h.Inode
	return held, nil
}
