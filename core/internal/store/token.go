package store

import (
	"encoding/binary"
	"time"

	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// A token is two marker bytes, the time of the claim in µs on the boot clock, and eight random bytes,
// of which a worker's id takes the place of the first six. It outlives renewals, so whoever settles a lease
// can tell how long it was held, and whoever finds a worker dead can tell its leases.
const (
	tokenMarker   = 0x5351
	tokenTimeBits = 48
)

// Holder is a worker's id. The zero value is a claim outside any worker.
type Holder [6]byte

// HolderOf returns random bytes for a token that is no worker's.
func HolderOf(token names.Token) Holder { return Holder(token[8:]) }

// NewToken returns the token for a claim that is made now.
func (s *Store) NewToken(holder Holder) (token names.Token) {
	micros := uint64(s.sys.Boottime().Microseconds()) % (1 << tokenTimeBits)
	binary.BigEndian.PutUint64(token[:], tokenMarker<<tokenTimeBits|micros)
	binary.BigEndian.PutUint64(token[8:], s.random())
	if holder != (Holder{}) {
		copy(token[8:], holder[:])
	}
	return token
}

// SinceClaim returns the age of a lease that this implementation gave in this boot.
func (s *Store) SinceClaim(lease names.Name) (age time.Duration, known bool) {
	head := binary.BigEndian.Uint64(lease.Token[:])
	age = s.sys.Boottime() - time.Duration(head%(1<<tokenTimeBits))*time.Microsecond
	return age, head>>tokenTimeBits == tokenMarker && lease.Boot == s.disk.Boot && age >= 0
}

// LeaseEnds returns when a lease runs out, on the machine's clock. One of another boot has done so.
func (s *Store) LeaseEnds(lease names.Name) time.Time {
	now, uptime := s.sys.Now(), s.sys.Boottime()
	if lease.Boot == s.disk.Boot {
		return now.Add(time.Duration(lease.BootDeadline) - uptime)
	}
	return wall.Time(min(lease.WallDeadline, wall.Nanos(now.Add(-uptime))))
}
