package store

import (
	"errors"
	"fmt"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Unknown is the error for a transition that happened, or may have, but is not known to be durable.
// It hides its cause from errors.Is, so that nobody takes it for a failure and repeats the step.
type Unknown struct {
	Ticket ticket.Ticket
	Path   names.Path
	Cause  error
}

func (u *Unknown) Error() string {
	return fmt.Sprintf("outcome unknown: %s of job %s: %v", u.Ticket.Operation, u.Ticket.Job().ID, u.Cause)
}

// IsUnknown reports whether err is an *Unknown.
func IsUnknown(err error) bool {
	_, unknown := errors.AsType[*Unknown](err)
	return unknown
}

// Outcome returns nil for a change that the executor has made durable, and otherwise an *Unknown: the
// executor's verdict, with a ticket.
func (c *Change) Outcome() error {
	cause := c.step.Outcome()
	if cause == nil {
		return nil
	}
	t := ticket.Ticket{Transition: c.Transition, Queue: c.queue, Phase: ticket.Linearized, Target: c.target}
	if c.step.Phase == executor.DestinationDurable {
		t.Phase = ticket.DestinationDurable
	}
	return &Unknown{t, c.Path, cause}
}

// InDoubt returns the outcome of a transition that was made earlier, or is bound to be, but that cause
// has kept from being known as durable.
func (s *Store) InDoubt(t ticket.Transition, cause error) error {
	c := s.newChange(t, s)
	c.step = *s.disk.InDoubt(cause)
	return c.Outcome()
}

// Incidental turns an unknown outcome into its cause. It is for a change that the caller did not ask
// for, which needs no ticket: whichever name the job has, the next consumer deals with it.
func Incidental(outcome error) error {
	if unknown, ok := errors.AsType[*Unknown](outcome); ok {
		return unknown.Cause
	}
	return outcome
}
