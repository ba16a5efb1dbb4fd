// Package ledger records what users asked of a queue and what they were told, in one order. Any
// prefix of a ledger is what had been promised at some instant, and package judge holds a queue to it.
//
// A call is entered twice: as [Unknown] before it starts, and with its outcome after it returns. So a
// call that a crash cuts short stays unknown, and may or may not have taken effect. Tests in one
// process keep a [Ledger] in memory. Real processes, which can be killed, share a [File].
package ledger

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Tag is a test's own name for a job. Unlike the id, it is known before the put begins.
type Tag string

const copyMark = " requeued"

// TagOf names a job after its producer id or, if it has none, its payload.
func TagOf(producerID string, payload []byte, requeued bool) Tag {
	const shown = 24
	tag := Tag(producerID)
	switch {
	case tag != "":
	case len(payload) <= shown:
		tag = Tag("job " + strconv.Quote(string(payload)))
	default:
		tag = Tag(fmt.Sprintf("job %q... %.6x", payload[:shown], sha256.Sum256(payload)))
	}
	if requeued {
		return tag.Copy()
	}
	return tag
}

// Copy returns the tag of the job that a requeue makes from this one. A copy cannot have a copy.
func (t Tag) Copy() Tag { return t + copyMark }

// Original undoes [Tag.Copy], and leaves any other tag as it is.
func (t Tag) Original() Tag { return Tag(strings.TrimSuffix(string(t), copyMark)) }

// Op is a kind of call.
type Op string

// The calls on a job, and two marks.
const (
	Put     Op = "put"
	Claim   Op = "claim" // entered only once it has succeeded, since its job is not known before
	Renew   Op = "renew"
	Ack     Op = "ack"
	Retry   Op = "retry" // with or without a delay
	Release Op = "release"
	Bury    Op = "bury"
	Remove  Op = "remove"
	Requeue Op = "requeue" // of a dead job; its copy has a put of its own
	Move    Op = "move"    // to the other queue
	Pop     Op = "pop"     // from the other queue; entered under the empty tag until its job is known

	Init  Op = "init"  // of the queue
	Flush Op = "flush" // the disk is about to confirm a cache flush
)

// Outcome is what a caller knows about a change.
type Outcome uint8

// The outcomes, from least to most certain to have happened.
const (
	NotCommitted Outcome = iota
	Unknown              // also while the call runs, or its batch is pending
	Committed
)

var outcomeNames = []string{NotCommitted: "not committed", Unknown: "unknown", Committed: "committed"}

// OutcomeOf classifies an error from package core.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Committed
	}
	if _, unknown := errors.AsType[*core.UnknownOutcomeError](err); unknown {
		return Unknown
	}
	return NotCommitted
}

func (o Outcome) String() string { return outcomeNames[o] }

// MarshalText implements [encoding.TextMarshaler].
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *Outcome) UnmarshalText(text []byte) error {
	i := slices.Index(outcomeNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not an outcome", text)
	}
	*o = Outcome(i)
	return nil
}

// LastingKey is a KeyTTL that no test outlives. A key that has it must make one job at most; with a
// shorter one, one job at most that is not acknowledged.
const LastingKey = 7 * 24 * time.Hour

// Rules are what a put asks for besides its job.
type Rules struct {
	Key    string        `json:",omitzero"`
	Unique bool          `json:",omitzero"` // Key is the payload
	KeyTTL time.Duration `json:",omitzero"`
	// Timed says that KeyTTL counts from between time 0 of the ledger and the ack, so its end can be judged.
	Timed    bool          `json:",omitzero"`
	KeyUntil core.KeyUntil `json:",omitzero"`
	LimitKey string        `json:",omitzero"`
	Limit    int           `json:",omitzero"`
	Group    string        `json:",omitzero"`
	After    string        `json:",omitzero"`
	Atomic   string        `json:",omitzero"` // names its all-or-nothing batch
}

// SameKey reports whether the two have a key, and the same.
func (r Rules) SameKey(other Rules) bool {
	return r.Key != "" && r.Key == other.Key && r.Unique == other.Unique
}

// JobOptions returns the options that ask for the rules.
func (r Rules) JobOptions() *core.JobOptions {
	o := &core.JobOptions{
		Key: r.Key, Unique: r.Unique, KeyTTL: r.KeyTTL,
		KeyUntil: r.KeyUntil, LimitKey: r.LimitKey, Limit: r.Limit, Group: r.Group, After: r.After,
	}
	if r.Unique {
		o.Key = ""
	}
	return o
}

func rulesOf(o core.JobOptions, payload []byte) Rules {
	r := Rules{Key: o.Key, Unique: o.Unique, KeyTTL: o.KeyTTL, LimitKey: o.LimitKey, Group: o.Group, After: o.After}
	if o.Unique {
		r.Key = string(payload)
	}
	r.KeyUntil = o.KeyUntil
	if o.LimitKey != "" {
		r.Limit = max(o.Limit, 1)
	}
	return r
}

// NoID stands where an id is not known.
var NoID names.JobID

// Entry is one stage of one call. A later entry for the same call replaces the earlier one.
type Entry struct {
	Op      Op
	Outcome Outcome
	Call    string        `json:",omitzero"` // unique in the ledger
	Job     Tag           `json:",omitzero"`
	ID      names.JobID   `json:",omitzero"`
	Payload format.Digest `json:",omitzero"` // that was put, or delivered

	// Generation is the least that the job has once the call has taken effect. Exact says that it has
	// just that, because no repeated call or resolved ticket can have renamed it again.
	Generation uint64 `json:",omitzero"`
	Exact      bool   `json:",omitzero"`
	// Holder names the lease that the call makes or uses, by the generation of its claim.
	Holder uint64 `json:",omitzero"`
	// Until is a time before which the lease that this call makes or renews cannot have expired.
	Until time.Duration `json:",omitzero"`
	// Result is the token of a lease whose ack has a result, which is [ResultFor] that.
	Result names.Token `json:",omitzero"`

	Rules
	// Answer is the id that a put with a key returned. If it is known to be another job's, the put is
	// not committed. If it may be either, the put stays unknown.
	Answer names.JobID `json:",omitzero"`

	// Time is when a claim or a renewal was entered, and in a [File] any entry. Times, and Until,
	// compare only within one Boot.
	Time time.Duration `json:"-"`
	Boot names.BootID  `json:"-"`
	// At is the entry's place in the ledger. In a [History], Began and BeganTime are the At and Time of
	// its call's first entry.
	At, Began int           `json:"-"`
	BeganTime time.Duration `json:"-"`
}

// Possible reports whether the call can have taken effect.
func (e Entry) Possible() bool { return e.Outcome != NotCommitted }

func (e Entry) String() string {
	text := fmt.Sprintf("%s: %s %s: %s", e.Call, e.Op, e.Job, e.Outcome)
	if e.ID != NoID {
		text += ", id " + e.ID.String()
	}
	if e.Answer != NoID {
		text += ", answered with " + e.Answer.String()
	}
	if e.Holder != 0 {
		text += fmt.Sprintf(", holder %d, generation %d", e.Holder, e.Generation)
	}
	if e.Until != 0 {
		text += fmt.Sprintf(", at %v until %v", e.Time, e.Until)
	}
	return text
}
