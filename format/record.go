package format

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
)

// Sizes and limits, in bytes.
const (
	QueueSize     = 160       // the FORMAT file
	HeaderSize    = 128       // the fixed start of a job file
	ReceiptSize   = 128       // a compact receipt
	WatermarkSize = 64        // the wall watermark
	MaxExtension  = 65536     // a job's encoded extension
	MaxPayload    = 1<<40 - 1 // a job's payload, in any queue
)

// The three kinds of error.
var (
	// ErrCorrupt means that stored bytes break the format.
	ErrCorrupt = errors.New("corrupt")
	// ErrUnsupported means that a record is intact, but has a version, feature or algorithm
	// that this package does not know.
	ErrUnsupported = errors.New("unsupported")
	// ErrInvalid means that a value given by the caller breaks a rule.
	ErrInvalid = errors.New("invalid")
)

// A Kind is a type of record.
type Kind uint8

// The kinds of record.
const (
	KindUnknown   Kind = iota // not a SteadQ/1 record
	KindQueue                 // the FORMAT file
	KindJob                   // a job, or a receipt that is not yet compact
	KindReceipt               // a compact receipt
	KindWatermark             // the wall watermark
)

const (
	magicSize = 8
	major     = 1
	minor     = 1
	sha256ID  = 1 // the only digest algorithm
)

// Every record starts with a magic and a version and ends with a digest in its own domain.
var kinds = [...]struct {
	name, magic, domain string
	size                int
}{
	KindQueue:     {"FORMAT record", "SDQFMT1\x00", "format", QueueSize},
	KindJob:       {"job header", "SDQJOB1\x00", "envelope", HeaderSize},
	KindReceipt:   {"compact receipt", "SDQRCPT\x00", "receipt", ReceiptSize},
	KindWatermark: {"wall watermark", "SDQWMR1\x00", "wall-watermark", WatermarkSize},
}

// KindOf tells a record's kind from its first 8 bytes. It checks nothing else.
func KindOf(prefix []byte) Kind {
	magic := prefix[:min(len(prefix), magicSize)]
	for k := KindQueue; k <= KindWatermark; k++ {
		if string(magic) == kinds[k].magic {
			return k
		}
	}
	return KindUnknown
}

var be = binary.BigEndian

// begin writes the magic and version.
func (k Kind) begin(record []byte) {
	copy(record, kinds[k].magic)
	be.PutUint16(record[8:], major)
	be.PutUint16(record[10:], minor)
}

// build returns a whole record, given a function that writes its fields.
func (k Kind) build(fill func(record []byte)) []byte {
	record := make([]byte, kinds[k].size)
	k.begin(record)
	fill(record)
	body := len(record) - sha256.Size
	digest := sum(kinds[k].domain, record[:body])
	copy(record[body:], digest[:])
	return record
}

// checkFrame checks the size and magic.
func (k Kind) checkFrame(record []byte) error {
	if len(record) != kinds[k].size {
		return k.errorf(ErrCorrupt, "size is %d bytes, must be %d", len(record), kinds[k].size)
	}
	if KindOf(record) != k {
		return k.errorf(ErrCorrupt, "magic is %q, must be %q", string(record[:magicSize]), kinds[k].magic)
	}
	return nil
}

// check checks what build writes. The digest comes before the version, so that a flipped bit
// is never taken for a newer format.
func (k Kind) check(record []byte) error {
	if err := k.checkFrame(record); err != nil {
		return err
	}
	body := len(record) - sha256.Size
	if sum(kinds[k].domain, record[:body]) != Digest(record[body:]) {
		return k.errorf(ErrCorrupt, "digest does not match its contents")
	}
	return k.checkVersion(record, minor, ErrUnsupported)
}

func (k Kind) checkVersion(record []byte, oldestMinor uint16, class error) error {
	gotMajor, gotMinor := be.Uint16(record[8:]), be.Uint16(record[10:])
	if gotMajor != major || gotMinor < oldestMinor || gotMinor > minor {
		return k.errorf(class, "version is %d.%d, and this program knows %d.%d", gotMajor, gotMinor, major, minor)
	}
	return nil
}

// A gap is a range of reserved bytes.
type gap struct{ start, end int }

func (k Kind) checkZero(record []byte, gaps ...gap) error {
	for _, g := range gaps {
		if slices.Max(record[g.start:g.end]) != 0 {
			return k.errorf(ErrCorrupt, "reserved bytes %d..%d must be zero", g.start, g.end)
		}
	}
	return nil
}

func (k Kind) errorf(class error, format string, args ...any) error {
	return fmt.Errorf("%w %s: %s", class, kinds[k].name, fmt.Sprintf(format, args...))
}

// A Digest is a SHA-256 sum.
type Digest [32]byte

// sum is the protocol's hash, which is kept apart for each use by a domain.
func sum(domain string, parts ...[]byte) (d Digest) {
	h := sha256.New()
	h.Write([]byte("SteadQ-1-" + domain + "\x00"))
	for _, part := range parts {
		h.Write(part)
	}
	h.Sum(d[:0])
	return d
}

// String returns 64 lower-case hex digits.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText returns the same text as String.
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText reads 64 hex digits of either case.
func (d *Digest) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil || len(raw) != len(d) {
		return fmt.Errorf("%w digest %q: want 64 hex digits", ErrInvalid, text)
	}
	*d = Digest(raw)
	return nil
}
