package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// smallFile is the size up to which a job is read in one call and holds no descriptor.
const smallFile = 8 << 10

// Object is an open job file or receipt whose envelope is valid and agrees with its name.
type Object struct {
	catalog.Entry
	Header    format.Header // of a compact receipt, only ID, PayloadLength and EnvelopeDigest
	Extension format.Extension
	Info      fslinux.Info
	Compact   bool

	store *Store
	file  *executor.File // nil if data holds it all
	data  []byte
}

// Open reads and checks everything but the payload. The error is ENOENT if the job has moved on, and
// a *Corruption if the file is bad. An entry with no name, for a quarantined or found file, is
// checked against itself alone.
func (s *Store) Open(entry catalog.Entry) (*Object, error) {
	file, err := s.disk.Open(entry.Path, fslinux.ReadOnly)
	if errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENXIO) {
		return nil, s.notRegular(entry.Path)
	} else if err != nil {
		return nil, err
	}
	o := &Object{Entry: entry, store: s, file: file}
	if err := o.load(); err != nil {
		file.Close()
		return nil, err
	}
	if int64(len(o.data)) == o.Info.Size {
		file.Close()
		o.file = nil
	}
	return o, nil
}

// notRegular makes a link, socket or directory with a job's name as good as absent.
func (s *Store) notRegular(path names.Path) error {
	return errs.New(syscall.ENOENT, "%s is not a regular file", s.disk.Abs(path.String()))
}

// ReadHeader is Open for a caller that needs no payload. The object is closed.
func (s *Store) ReadHeader(entry catalog.Entry) (*Object, error) {
	o, err := s.Open(entry)
	o.Close()
	return o, err
}

// OpenVerified is Open and Verify.
func (s *Store) OpenVerified(ctx context.Context, entry catalog.Entry) (*Object, error) {
	o, err := s.Open(entry)
	if err != nil {
		return nil, err
	}
	if err := o.Verify(ctx); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func (o *Object) corrupt(reason names.QuarantineReason, detail string) error {
	return o.store.catalog.Corrupt(o.Path, reason, detail)
}

func (o *Object) readHead(size int64) error {
	o.data = make([]byte, min(size, o.Info.Size))
	n, err := o.file.ReadAt(o.data, 0)
	o.data = o.data[:n]
	if errors.Is(err, io.EOF) {
		return nil // the checks that follow find the file short
	}
	return err
}

func (o *Object) load() (err error) {
	if o.Info, err = o.file.Stat(); err != nil {
		return err
	} else if o.Info.Type != 0 {
		return o.store.notRegular(o.Path)
	}
	if err := o.file.SyncIfMarked(o.Info); err != nil {
		return err
	}
	if err := o.readHead(smallFile); err != nil {
		return err
	}
	if o.Name.State == names.Receipt && format.KindOf(o.data) == format.KindReceipt {
		return o.loadCompact()
	}
	if o.Header, err = format.DecodeHeader(o.data[:min(len(o.data), format.HeaderSize)]); err != nil {
		return o.corrupt(names.EnvelopeCorrupt, err.Error())
	}
	start := o.payloadStart()
	if int64(len(o.data)) < start {
		if err := o.readHead(start); err != nil {
			return err
		}
	}
	o.Header, o.Extension, err = format.DecodeEnvelope(o.data[:min(int64(len(o.data)), start)])
	if errors.Is(err, errs.ErrUnsupported) {
		return o.corrupt(names.UnsupportedRequiredFeature, err.Error())
	} else if err != nil {
		return o.corrupt(names.EnvelopeCorrupt, err.Error())
	}
	if o.Name.State != 0 && (o.Header.ID != o.Name.ID || o.Header.MaxAttempts != o.Name.MaxAttempts) {
		return o.corrupt(names.FilenameHeaderMismatch, "the header has another job id or maximum of attempts")
	}
	if have := uint64(o.Info.Size - start); have != o.Header.PayloadLength {
		return o.corrupt(names.PayloadCorrupt, fmt.Sprintf("the payload has %d bytes, not %d", have, o.Header.PayloadLength))
	}
	return nil
}

func (o *Object) loadCompact() error {
	receipt, err := format.DecodeReceipt(o.data)
	if err != nil {
		return o.corrupt(names.EnvelopeCorrupt, err.Error())
	}
	o.Compact = true
	o.Header = format.Header{ID: o.Name.ID, PayloadLength: receipt.PayloadLength, EnvelopeDigest: receipt.EnvelopeDigest}
	if receipt != o.CompactForm() {
		return o.corrupt(names.FilenameHeaderMismatch, "the compact receipt differs from its name")
	}
	return nil
}

// CompactForm returns what stands for a receipt once it is compacted.
func (o *Object) CompactForm() format.Receipt {
	return format.Receipt{
		ID: o.Name.ID, EnvelopeDigest: o.Header.EnvelopeDigest, Attempt: o.Name.Attempt, Token: o.Name.Token,
		BucketStart: uint64(o.Name.Bucket) * o.store.layout.TerminalWidth, PayloadLength: o.Header.PayloadLength,
	}
}

func (o *Object) payloadStart() int64 { return format.HeaderSize + int64(o.Header.ExtensionLength) }

// Raw reads the whole file, until Close.
func (o *Object) Raw() *io.SectionReader {
	if o.file == nil {
		return io.NewSectionReader(bytes.NewReader(o.data), 0, o.Info.Size)
	}
	return io.NewSectionReader(o.file, 0, o.Info.Size)
}

// Payload reads the payload, verified or not, until Close. That of a compact receipt is empty.
func (o *Object) Payload() *io.SectionReader {
	return io.NewSectionReader(o.Raw(), o.payloadStart(), o.Info.Size-o.payloadStart())
}

// Verify hashes the payload, in constant memory.
func (o *Object) Verify(ctx context.Context) error {
	if o.Compact {
		return nil
	}
	digest, err := o.hashPayload(ctx)
	if errors.Is(err, io.EOF) || err == nil && digest != o.Header.PayloadDigest {
		return o.corrupt(names.PayloadCorrupt, "the payload does not match its digest")
	}
	return err
}

func (o *Object) hashPayload(ctx context.Context) (format.Digest, error) {
	if o.file == nil {
		return sha256.Sum256(o.data[o.payloadStart():]), nil
	}
	buf := chunks.Get().(*chunk)
	defer chunks.Put(buf)
	hash := sha256.New()
	for at := o.payloadStart(); at < o.Info.Size; {
		n, err := o.file.ReadAt(buf[:min(int64(len(buf)), o.Info.Size-at)], at)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return format.Digest{}, err
		}
		hash.Write(buf[:n])
		at += int64(n)
	}
	return format.Digest(hash.Sum(nil)), nil
}

// Transition returns the change of this job to the name to.
func (o *Object) Transition(op ticket.Operation, to names.Name) ticket.Transition {
	return ticket.Transition{
		Operation: op, From: o.Name, To: to, Envelope: o.Header.EnvelopeDigest, PayloadLength: o.Header.PayloadLength,
	}
}

// Close may be repeated, and o may be nil.
func (o *Object) Close() {
	if o != nil {
		o.file.Close()
	}
}
