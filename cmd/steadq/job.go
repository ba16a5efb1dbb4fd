package main

import (
	"encoding/hex"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/format"
)

// jobJSON is how every command shows a job under --json. What does not apply is left out.
type jobJSON struct {
	JobID            core.JobID    `json:"job_id"`
	State            core.State    `json:"state"`
	Path             string        `json:"path"`
	Priority         int16         `json:"priority"`
	Generation       uint64        `json:"generation"`
	Attempt          uint32        `json:"attempt"`
	MaxAttempts      uint32        `json:"max_attempts"`
	Created          time.Time     `json:"created,omitzero"`
	NotBefore        time.Time     `json:"not_before,omitzero"`
	BlockedBy        core.Blocker  `json:"blocked_by,omitzero"`
	WaitingFor       string        `json:"waiting_for,omitzero"` // in words; only from inspect
	LeaseExpires     time.Time     `json:"lease_expires,omitzero"`
	DeadReason       string        `json:"dead_reason,omitzero"`
	QuarantineReason string        `json:"quarantine_reason,omitzero"`
	Compacted        bool          `json:"compacted,omitzero"`
	ContentType      string        `json:"content_type,omitzero"`
	PayloadLength    int64         `json:"payload_length"`
	PayloadDigest    format.Digest `json:"payload_digest,omitzero"`
	EnvelopeDigest   format.Digest `json:"envelope_digest,omitzero"`
	ProducerID       string        `json:"producer_id,omitzero"`
	TraceContext     string        `json:"trace_context,omitzero"`
	Timeout          string        `json:"timeout,omitzero"`
	Result           bool          `json:"result,omitzero"`
	Progress         progressJSON  `json:"progress,omitzero"`
	Key              string        `json:"key,omitzero"`
	Unique           bool          `json:"unique,omitzero"`
	KeyTTL           string        `json:"key_ttl,omitzero"`
	LimitKey         string        `json:"limit_key,omitzero"`
	Limit            int           `json:"limit,omitzero"`
	Group            string        `json:"group,omitzero"`
	After            string        `json:"after,omitzero"`
	KeyUntil         core.KeyUntil `json:"key_until,omitzero"`
	OrderKey         string        `json:"order_key,omitzero"`
	Behind           core.JobID    `json:"behind,omitzero"`
	RateKey          string        `json:"rate_key,omitzero"`
	Rate             string        `json:"rate,omitzero"`
	Expire           string        `json:"expire,omitzero"`
	RequeuedFrom     core.JobID    `json:"requeued_from,omitzero"`
	Schedule         string        `json:"schedule,omitzero"`
	ScheduledFor     time.Time     `json:"scheduled_for,omitzero"`
	Metadata         core.Metadata `json:"meta,omitempty"`
}

func describeJob(job core.Job) jobJSON {
	j := jobJSON{
		JobID: job.ID, State: job.State, Path: job.Path, Priority: job.Priority,
		Generation: job.Generation, Attempt: job.Attempt, MaxAttempts: job.MaxAttempts,
		Created: job.Created.UTC(), NotBefore: job.NotBefore.UTC(), LeaseExpires: job.LeaseExpires.UTC(),
		Compacted: job.Compacted, ContentType: job.ContentType,
		PayloadLength: job.Size, PayloadDigest: job.PayloadDigest, EnvelopeDigest: job.EnvelopeDigest,
		ProducerID: job.ProducerID, TraceContext: hex.EncodeToString(job.TraceContext), Metadata: job.Metadata,
		RequeuedFrom: job.RequeuedFrom, Schedule: job.Schedule, ScheduledFor: job.ScheduledFor,
		BlockedBy: job.BlockedBy, Key: job.Key, Unique: job.Unique,
		LimitKey: job.LimitKey, Limit: job.Limit, Group: job.Group, After: job.After,
		Behind:   job.Behind,
		KeyUntil: job.KeyUntil, OrderKey: job.OrderKey, RateKey: job.RateKey, Rate: rateText(job.Rate),
	}
	j.Result, j.Progress = job.Result, describeProgress(job.Progress)
	if job.BlockedBy != "" && job.BlockedBy != core.BlockedByRate {
		j.NotBefore = time.Time{} // it is parked at a time that means nothing
	}
	switch job.State {
	case core.Dead:
		j.DeadReason = job.DeadReason.String()
	case core.Quarantine:
		j.QuarantineReason = job.QuarantineReason.String()
	}
	if job.Timeout != 0 {
		j.Timeout = exactDuration(job.Timeout)
	}
	if job.Expire != 0 {
		j.Expire = exactDuration(job.Expire)
	}
	if job.KeyTTL != 0 {
		j.KeyTTL = exactDuration(max(job.KeyTTL, 0))
	}
	return j
}
