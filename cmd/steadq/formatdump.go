package main

import (
	"encoding/hex"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/format"
)

func init() {
	register(&command{
		name:    "format-dump",
		args:    "FILE",
		section: sectionLook,
		summary: "Print the fields of a job, receipt, FORMAT or watermark file",
		help: `The first line is "type: job", or format, receipt or watermark, and a line
"field: value" follows for each field. A damaged job whose header can still be
read is printed, with a remark. Worse damage exits 3, and a file of an unknown
kind exits 1.`,
		examples: "steadq format-dump jobs/FORMAT",
		setup:    func(*pflag.FlagSet) action { return runFormatDump },
	})
}

func runFormatDump(c *call, args []string) error {
	printed, err := dumpFile(c, args[0], nil)
	if printed && err != nil {
		c.warn(err)
		return nil
	}
	return err
}

type jobRecord struct {
	Type            string        `json:"type"`
	JobID           core.JobID    `json:"job_id"`
	PayloadLength   uint64        `json:"payload_length"`
	ExtensionLength uint32        `json:"extension_header_length"`
	MaxAttempts     uint32        `json:"maximum_attempts"`
	PayloadDigest   format.Digest `json:"payload_digest"`
	EnvelopeDigest  format.Digest `json:"envelope_digest"`
	Created         uint64        `json:"created_at_unix_ns"`
	NotBefore       uint64        `json:"initial_not_before_unix_ns,omitzero"`
	ContentType     string        `json:"content_type,omitzero"`
	ProducerID      string        `json:"producer_id,omitzero"`
	TraceContext    string        `json:"trace_context,omitzero"`
	Metadata        core.Metadata `json:"meta,omitempty"`
}

type formatRecord struct {
	Type          string       `json:"type"`
	QueueID       core.QueueID `json:"queue_id"`
	Shards        uint32       `json:"shard_count"`
	LeaseWidth    uint64       `json:"lease_bucket_width_ns"`
	DelayedWidth  uint64       `json:"delayed_bucket_width_ns"`
	TerminalWidth uint64       `json:"terminal_bucket_width_ns"`
	MaxPayload    uint64       `json:"max_payload_length"`
	Created       uint64       `json:"created_at_unix_ns"`
}

type receiptRecord struct {
	Type           string        `json:"type"`
	JobID          core.JobID    `json:"job_id"`
	EnvelopeDigest format.Digest `json:"envelope_digest"`
	Attempt        uint32        `json:"final_attempt"`
	Token          string        `json:"lease_token"`
	BucketStart    uint64        `json:"bucket_start_unix_ns"`
	PayloadLength  uint64        `json:"payload_length"`
}

type watermarkRecord struct {
	Type     string `json:"type"`
	Bucket   uint64 `json:"highest_observed_bucket"`
	Sequence uint64 `json:"sequence"`
}

// printRecord reports whether there was anything to print. A failure to print is left to finish.
func printRecord(c *call, record core.Record) bool {
	show := func(value any) error { return printFields(c, value) }
	if c.json {
		show = c.printJSON
	}
	switch f, r, w := record.Format, record.Receipt, record.Watermark; {
	case record.Job != nil:
		_ = show(describeJobRecord(*record.Job, record.Extension))
	case f != nil:
		_ = show(formatRecord{
			"format", f.Queue, f.Shards, f.LeaseWidth, f.DelayedWidth, f.TerminalWidth, f.MaxPayload, f.Created,
		})
	case r != nil:
		_ = show(receiptRecord{
			"receipt", r.ID, r.EnvelopeDigest, r.Attempt, r.Token.String(), r.BucketStart, r.PayloadLength,
		})
	case w != nil:
		_ = show(watermarkRecord{"watermark", uint64(w.Bucket), w.Sequence})
	default:
		return false
	}
	return true
}

func describeJobRecord(h format.Header, x *format.Extension) jobRecord {
	job := jobRecord{
		Type: "job", JobID: h.ID, PayloadLength: h.PayloadLength, ExtensionLength: h.ExtensionLength,
		MaxAttempts: h.MaxAttempts, PayloadDigest: h.PayloadDigest, EnvelopeDigest: h.EnvelopeDigest, Created: h.Created,
	}
	if x != nil {
		job.NotBefore, job.ContentType, job.ProducerID = x.NotBefore, x.ContentType, x.ProducerID
		job.TraceContext, job.Metadata = hex.EncodeToString(x.TraceContext), x.Metadata
	}
	return job
}
