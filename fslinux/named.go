package fslinux

import (
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Package unix copies each name to the heap, to end it with a NUL. The calls that every job makes do so on the stack.
type nameBuffer [unix.NAME_MAX + 1]byte

// hold returns name as the kernel takes it. The buffer must be new.
func (b *nameBuffer) hold(name string) (*byte, error) {
	if len(name) >= len(b) || strings.IndexByte(name, 0) >= 0 {
		return unix.BytePtrFromString(name)
	}
	copy(b[:], name)
	return &b[0], nil
}

func errorOf(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

func rawOpenat(dir FD, name string, flags int, perm Perm) (FD, error) {
	path, err := new(nameBuffer).hold(name)
	if err != nil {
		return -1, err
	}
	fd, _, errno := syscall.Syscall6(unix.SYS_OPENAT,
		uintptr(dir), uintptr(unsafe.Pointer(path)), uintptr(flags|unix.O_LARGEFILE), uintptr(perm), 0, 0)
	return FD(fd), errorOf(errno)
}

func (kernel) Rename(fromDir FD, from string, toDir FD, to string) error {
	source, err := new(nameBuffer).hold(from)
	if err != nil {
		return err
	}
	target, err := new(nameBuffer).hold(to)
	if err != nil {
		return err
	}
	_, _, errno := syscall.Syscall6(unix.SYS_RENAMEAT2, uintptr(fromDir), uintptr(unsafe.Pointer(source)),
		uintptr(toDir), uintptr(unsafe.Pointer(target)), unix.RENAME_NOREPLACE, 0)
	return errorOf(errno)
}
