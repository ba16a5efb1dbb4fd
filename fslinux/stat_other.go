//go:build !amd64 && !arm64

package fslinux

import "golang.org/x/sys/unix"

// The call's number and its struct differ among the other machines.
func lstatat(dir FD, name string, st *unix.Stat_t) error {
	return unix.Fstatat(int(dir), name, st, statFlags)
}
