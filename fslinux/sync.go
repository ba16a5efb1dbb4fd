package fslinux

import (
	"sync/atomic"
	"syscall"
	_ "unsafe" // for go:linkname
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

// Between the two runtime calls the stack must not grow, and nothing may be instrumented. As in
// syscall.Syscall, that rules out RawSyscall.
//
//go:nosplit
//go:norace
func fsyncYielding(fd int) error {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(syscall.SYS_FSYNC, uintptr(fd), 0, 0, 0, 0, 0)
	exitsyscall()
	if errno != 0 {
		return errno
	}
	return nil
}

// The runtime keeps these two, with their signatures, for outside callers: see go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
