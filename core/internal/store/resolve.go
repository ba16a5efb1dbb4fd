package store

import (
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Observation is what resolving a ticket found. Package core documents the values.
type Observation string

// The observations.
const (
	Source       Observation = "source"
	Destination  Observation = "destination"
	Both         Observation = "both"
	Neither      Observation = "neither"
	Conflict     Observation = "conflict"
	Undetermined Observation = "undetermined"
)

// originalRetention is how long the original keeps receipts. It deletes them without a record.
const originalRetention = 7 * 24 * time.Hour

// Resolution is an observation, and the job's name if it was seen.
type Resolution struct {
	Observed Observation
	Entry
}

// Resolve looks for the two ends of a transition. into is the queue that its destination is in.
func (s *Store) Resolve(ctx context.Context, t ticket.Ticket, into *Store, stabilize bool) (Resolution, error) {
	if t.Queue != s.Format.Queue {
		return Resolution{}, errs.New(errs.ErrInvalid, "the ticket is for queue %s, but %s is queue %s", t.Queue, s.Disk.Root, s.Format.Queue)
	}
	lock, err := s.LockRecovery(ctx)
	if err != nil {
		return Resolution{}, err
	}
	defer lock.Close()
	for range searches {
		found, err := s.observe(ctx, t, into)
		if err == nil && stabilize {
			err = s.stabilizeFound(t, found, into)
		}
		if !errs.Absent(err) {
			return found, err
		}
	}
	return Resolution{Observed: Undetermined}, nil
}

func (s *Store) stabilizeFound(t ticket.Ticket, found Resolution, into *Store) error {
	left := s.Disk.TempDir
	if t.From.State != 0 {
		left = s.Format.Path(t.From).Dir
	}
	switch {
	case found.Observed == Destination && found.Name.State != 0:
		if err := into.Stabilize(found.Entry); err != nil {
			return err
		}
	case found.Observed == Destination && t.Operation == ticket.Remove:
		return s.Efface(s.Format.Path(t.From))
	case found.Observed == Neither && found.Name.State != 0:
		if err := s.Stabilize(found.Entry); err != nil {
			return err
		}
	case found.Observed == Both || found.Observed == Conflict || found.Observed == Undetermined:
		return nil
	}
	return s.SyncIfPresent(left)
}

// sighting is what stands at one end of a transition.
type sighting uint8

const (
	absent sighting = iota
	matching
	different
)

func (s *Store) sight(ctx context.Context, t ticket.Ticket, name names.Name) (sighting, error) {
	if name.State == 0 {
		return absent, nil
	}
	o, err := s.OpenVerified(ctx, s.EntryOf(name))
	if _, corrupt := errors.AsType[*Corruption](err); corrupt {
		return different, nil
	} else if err != nil {
		return absent, errs.IgnoreAbsent(err)
	}
	o.Close()
	// A transition that never read the header has no digest to compare.
	if t.Envelope != (format.Digest{}) && (o.Header.EnvelopeDigest != t.Envelope || o.Header.PayloadLength != t.PayloadLength) {
		return different, nil
	}
	return matching, nil
}

func (s *Store) observe(ctx context.Context, t ticket.Ticket, into *Store) (Resolution, error) {
	// The destination comes first, so that a job which moves meanwhile is not seen at both ends.
	destination, err := into.sight(ctx, t, t.To)
	if err != nil {
		return Resolution{}, err
	}
	source, err := s.sight(ctx, t, t.From)
	switch {
	case err != nil:
		return Resolution{}, err
	case destination == different:
		return Resolution{Conflict, into.EntryOf(t.To)}, nil
	case source == different:
		return Resolution{Conflict, s.EntryOf(t.From)}, nil
	case source == matching && destination == matching:
		return Resolution{Both, into.EntryOf(t.To)}, nil
	case source == matching:
		return Resolution{Source, s.EntryOf(t.From)}, nil
	case destination == matching:
		return Resolution{Destination, into.EntryOf(t.To)}, nil
	}
	return s.follow(ctx, t, into)
}

// follow handles a job that is at neither end. On a live queue it has usually moved on.
func (s *Store) follow(ctx context.Context, t ticket.Ticket, into *Store) (Resolution, error) {
	now, err := into.Find(ctx, t.Job().ID)
	switch {
	case errors.Is(err, ErrUnproven):
		return Resolution{Observed: Undetermined}, nil
	case errors.Is(err, errs.ErrNotFound) && t.Operation == ticket.Enqueue:
		return s.judgeAbsentEnqueue(t)
	case errors.Is(err, errs.ErrNotFound) && t.Operation == ticket.Remove:
		return Resolution{Observed: Destination}, nil
	case errors.Is(err, errs.ErrNotFound):
		return Resolution{Observed: Neither}, nil
	case err != nil:
		return Resolution{}, err
	case proves(now.Name, t):
		return Resolution{Destination, now}, nil
	}
	return Resolution{Neither, now}, nil
}

// proves reports whether a job can have come to have this name only through the transition.
func proves(now names.Name, t ticket.Ticket) bool {
	rewritten := t.To
	rewritten.Generation++
	switch {
	case t.Operation == ticket.Enqueue || t.Operation == ticket.Move:
		return true
	case now == t.To || now == rewritten:
		return true
	case t.Operation == ticket.Claim:
		return now.Token == t.To.Token
	}
	return t.Operation == ticket.Acknowledge && now.State == names.Receipt && now.Token == t.To.Token
}

// judgeAbsentEnqueue says Neither only if the job cannot have come and gone.
func (s *Store) judgeAbsentEnqueue(t ticket.Ticket) (Resolution, error) {
	file, quarantined, err := s.FindQuarantined(t.To.ID)
	if quarantined || err != nil {
		return Resolution{Conflict, Entry{Path: file.Path}}, err
	}
	if t.Phase != ticket.Linearized {
		return Resolution{Observed: Destination}, nil // its name was durable
	}
	forgotten, err := s.Forgotten()
	_, micro, _ := t.To.ID.Order()
	// A delayed job's id has its due time, so any removal at all may have been of this one.
	put, now := micro*1000, wall.Nanos(s.Sys.Now())
	if put <= forgotten || t.To.State == names.Delayed && forgotten > 0 || wall.Add(put, originalRetention) < now {
		return Resolution{Observed: Undetermined}, err
	}
	return Resolution{Observed: Neither}, err
}
