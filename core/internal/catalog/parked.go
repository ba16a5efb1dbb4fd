package catalog

import "github.com/steadq-go/steadq/names"

// A job that waits for a group or a slot is delayed to a time between the years 2160 and 2255 whose
// last byte is parkMark. No time that a person writes ends in that odd number of nanoseconds.
const (
	parkFrom, parkSpan uint64 = 6e18, 3e18
	parkMark           uint64 = 0x51
)

// ParkTime returns the not-before time for the jobs that wait for a condition with this hash.
func ParkTime(hash uint64) uint64 { return (parkFrom+hash%parkSpan)&^0xff | parkMark }

// Parked reports whether a delayed job waits for a condition. Nothing else may release it.
func Parked(name names.Name) bool {
	return name.State == names.Delayed && name.NotBefore-parkFrom < parkSpan && name.NotBefore&0xff == parkMark
}
