package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"

	"github.com/steadq-go/steadq/core"
)

// Item names one item for good, by a hash of its text and of how many times that text came before it. Twelve
// bytes keep a million of them small, and make a clash among a billion less likely than one in 10¹¹.
type Item [12]byte

func itemOf(text []byte, occurrence uint64) Item {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, occurrence), text...))
	return Item(sum[:len(Item{})])
}

// ItemFor names a job that is no item of any input, such as one that was put by hand.
func ItemFor(id core.JobID) Item { return itemOf(id[:], 1<<64-1) }

// ParseItem reads what String writes.
func ParseItem(text string) (item Item, ok bool) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(item) {
		return item, false
	}
	return Item(raw), true
}

func (i Item) String() string { return hex.EncodeToString(i[:]) }

// Event is what a record says of an item's job. All but Bound count only while that job is the item's.
type Event byte

// The events, in the order of an item's life.
const (
	Bound            Event = 'b' // the job is the item's, unless that is open or done
	AttemptSucceeded Event = 's' // written before the ack, since a receipt does not last
	AttemptSilent    Event = 'q' // it succeeded, and printed nothing
	AttemptFailed    Event = 'e'
	Acked            Event = 'a' // and its output waits for its turn
	Died             Event = 'x' // likewise
	ClosedDone       Event = 'D' // acked, and its output printed
	ClosedFailed     Event = 'F' // dead, and its output printed
	Dropped          Event = '-' // the job has left the queue unfinished
)

// Record is one entry of the journal.
type Record struct {
	Event      Event
	Item       Item
	Job        core.JobID
	Generation uint64 // of an attempt's lease; only the low 48 bits are kept
}

// Where a record's fields are. Its first byte is the version.
const (
	version = 1

	eventAt, itemAt, jobAt, generationAt, sumAt, recordSize = 1, 2, 14, 30, 36, 40
)

func (r Record) appendTo(buffer []byte) []byte {
	var raw [recordSize]byte
	raw[0], raw[eventAt] = version, byte(r.Event)
	binary.BigEndian.PutUint64(raw[sumAt-8:], r.Generation) // the job's id then covers its top two bytes
	copy(raw[itemAt:], r.Item[:])
	copy(raw[jobAt:], r.Job[:])
	binary.BigEndian.PutUint32(raw[sumAt:], crc32.ChecksumIEEE(raw[:sumAt]))
	return append(buffer, raw[:]...)
}

// decode reads the record at the start of raw, if one starts there.
func decode(raw []byte) (r Record, ok bool) {
	if raw[0] != version || binary.BigEndian.Uint32(raw[sumAt:]) != crc32.ChecksumIEEE(raw[:sumAt]) {
		return r, false
	}
	return Record{
		Event:      Event(raw[eventAt]),
		Item:       Item(raw[itemAt:]),
		Job:        core.JobID(raw[jobAt:]),
		Generation: binary.BigEndian.Uint64(raw[sumAt-8:]) & (1<<(8*(sumAt-generationAt)) - 1),
	}, true
}
