//go:build amd64 || arm64

package fslinux

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func lstatat(dir FD, name string, st *unix.Stat_t) error {
	path, err := new(nameBuffer).hold(name)
	if err != nil {
		return err
	}
	_, _, errno := syscall.Syscall6(unix.SYS_NEWFSTATAT,
		uintptr(dir), uintptr(unsafe.Pointer(path)), uintptr(unsafe.Pointer(st)), statFlags, 0, 0)
	return errorOf(errno)
}
