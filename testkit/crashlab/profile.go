package main

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
)

// profile is a filesystem, and what is done to it between the cut and the next mount.
type profile struct {
	name    string
	fstype  string
	size    int64
	format  []string // the mkfs command, without the image
	options string   // for mount
	repair  repair
}

type repair uint8

const (
	byKernel  repair = iota // mounting replays a journal or a log
	fsckFirst               // e2fsck runs before the queue is opened, as at a normal boot
	fsckLate                // the queue is opened on the damaged filesystem, and e2fsck runs afterwards
)

func mkfsExt4(features string) []string {
	// Lazy initialisation would write in the background of every state.
	return []string{"mkfs.ext4", "-q", "-T", "default", "-b", "4096", "-N", "1024", "-O", features,
		"-E", "lazy_itable_init=0,lazy_journal_init=0"}
}

// The sizes are near the least that each mkfs takes without changing its layout.
var profiles = []profile{
	{name: "ext4", fstype: "ext4", size: 32 << 20, format: mkfsExt4("has_journal")},
	{name: "ext4-data-journal", fstype: "ext4", size: 32 << 20, format: mkfsExt4("has_journal"), options: "data=journal"},
	// With metadata_csum, the kernel refuses to mount a journal whose commit record has overtaken its blocks.
	{name: "ext4-async-commit", fstype: "ext4", size: 32 << 20, format: mkfsExt4("has_journal,^metadata_csum"),
		options: "data=writeback,journal_async_commit"},
	{name: "ext4-fast-commit", fstype: "ext4", size: 32 << 20, format: mkfsExt4("has_journal,fast_commit")},
	{name: "ext4-no-journal", fstype: "ext4", size: 32 << 20, format: mkfsExt4("^has_journal"), repair: fsckFirst},
	{name: "ext4-no-journal-no-fsck", fstype: "ext4", size: 32 << 20, format: mkfsExt4("^has_journal"),
		options: "errors=continue", repair: fsckLate},
	{name: "xfs", fstype: "xfs", size: 300 << 20, format: []string{"mkfs.xfs", "-q", "-s", "size=4096"}},
	{name: "btrfs", fstype: "btrfs", size: 256 << 20, format: []string{"mkfs.btrfs", "-q", "-s", "4096"},
		options: "nodiscard"},
}

func profileNames() []string {
	var all []string
	for _, p := range profiles {
		all = append(all, p.name)
	}
	return all
}

func findProfile(name string) (profile, error) {
	i := slices.Index(profileNames(), name)
	if i < 0 {
		return profile{}, fmt.Errorf("no profile %q: choose from %v", name, profileNames())
	}
	return profiles[i], nil
}

func (p profile) mkfs(path string) error {
	out, err := exec.Command(p.format[0], slices.Concat(p.format[1:], []string{path})...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s (from e2fsprogs, xfsprogs or btrfs-progs): %w\n%s", p.format[0], err, out)
	}
	return nil
}

func e2fsck(path string) error {
	const corrected = 1
	out, err := exec.Command("e2fsck", "-fy", path).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && exit.ExitCode() == corrected {
		return nil
	}
	return fmt.Errorf("e2fsck: %w\n%s", err, out)
}
