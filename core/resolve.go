package core

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/resolve"
	"github.com/steadq-go/steadq/core/internal/ticket"
)

// Ticket describes a change whose outcome is unknown. As JSON it can be kept, and resolved later by
// any process.
type Ticket struct{ t ticket.Ticket }

// ParseTicket reads a ticket's JSON.
func ParseTicket(data []byte) (Ticket, error) {
	t, err := ticket.Parse(data)
	return Ticket{t}, err
}

// MarshalJSON implements [encoding/json.Marshaler].
func (t Ticket) MarshalJSON() ([]byte, error) { return t.t.MarshalJSON() }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (t *Ticket) UnmarshalJSON(data []byte) (err error) {
	*t, err = ParseTicket(data)
	return err
}

// JobID returns the job that the change was to.
func (t Ticket) JobID() JobID { return t.t.Job().ID }

// Operation names the change, such as "enqueue", "claim" or "acknowledge".
func (t Ticket) Operation() string { return string(t.t.Operation) }

// Observation is what [Queue.Resolve] found.
type Observation string

// The observations.
const (
	// ObservedSource means that the change did not happen.
	ObservedSource = Observation(resolve.Source)
	// ObservedDestination means that it did. The job may have moved on since.
	ObservedDestination = Observation(resolve.Destination)
	// ObservedNeither means, for an enqueue, that there never was such a job. For any other change,
	// it means that the job has moved on and does not show by which way.
	ObservedNeither = Observation(resolve.Neither)
	// ObservedBoth and ObservedConflict mean damage: two names, or a file that is not the job.
	ObservedBoth     = Observation(resolve.Both)
	ObservedConflict = Observation(resolve.Conflict)
	// Undetermined means that no answer can be proved: the job is absent, but may have come and gone.
	Undetermined = Observation(resolve.Undetermined)
)

// Resolution is the answer for a ticket.
type Resolution struct {
	Observed Observation
	Path     string // where the job was seen, if anywhere, relative to its queue
}

// ResolveOptions configures [Queue.Resolve]. The zero value, or nil, is the default.
type ResolveOptions struct {
	// Stabilize also makes what was found durable. Without it, a power cut can change the answer.
	Stabilize bool
}

// Resolve finds out how a change ended. It works on a poisoned handle.
func (q *Queue) Resolve(ctx context.Context, t Ticket, options *ResolveOptions) (Resolution, error) {
	found, err := q.engine.Resolve(ctx, t.t, orZero(options).Stabilize)
	if err != nil {
		return Resolution{}, publicError(err)
	}
	return Resolution{Observation(found.Observed), found.Path.String()}, nil
}
