package format

import (
	"errors"
	"fmt"
	"math/bits"
	"time"

	"github.com/steadq-go/steadq/names"
)

// A Queue is the FORMAT record: the settings that are fixed when a queue is made.
type Queue struct {
	names.Layout
	Created    uint64 // Unix ns
	MaxPayload uint64 // bytes
}

const (
	maxShards        = 4096
	minTerminalWidth = uint64(time.Minute)
	maxTerminalWidth = uint64(24 * time.Hour)
	tagBits          = 64
)

// Encode returns the record, or [ErrInvalid] if a setting is out of range.
func (q Queue) Encode() ([]byte, error) {
	if err := q.validate(); err != nil {
		return nil, fmt.Errorf("%w %w", ErrInvalid, err)
	}
	return KindQueue.build(func(b []byte) {
		copy(b[16:], q.Queue[:])
		be.PutUint64(b[32:], q.Created)
		be.PutUint32(b[40:], q.Shards)
		be.PutUint64(b[48:], q.LeaseWidth)
		be.PutUint64(b[56:], q.DelayedWidth)
		be.PutUint64(b[64:], q.TerminalWidth)
		be.PutUint64(b[72:], q.MaxPayload)
		b[80], b[81] = sha256ID, tagBits
	}), nil
}

// DecodeQueue reads a whole FORMAT file.
func DecodeQueue(b []byte) (Queue, error) {
	const k = KindQueue
	if err := k.check(b); err != nil {
		return Queue{}, err
	}
	if b[80] != sha256ID || b[81] != tagBits {
		return Queue{}, k.errorf(ErrUnsupported, "digest algorithm %d with %d tag bits, and this program knows %d with %d",
			b[80], b[81], sha256ID, tagBits)
	}
	if required, optional := be.Uint64(b[88:]), be.Uint64(b[96:]); required != 0 || optional != 0 {
		return Queue{}, k.errorf(ErrUnsupported,
			"feature bits %#x (required) and %#x (optional), and this program knows none",
			required, optional)
	}
	if err := k.checkZero(b, gap{12, 16}, gap{44, 48}, gap{82, 88}, gap{104, 128}); err != nil {
		return Queue{}, err
	}
	q := Queue{
		Layout: names.Layout{
			Queue:         names.QueueID(b[16:]),
			Shards:        be.Uint32(b[40:]),
			LeaseWidth:    be.Uint64(b[48:]),
			DelayedWidth:  be.Uint64(b[56:]),
			TerminalWidth: be.Uint64(b[64:]),
		},
		Created:    be.Uint64(b[32:]),
		MaxPayload: be.Uint64(b[72:]),
	}
	if err := q.validate(); err != nil {
		return Queue{}, k.errorf(ErrCorrupt, "%v", err)
	}
	return q, nil
}

// validate leaves the kind of error to its caller, who knows where the value came from.
func (q Queue) validate() error {
	if bits.OnesCount32(q.Shards) != 1 || q.Shards > maxShards {
		return fmt.Errorf("shard count %d: must be a power of two from 1 to %d", q.Shards, maxShards)
	}
	if q.LeaseWidth == 0 {
		return errors.New("lease bucket width: must be above 0")
	}
	if q.DelayedWidth == 0 {
		return errors.New("delayed bucket width: must be above 0")
	}
	if q.TerminalWidth < minTerminalWidth || q.TerminalWidth > maxTerminalWidth {
		return fmt.Errorf("terminal bucket width %d ns: must be from 60 s to 24 h", q.TerminalWidth)
	}
	if q.TerminalWidth%q.DelayedWidth != 0 {
		return fmt.Errorf("terminal bucket width %d ns: must be a multiple of the delayed bucket width, %d ns",
			q.TerminalWidth, q.DelayedWidth)
	}
	if q.MaxPayload > MaxPayload {
		return fmt.Errorf("largest payload %d: must be at most %d bytes", q.MaxPayload, uint64(MaxPayload))
	}
	return nil
}
