package fslinux

import (
	"sync/atomic"
	"syscall"
)

var syncsInFlight atomic.Int32

// Sync gives its processor to other goroutines, unless it is the only barrier in flight, for which
// that would cost more than it saves.
//
// An ordinary system call keeps its processor until the runtime's monitor has seen it twice. The
// monitor slows to one look in 10 ms, and no more than GOMAXPROCS barriers would then overlap.
func (kernel) Sync(fd FD) error {
	fsync := fsyncYielding
	if syncsInFlight.Add(1) == 1 {
		fsync = syscall.Fsync
	}
	defer syncsInFlight.Add(-1)
	return uninterrupted(func() error { return fsync(int(fd)) })
}
