package engine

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
	QueueID        names.QueueID `json:"queue_id"`
	JobID          names.JobID   `json:"job_id"`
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

// Handle returns the lease as JSON.
func (l *Lease) Handle() ([]byte, error) {
	root, err := l.e.Sys.RealPath(l.e.Root)
	if err != nil {
		return nil, errs.System("resolve", l.e.Root, err)
	}
	o := l.Snapshot()
	n := o.Name
	return json.Marshal(handle{
		root, l.e.Format.Queue, n.ID, n.Generation, n.Attempt, n.MaxAttempts, n.Token, n.Boot, n.BootDeadline, n.WallDeadline,
		o.Info.Device, o.Info.Inode, o.Path.String(),
		o.Header.EnvelopeDigest, o.Extension.ContentType, o.Header.PayloadLength, o.Header.PayloadDigest,
	})
}

// Attach returns the lease that a handle stands for, whether or not it is still held.
func (e *Engine) Attach(handleJSON []byte) (*Lease, error) {
	return Call(e, func() (*Lease, error) {
		var h handle
		if err := ticket.DecodeStrictly(handleJSON, &h); err != nil {
			return nil, errs.WholeHandle.Errorf(errs.ErrInvalid, "not a valid lease handle: %v", err)
		}
		held, err := e.checkHandle(h)
		if err != nil {
			return nil, err
		}
		o, err := e.Store.ReadHeader(held.Entry)
		if err != nil {
			return e.newLease(held, false), nil // whatever is wrong, using the lease will meet it again
		}
		if o.Header.EnvelopeDigest != h.EnvelopeDigest {
			return nil, errs.New(errs.ErrInvalid,
				"the lease handle's envelope_digest is not that of job %s; pass it as it was written", h.JobID)
		}
		if o.Name.Boot == e.Boot && (o.Info.Device != h.Device || o.Info.Inode != h.Inode) {
			return nil, errs.New(errs.ErrInvalid, "the lease handle is from %s, of which %s is a copy", h.QueueRoot, e.Root)
		}
		return e.newLease(o, false), nil
	})
}

func (e *Engine) checkHandle(h handle) (*store.Object, error) {
	if h.QueueID != e.Format.Queue {
		return nil, errs.New(errs.ErrInvalid, "the lease handle is from another queue (%q), not from %s", h.QueueRoot, e.Root)
	}
	entry, err := e.Catalog.Parse(names.SplitPath(h.Path))
	stated := names.Name{
		State: names.Leased, ID: h.JobID, Generation: h.Generation, Attempt: h.Attempt, MaxAttempts: h.MaxAttempts,
		Token: h.Token, Boot: h.Boot, BootDeadline: h.BootDeadline,
		WallDeadline: entry.Name.WallDeadline, // tools such as jq round it, and it is only informative
	}
	if err != nil || entry.Name != stated {
		return nil, errs.New(errs.ErrInvalid,
			"the lease handle's fields do not agree with its exact_source_path; pass it as it was written")
	}
	held := &store.Object{Entry: entry, Extension: format.Extension{ContentType: h.ContentType}}
	held.Header = format.Header{
		ID: h.JobID, PayloadLength: h.PayloadLength, PayloadDigest: h.PayloadDigest, EnvelopeDigest: h.EnvelopeDigest,
	}
	held.Info.Device, held.Info.Inode = h.Device, h.Inode
	return held, nil
}
