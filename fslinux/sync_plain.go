//go:build !gc || steadq_nolinkname

package fslinux

import "syscall"

// fsyncYielding is the ordinary call, for a toolchain that refuses go:linkname. It is as durable, but fewer
// barriers overlap.
func fsyncYielding(fd int) error { return syscall.Fsync(fd) }
