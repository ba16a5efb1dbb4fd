package catalog

import "github.com/steadq-go/steadq/names"

// A job that waits for a group or a slot is delayed to a time between the years 2160 and 2255 whose
// last byte is parkMark. Every other delay goes through [DueTime], and so never is.
const (
	parkFrom, parkSpan uint64 = 6e18, 3e18
	parkMark           uint64 = 0x51
)

// ParkTime returns the not-before time for the jobs that wait for a condition with this hash.
func ParkTime(hash uint64) uint64 { return (parkFrom+hash%parkSpan)&^0xff | parkMark }

// Parked reports whether a delayed job waits for a condition. Nothing else may release it.
func Parked(name names.Name) bool {
	return name.State == names.Delayed && isParkTime(name.NotBefore)
}

func isParkTime(t uint64) bool { return t-parkFrom < parkSpan && t&0xff == parkMark }

// DueTime returns the not-before time for a job that waits only until t: a nanosecond later, if t
// would make it look parked.
func DueTime(t uint64) uint64 {
	if isParkTime(t) {
		return t + 1
	}
	return t
}

// PutOff reports whether a job waits for the time that it was put with. One that was snoozed has no
// attempt to show either, but has been renamed at least twice.
func PutOff(name names.Name) bool {
	return name.State == names.Delayed && name.Attempt == 0 && name.Generation < 2 && !Parked(name) && !Paced(name)
}

// paceMark ends the time of a job that a rule has delayed, to tell it from one that was put with a delay.
const paceMark, paceMask = 0x5252, 0xffff

// PacedTime returns the first such time from t on.
func PacedTime(t uint64) uint64 { return (t+paceMask-paceMark)&^paceMask | paceMark }

// Paced reports whether a job is delayed to such a time.
func Paced(name names.Name) bool {
	return name.State == names.Delayed && name.Generation > 0 && name.NotBefore&paceMask == paceMark
}
