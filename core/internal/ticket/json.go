package ticket

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

const (
	schema  = "steadq-transition-ticket"
	version = 2
)

type document struct {
	Schema      string        `json:"schema"`
	Version     int           `json:"version"`
	Queue       names.QueueID `json:"queue_id"`
	Operation   Operation     `json:"operation"`
	Phase       Phase         `json:"phase"`
	Identity    identity      `json:"source_identity"`
	Source      *place        `json:"source,omitempty"`
	Destination *place        `json:"destination_derivation,omitempty"`
	Target      Target        `json:"target,omitzero"`
}

type identity struct {
	ID            names.JobID   `json:"job_id"`
	Generation    uint64        `json:"generation"`
	Attempt       uint32        `json:"attempt"`
	MaxAttempts   uint32        `json:"maximum_attempts"`
	Token         names.Token   `json:"lease_token"`
	Envelope      format.Digest `json:"envelope_digest"`
	PayloadLength uint64        `json:"payload_length"`
}

// place holds the fields of a name that belong to its state.
type place struct {
	State        names.State  `json:"state"`
	Boot         names.BootID `json:"boot_id,omitzero"`
	BootDeadline uint64       `json:"boottime_deadline_ns,omitzero"`
	WallDeadline uint64       `json:"wall_deadline_ns,omitzero"`
	NotBefore    uint64       `json:"not_before_ns,omitzero"`
	Bucket       *uint64      `json:"terminal_bucket,omitempty"`
	Reason       *uint16      `json:"reason,omitempty"`
}

func placeOf(n names.Name) *place {
	if n.State == 0 {
		return nil
	}
	p := &place{
		State: n.State, Boot: n.Boot, BootDeadline: n.BootDeadline, WallDeadline: n.WallDeadline, NotBefore: n.NotBefore,
	}
	if n.State == names.Dead || n.State == names.Receipt {
		p.Bucket = new(uint64(n.Bucket))
	}
	if n.State == names.Dead {
		p.Reason = new(uint16(n.Reason))
	}
	return p
}

// name completes n, which holds what all states have in common.
func (p *place) name(n names.Name, token names.Token) (names.Name, error) {
	if p == nil {
		return names.Name{}, nil
	}
	n.State = p.State
	switch p.State {
	case names.Leased:
		n.Boot, n.BootDeadline, n.WallDeadline, n.Token = p.Boot, p.BootDeadline, p.WallDeadline, token
	case names.Delayed:
		n.NotBefore = p.NotBefore
	case names.Receipt:
		n.Token = token
	}
	if p.State == names.Dead || p.State == names.Receipt {
		if p.Bucket == nil || p.State == names.Dead && p.Reason == nil {
			return n, fmt.Errorf("the %s state lacks its terminal_bucket or reason", p.State)
		}
		n.Bucket = names.Bucket(*p.Bucket)
	}
	if p.State == names.Dead {
		n.Reason = names.DeadReason(*p.Reason)
	}
	return n, nil
}

// MarshalJSON writes the form that Parse reads.
func (t Ticket) MarshalJSON() ([]byte, error) {
	job := t.Job()
	if t.Operation == Claim {
		job.Token = t.To.Token
	}
	return json.Marshal(document{
		Schema: schema, Version: version, Queue: t.Queue, Operation: t.Operation, Phase: t.Phase, Target: t.Target,
		Identity: identity{job.ID, job.Generation, job.Attempt, job.MaxAttempts, job.Token, t.Envelope, t.PayloadLength},
		Source:   placeOf(t.From), Destination: placeOf(t.To),
	})
}

// route lists the states that an operation can lead from and to. 0 is no state.
func route(op Operation) (from, to []names.State) {
	type states = []names.State
	const ready, leased, delayed, dead = names.Ready, names.Leased, names.Delayed, names.Dead
	switch op {
	case Enqueue:
		return states{0}, states{ready, delayed}
	case Claim:
		return states{ready}, states{leased}
	case Renew:
		return states{leased}, states{leased}
	case Acknowledge:
		return states{leased}, states{names.Receipt}
	case RetryNow, RetryLater:
		return states{leased}, states{ready, delayed, dead}
	case Bury:
		return states{ready, leased}, states{dead}
	case Release:
		return states{leased}, states{ready, delayed, dead}
	case Reap:
		return states{leased}, states{ready, dead}
	case Promote:
		return states{delayed}, states{ready}
	case Defer:
		return states{ready, delayed}, states{delayed}
	case Remove:
		return states{ready, leased, delayed, dead, names.Receipt}, states{0}
	case Move:
		return states{ready, leased, delayed, dead}, states{ready}
	}
	return nil, nil
}

// Parse reads a ticket of this implementation or of the original.
func Parse(data []byte) (Ticket, error) {
	var doc document
	err := DecodeStrictly(data, &doc)
	var t Ticket
	if err == nil {
		t, err = doc.ticket()
	}
	if err != nil {
		return Ticket{}, errs.New(errs.ErrInvalid,
			"not a valid ticket: %v; pass the whole JSON that the failed operation gave", err)
	}
	return t, nil
}

// DecodeStrictly reads one JSON value with no unknown member, after any byte order mark.
func DecodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is empty or cut off")
	} else if err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is text after the JSON")
	}
	return nil
}

func (doc document) ticket() (t Ticket, err error) {
	if doc.Schema != schema || doc.Version != version {
		return t, fmt.Errorf("schema %q version %d is not %q version %d", doc.Schema, doc.Version, schema, version)
	}
	if !slices.Contains([]Phase{Linearized, DestinationDurable, SourceDurable}, doc.Phase) {
		return t, fmt.Errorf("unknown phase %q", doc.Phase)
	}
	id := doc.Identity
	t = Ticket{
		Transition{Operation: doc.Operation, Envelope: id.Envelope, PayloadLength: id.PayloadLength}, doc.Queue, doc.Phase,
		doc.Target,
	}
	common := names.Name{ID: id.ID, Generation: id.Generation, Attempt: id.Attempt, MaxAttempts: id.MaxAttempts}
	if t.From, err = doc.Source.name(common, id.Token); err != nil {
		return t, err
	}
	if t.To, err = doc.Destination.name(successor(doc.Operation, common), id.Token); err != nil {
		return t, err
	}
	if from, to := route(t.Operation); !slices.Contains(from, t.From.State) || !slices.Contains(to, t.To.State) {
		return t, fmt.Errorf("operation %q does not lead from its source to its destination", t.Operation)
	}
	if id.MaxAttempts == 0 || max(t.From.Attempt, t.To.Attempt) > id.MaxAttempts {
		return t, errors.New("attempt is outside 0 to maximum_attempts")
	}
	if (t.Operation == Move) != (t.Target.Root != nil) {
		return t, errors.New("a target belongs to a move, and to nothing else")
	}
	return t, nil
}

// successor applies an operation to the counters of a name.
func successor(op Operation, n names.Name) names.Name {
	if op != Enqueue {
		n.Generation++
	}
	switch op {
	case Claim:
		n.Attempt++
	case Release:
		n.Attempt--
	case Move:
		n.Attempt = 0
	}
	return n
}
