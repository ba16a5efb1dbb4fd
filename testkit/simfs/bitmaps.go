package simfs

import "github.com/steadq-go/steadq/fslinux"

// Unjournaled is false: the simulation has no allocator whose bitmaps could be stale.
func (*Process) Unjournaled(fslinux.FD) bool { return false }

// StaleBitmaps is false for the same reason.
func (*Process) StaleBitmaps(string) bool { return false }

// Traits follow the profile.
func (p *Process) Traits(fslinux.FD) []string { return p.machine.config.Profile.Traits() }

// Mounting is always the same, since the filesystem is mounted once in each boot.
func (*Process) Mounting(fslinux.FD) string { return "first" }

// Grant has nothing to do, since the simulation checks no permissions.
func (*Process) Grant(fslinux.FD, int, fslinux.Perm) error { return nil }
