package fslinux

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestBoottimeLiesBetweenTwoReadingsOfTheKernel(t *testing.T) {
	read := func() time.Duration {
		var now unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
			t.Fatal(err)
		}
		return time.Duration(now.Nano())
	}
	for range 10_000 {
		before, got, after := read(), Kernel().Boottime(), read()
		if got < before-clockTolerance || got > after {
			t.Fatalf("got %v, between %v and %v", got, before, after)
		}
	}
}

func TestAnAnchorEndsWithASuspension(t *testing.T) {
	a := &anchor{wall: time.Unix(1000, 0), monotonic: time.Second, boot: time.Hour}
	for _, c := range []struct {
		name            string
		wall, monotonic time.Duration
		known           bool
	}{
		{"running", time.Millisecond, time.Millisecond, true},
		{"suspended", time.Minute, time.Millisecond, false},
		{"clock set back", -time.Minute, time.Millisecond, false},
		{"old", time.Second, time.Second, false},
	} {
		boot, known := a.bootAt(a.wall.Add(c.wall), a.monotonic+c.monotonic)
		if known != c.known || known && boot != a.boot+c.monotonic {
			t.Errorf("%s: got %v, %v", c.name, boot, known)
		}
	}
}
