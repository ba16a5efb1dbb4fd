package names

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
)

// A JobID names a job for its whole life. Those from [NewJobID] sort in delivery order.
type JobID [16]byte

// A QueueID is drawn at random when a queue is made. It keys the queue's tags and shards.
type QueueID [16]byte

// A Token is drawn at random for each claim, and proves who holds the lease.
type Token [16]byte

// A QuarantineID names a file in quarantine, whose own name and contents cannot be trusted.
type QuarantineID [16]byte

// A BootID is the kernel's id for one boot of the machine.
type BootID [16]byte

const (
	priorityBias = 0x8000
	maxMicro     = 1<<56 - 1
	orderMarker  = "SQ"
)

// NewJobID returns an id that sorts by priority (lowest first) and then by time.
// The time saturates at 56 bits, in the year 4253.
func NewJobID(priority int16, unixMicro uint64, random [5]byte) JobID {
	var id JobID
	// The time's empty top byte is then overwritten by the priority.
	binary.BigEndian.PutUint64(id[1:], min(unixMicro, maxMicro))
	binary.BigEndian.PutUint16(id[:], uint16(priority)^priorityBias)
	copy(id[9:], orderMarker)
	copy(id[11:], random[:])
	return id
}

// Order returns what [NewJobID] was given. For an id without its marker, such as another
// implementation makes, it returns zeros and false.
func (id JobID) Order() (priority int16, unixMicro uint64, ok bool) {
	if string(id[9:11]) != orderMarker {
		return 0, 0, false
	}
	return int16(binary.BigEndian.Uint16(id[:]) ^ priorityBias), binary.BigEndian.Uint64(id[1:]) & maxMicro, true
}

// ParseJobID reads 32 hex digits of either case.
func ParseJobID(text string) (id JobID, err error) {
	err = parseID((*[16]byte)(&id), "job id", text)
	return id, err
}

// ParseBootID reads a dashed UUID of either case. Like the other id parsers it ignores
// surrounding white space, so the kernel's boot_id file can be passed as it is.
func ParseBootID(text string) (BootID, error) {
	s := scanner{rest: fold(text)}
	id := s.boot("")
	if !s.done("") {
		return BootID{}, invalid("boot id", text, "hex digits in groups of 8-4-4-4-12")
	}
	return id, nil
}

// parseID leaves dst alone on failure.
func parseID(dst *[16]byte, what, text string) error {
	var id [16]byte
	s := scanner{rest: fold(text)}
	s.bytes("", id[:])
	if !s.done("") {
		return invalid(what, text, "32 hex digits")
	}
	*dst = id
	return nil
}

// fold gives text from a user the spelling that it has in a file name.
func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func invalid(what, text, want string) error {
	return errors.New("invalid " + what + " " + strconv.Quote(text) + ": want " + want)
}

func (id BootID) appendDashed(dst []byte) []byte {
	dst = append(hex.AppendEncode(dst, id[:4]), '-')
	dst = append(hex.AppendEncode(dst, id[4:6]), '-')
	dst = append(hex.AppendEncode(dst, id[6:8]), '-')
	dst = append(hex.AppendEncode(dst, id[8:10]), '-')
	return hex.AppendEncode(dst, id[10:])
}

// String returns the dashed form that the kernel uses.
func (id BootID) String() string { return string(id.appendDashed(make([]byte, 0, 36))) }

// MarshalText returns the same text as String.
func (id BootID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText accepts what [ParseBootID] does.
func (id *BootID) UnmarshalText(text []byte) error {
	parsed, err := ParseBootID(string(text))
	if err == nil {
		*id = parsed
	}
	return err
}

// String returns 32 lower-case hex digits.
func (id JobID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText returns the same text as String.
func (id JobID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads 32 hex digits of either case.
func (id *JobID) UnmarshalText(text []byte) error {
	return parseID((*[16]byte)(id), "job id", string(text))
}

// String returns 32 lower-case hex digits.
func (id QueueID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText returns the same text as String.
func (id QueueID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads 32 hex digits of either case.
func (id *QueueID) UnmarshalText(text []byte) error {
	return parseID((*[16]byte)(id), "queue id", string(text))
}

// String returns 32 lower-case hex digits.
func (t Token) String() string { return hex.EncodeToString(t[:]) }

// MarshalText returns the same text as String.
func (t Token) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, t[:]), nil }

// UnmarshalText reads 32 hex digits of either case.
func (t *Token) UnmarshalText(text []byte) error {
	return parseID((*[16]byte)(t), "lease token", string(text))
}

// String returns 32 lower-case hex digits.
func (id QuarantineID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText returns the same text as String.
func (id QuarantineID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads 32 hex digits of either case.
func (id *QuarantineID) UnmarshalText(text []byte) error {
	return parseID((*[16]byte)(id), "quarantine id", string(text))
}
