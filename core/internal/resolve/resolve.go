// Package resolve answers a ticket: it looks for the two ends of a transition whose outcome is unknown,
// and can make what it finds durable.
package resolve

import (
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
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
	catalog.Entry
}

// searches bounds how often the search for a moving job starts again.
const searches = 8

type queue struct{ *queuedir.Dir }

// Ticket resolves a ticket of the queue from. Only for a move is to another queue.
func Ticket(ctx context.Context, from, to *queuedir.Dir, t ticket.Ticket, stabilize bool) (Resolution, error) {
	q, into := queue{from}, queue{to}
	if t.Queue != q.Format.Queue {
		const foreign = "the ticket is for queue %s, but %s is queue %s"
		return Resolution{}, errs.New(errs.ErrInvalid, foreign, t.Queue, q.Root, q.Format.Queue)
	}
	lock, err := q.Store.AvoidRecovery(ctx)
	if err != nil {
		return Resolution{}, err
	}
	defer lock.Close()
	for range searches {
		found, err := q.observe(ctx, t, into)
		if err == nil && stabilize {
			err = q.stabilizeFound(t, found, into)
		}
		if err == nil {
			return found, nil
		} else if !errs.Absent(err) {
			return Resolution{}, err // what was found may not be durable
		}
	}
	return Resolution{Observed: Undetermined}, nil
}

func (q queue) stabilizeFound(t ticket.Ticket, found Resolution, into queue) error {
	left := q.Disk.TempDir
	if t.From.State != 0 {
		left = q.Format.Path(t.From).Dir
	}
	switch {
	case found.Observed == Destination && found.Name.State != 0:
		if err := into.Store.Stabilize(found.Entry); err != nil {
			return err
		}
	case found.Observed == Destination && t.Operation == ticket.Remove:
		return q.Disk.StabilizeAbsence(q.Format.Path(t.From))
	case found.Observed == Neither && found.Name.State != 0:
		if err := q.Store.Stabilize(found.Entry); err != nil {
			return err
		}
	case found.Observed == Both || found.Observed == Conflict || found.Observed == Undetermined:
		return nil
	}
	return q.Disk.SyncIfPresent(left)
}

// sighting is what stands at one end of a transition.
type sighting uint8

const (
	absent sighting = iota
	matching
	different
)

func (q queue) sight(ctx context.Context, t ticket.Ticket, name names.Name) (sighting, error) {
	if name.State == 0 {
		return absent, nil
	}
	o, err := q.Store.OpenVerified(ctx, q.Catalog.EntryOf(name))
	if _, corrupt := errors.AsType[*catalog.Corruption](err); corrupt {
		return different, nil
	} else if err != nil {
		return absent, errs.IgnoreAbsent(err)
	}
	o.Close()
	// A transition that never read the header has no digest to compare.
	same := o.Header.EnvelopeDigest == t.Envelope && o.Header.PayloadLength == t.PayloadLength
	if !same && t.Envelope != (format.Digest{}) {
		return different, nil
	}
	return matching, nil
}

func (q queue) observe(ctx context.Context, t ticket.Ticket, into queue) (Resolution, error) {
	// The destination comes first, so that a job which moves meanwhile is not seen at both ends.
	destination, err := into.sight(ctx, t, t.To)
	if err != nil {
		return Resolution{}, err
	}
	source, err := q.sight(ctx, t, t.From)
	switch {
	case err != nil:
		return Resolution{}, err
	case destination == different:
		return Resolution{Conflict, into.Catalog.EntryOf(t.To)}, nil
	case source == different:
		return Resolution{Conflict, q.Catalog.EntryOf(t.From)}, nil
	case source == matching && destination == matching:
		return Resolution{Both, into.Catalog.EntryOf(t.To)}, nil
	case source == matching:
		return Resolution{Source, q.Catalog.EntryOf(t.From)}, nil
	case destination == matching:
		return Resolution{Destination, into.Catalog.EntryOf(t.To)}, nil
	}
	return q.follow(ctx, t, into)
}

// follow handles a job that is at neither end. On a live queue it has usually moved on.
func (q queue) follow(ctx context.Context, t ticket.Ticket, into queue) (Resolution, error) {
	now, err := into.Catalog.Find(ctx, t.Job().ID)
	switch {
	case errors.Is(err, catalog.ErrUnproven):
		return Resolution{Observed: Undetermined}, nil
	case errors.Is(err, errs.ErrNotFound) && t.Operation == ticket.Enqueue:
		return q.judgeAbsentEnqueue(t)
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
func (q queue) judgeAbsentEnqueue(t ticket.Ticket) (Resolution, error) {
	file, quarantined, err := q.Catalog.FindQuarantined(t.To.ID)
	if quarantined || err != nil {
		return Resolution{Conflict, catalog.Entry{Path: file.Path}}, err
	}
	if t.Phase != ticket.Linearized {
		return Resolution{Observed: Destination}, nil // its name was durable
	}
	forgotten, err := q.Records.Forgotten()
	_, micro, _ := t.To.ID.Order()
	// A delayed job's id has its due time, so any removal at all may have been of this one.
	put, now := micro*1000, wall.Nanos(q.Sys.Now())
	if put <= forgotten || t.To.State == names.Delayed && forgotten > 0 || wall.Add(put, originalRetention) < now {
		return Resolution{Observed: Undetermined}, err
	}
	return Resolution{Observed: Neither}, err
}
