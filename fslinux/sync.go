package fslinux

import (
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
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

func (kernel) AwaitWriteback(fd FD) error {
	return uninterrupted(func() error { return unix.SyncFileRange(int(fd), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT) })
}
