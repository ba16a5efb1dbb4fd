package names

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
)

// appendHex appends the low size bytes of v, as two digits each.
func appendHex(dst []byte, v uint64, size int) []byte {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], v)
	return hex.AppendEncode(dst, raw[len(raw)-size:])
}

// isDigit marks the entries of digits that are lower-case hex; the low four bits are the value.
const isDigit = 0x10

var digits = [256]byte{
	'0': 0x10, '1': 0x11, '2': 0x12, '3': 0x13, '4': 0x14, '5': 0x15, '6': 0x16, '7': 0x17,
	'8': 0x18, '9': 0x19, 'a': 0x1a, 'b': 0x1b, 'c': 0x1c, 'd': 0x1d, 'e': 0x1e, 'f': 0x1f,
}

// A scanner reads fixed-width fields off the front of a name. Unlike encoding/hex it refuses
// upper case, so that a job has exactly one spelling. A fault is remembered until done.
type scanner struct {
	rest string
	bad  bool
}

// skip consumes prefix if it comes next.
func (s *scanner) skip(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

// bytes consumes prefix, then enough digits to fill dst.
func (s *scanner) bytes(prefix string, dst []byte) {
	if !s.skip(prefix) || len(s.rest) < 2*len(dst) {
		s.bad = true
		return
	}
	text, all := s.rest[:2*len(dst)], byte(isDigit)
	for i := range dst {
		high, low := digits[text[2*i]], digits[text[2*i+1]]
		all &= high & low
		dst[i] = high<<4 | low&0xf
	}
	s.bad = s.bad || all == 0
	s.rest = s.rest[len(text):]
}

// number consumes prefix, then an integer of size bytes.
func (s *scanner) number(prefix string, size int) uint64 {
	var raw [8]byte
	s.bytes(prefix, raw[len(raw)-size:])
	return binary.BigEndian.Uint64(raw[:])
}

// boot consumes prefix, then a dashed boot id.
func (s *scanner) boot(prefix string) (id BootID) {
	s.bytes(prefix, id[:4])
	s.bytes("-", id[4:6])
	s.bytes("-", id[6:8])
	s.bytes("-", id[8:10])
	s.bytes("-", id[10:])
	return id
}

// done reports whether every field was well formed and exactly suffix is left.
func (s *scanner) done(suffix string) bool { return !s.bad && s.rest == suffix }
