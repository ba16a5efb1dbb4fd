//go:build gc && !steadq_nolinkname

package fslinux

import (
	"syscall"
	_ "unsafe" // for go:linkname
)

// fsyncYielding tells the scheduler that the call will block, so that it hands the processor on at once.
//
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
