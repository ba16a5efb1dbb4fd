package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// chunk is the unit in which payloads are copied and hashed. It has room for the largest envelope.
type chunk [512 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// Draft is a job that has yet to be written.
type Draft struct {
	Extension   format.Extension
	Priority    int16
	MaxAttempts uint32
	Floor       uint64 // the wall floor: the creation time, and what NotBefore is compared with
	Absolute    bool   // NotBefore was given as a time, which other jobs may well share
	MaxPayload  uint64
	ID          names.JobID // zero for a new one
	Alone       bool        // no other job shares its barriers, so its file may be synced late
}

// Staged is a whole job file in tmp/, where no consumer looks.
type Staged struct {
	ticket.Transition
	File          *executor.File
	Extension     format.Extension
	PayloadDigest format.Digest
}

// Stage writes a job file in constant memory. The file is not yet durable, and nothing is left if it fails.
func (s *Store) Stage(ctx context.Context, draft Draft, payload io.Reader) (*Staged, error) {
	extension, err := draft.Extension.Encode()
	if err != nil {
		return nil, err
	}
	create := s.disk.CreateTemp
	if draft.Alone {
		create = s.disk.CreateLateTemp
	}
	file, err := create()
	if err != nil {
		return nil, err
	}
	header, err := s.writeJob(ctx, file, draft, extension, payload)
	if err != nil {
		file.Discard()
		return nil, err
	}
	name := names.Name{State: names.Ready, ID: header.ID, MaxAttempts: header.MaxAttempts}
	if draft.delayed() {
		name.State, name.NotBefore = names.Delayed, draft.Extension.NotBefore
	}
	transition := ticket.Transition{
		Operation: ticket.Enqueue, To: name, Envelope: header.EnvelopeDigest, PayloadLength: header.PayloadLength,
	}
	return &Staged{transition, file, draft.Extension, header.PayloadDigest}, nil
}

func (d Draft) delayed() bool { return d.Extension.NotBefore > d.Floor }

// writeJob writes the first chunk last, with the header, so that a small job takes one call.
func (s *Store) writeJob(
	ctx context.Context, file *executor.File, draft Draft, extension []byte, payload io.Reader,
) (format.Header, error) {
	first := chunks.Get().(*chunk)
	defer chunks.Put(first)
	source := &payloadSource{ctx: ctx, reader: payload, limit: draft.MaxPayload}
	start := format.HeaderSize + copy(first[format.HeaderSize:], extension)
	head, err := source.fill(first[start:])
	if err != nil {
		return format.Header{}, err
	}
	header := format.Header{ID: draft.ID, MaxAttempts: draft.MaxAttempts, Created: draft.Floor}
	if source.ended {
		header.PayloadDigest = sha256.Sum256(head)
	} else if header.PayloadDigest, err = s.writeRest(file, head, source); err != nil {
		return header, err
	}
	header.PayloadLength = source.length
	if header.ID == (names.JobID{}) {
		var due uint64
		if draft.delayed() {
			due = draft.Extension.NotBefore
		}
		header.ID = s.newID(draft.Priority, due, draft.Absolute)
	}
	sealed := header.Seal(extension)
	copy(first[:], sealed[:])
	_, err = file.WriteAt(first[:start+len(head)], 0)
	return header, err
}

type payloadSource struct {
	ctx           context.Context
	reader        io.Reader
	limit, length uint64
	ended         bool
}

// fill reads until buf is full or the payload ends. io.ReadFull would not do: it cannot tell the end
// from a reader that reports io.ErrUnexpectedEOF for a stream that was cut off.
func (p *payloadSource) fill(buf []byte) ([]byte, error) {
	filled := 0
	for filled < len(buf) && !p.ended {
		if err := p.ctx.Err(); err != nil {
			return nil, err
		}
		n, err := p.reader.Read(buf[filled:])
		filled += n
		p.ended = errors.Is(err, io.EOF)
		if err != nil && !p.ended {
			return nil, fmt.Errorf("read the payload: %w", err)
		}
	}
	p.length += uint64(filled)
	if p.length > p.limit {
		return nil, TooLarge(p.limit)
	}
	return buf[:filled], nil
}

// TooLarge is the error for a payload beyond the queue's limit.
func TooLarge(limit uint64) error {
	return errs.Configure.Errorf(errs.ErrInvalid, "the payload is over this queue's limit of %d bytes", limit)
}

// Object returns the job under the name that it is to get, at the path that it has. It has no payload.
func (s *Staged) Object() *Object {
	return &Object{
		Entry: catalog.Entry{Name: s.To, Path: s.File.Path}, Extension: s.Extension,
		Header: format.Header{
			ID: s.To.ID, MaxAttempts: s.To.MaxAttempts,
			PayloadLength: s.PayloadLength, PayloadDigest: s.PayloadDigest, EnvelopeDigest: s.Envelope,
		},
	}
}
