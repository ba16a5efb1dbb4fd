package fslinux

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A job reads the boot clock nine times, and Go has no way to do so without a system call. But that clock
// runs with the monotonic one, which is cheap, except while the machine is suspended. A suspension also moves
// the wall clock away from the monotonic one, so it shows, and the boot clock is then read again.
const (
	clockTolerance = 5 * time.Microsecond
	maxAnchorAge   = 100 * time.Millisecond
)

// anchor is one instant on all three clocks.
type anchor struct {
	wall            time.Time
	monotonic, boot time.Duration
}

var (
	lastAnchor atomic.Pointer[anchor]
	started    = time.Now()
)

// bootAt returns the boot clock for a later instant, unless it has to be read.
func (a *anchor) bootAt(wall time.Time, monotonic time.Duration) (boot time.Duration, known bool) {
	if a == nil {
		return 0, false
	}
	age := monotonic - a.monotonic
	return a.boot + age, 0 < age && age < maxAnchorAge && (wall.Sub(a.wall)-age).Abs() < clockTolerance
}

func (kernel) Boottime() time.Duration {
	before := time.Now()
	if boot, known := lastAnchor.Load().bootAt(before.Round(0), before.Sub(started)); known {
		return boot
	}
	var reading unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &reading) // fails only for a bad clock id or pointer
	boot, after := time.Duration(reading.Nano()), time.Now()
	// A reading that was interrupted is no anchor, nor is one that took no time, as under testing/synctest.
	if took := after.Sub(before); 0 < took && took < clockTolerance {
		lastAnchor.Store(&anchor{after.Round(0), after.Sub(started), boot})
	}
	return boot
}
