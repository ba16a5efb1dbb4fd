// Package ticket describes a transition as data, and reads and writes the JSON form that a caller
// gets when its outcome is unknown.
package ticket

import (
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Operation names a transition.
type Operation string

// The first six are the original's.
const (
	Claim       Operation = "claim"
	Renew       Operation = "renew"
	Acknowledge Operation = "acknowledge"
	RetryNow    Operation = "retry_now"
	RetryLater  Operation = "retry_later"
	Bury        Operation = "bury"
	Enqueue     Operation = "enqueue"
	Release     Operation = "release"
	Reap        Operation = "reap"
	Promote     Operation = "promote"
	Defer       Operation = "defer"
	Remove      Operation = "remove"
	Move        Operation = "move"
)

// Phase says how far a transition is known to have got.
type Phase string

// The phases, in order.
const (
	Linearized         Phase = "linearized"
	DestinationDurable Phase = "destination_directory_durable"
	SourceDurable      Phase = "source_directory_durable"
)

// Transition is one job's change of state.
type Transition struct {
	Operation Operation
	From      names.Name // zero for an enqueue
	To        names.Name // zero for a removal
	// What the job's header says, where it has been read.
	Envelope      format.Digest
	PayloadLength uint64
}

// Job returns the name that the job's identity is taken from.
func (t Transition) Job() names.Name {
	if t.From.State == 0 {
		return t.To
	}
	return t.From
}

// Ticket is a transition whose outcome is unknown.
type Ticket struct {
	Transition
	Queue  names.QueueID
	Phase  Phase
	Target Target // of a move to another queue
}

// Target is the queue that a job was moved to.
type Target struct {
	Queue names.QueueID `json:"queue_id"`
	Root  []byte        `json:"queue_root"` // base64, since a path need not be UTF-8
}

// Next returns the name that follows from in the given state, with that state's own fields unset.
func Next(from names.Name, state names.State) names.Name {
	return names.Name{
		State: state, ID: from.ID, Generation: from.Generation + 1, Attempt: from.Attempt, MaxAttempts: from.MaxAttempts,
	}
}
