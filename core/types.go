package core

import (
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// JobID names a job. Ids that this package makes sort in the order of delivery.
type JobID = names.JobID

// ParseJobID reads 32 hex digits, in either case.
func ParseJobID(text string) (JobID, error) {
	id, err := names.ParseJobID(text)
	if err != nil {
		err = errs.New(ErrInvalid, "%v", err)
	}
	return id, err
}

// QueueID names a queue, and every copy of it.
type QueueID = names.QueueID

// State is where in its life a job is.
type State = names.State

// The states.
const (
	Ready      = names.Ready
	Leased     = names.Leased
	Delayed    = names.Delayed
	Dead       = names.Dead
	Receipt    = names.Receipt // acked
	Quarantine = names.Quarantine
)

// DeadReason says why a job is dead. Applications may use 0x100 and up.
type DeadReason = names.DeadReason

// The standard reasons.
const (
	Unspecified            = names.Unspecified
	ConsumerRejected       = names.ConsumerRejected
	UnsupportedContentType = names.UnsupportedContentType
	AdministrativeBury     = names.AdministrativeBury
	AttemptsExhausted      = names.AttemptsExhausted
	Expired                = names.Expired // see [JobOptions].Expire
)

// Metadata holds up to 256 values, under keys that match [a-z0-9][a-z0-9._-]{0,63}. Keys that begin
// with "steadq." are the queue's own.
type Metadata = format.Metadata

// Value is one item of [Metadata]. Text and bytes may be up to 4,096 bytes long.
type Value = format.Value

// Text makes a Value.
func Text(text string) Value { return format.Text(text) }

// Bytes makes a Value.
func Bytes(data []byte) Value { return format.Bytes(data) }

// Int makes a Value.
func Int(n int64) Value { return format.Int(n) }

// Uint makes a Value.
func Uint(n uint64) Value { return format.Uint(n) }

// Bool makes a Value.
func Bool(b bool) Value { return format.Bool(b) }
