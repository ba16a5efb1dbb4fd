package queuedir

import (
	"fmt"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
)

// Support says how far a filesystem can be trusted with a queue.
type Support uint8

// The levels of support.
const (
	Remote  Support = iota // or unknown: renames and locks may not mean what they should
	Local                  // enough for a volatile queue
	Durable                // its barriers are known to hold
)

// Classify names a filesystem by its statfs magic number.
func Classify(magic uint32) (name string, support Support) {
	switch magic {
	case 0xEF53:
		return "ext4", Durable
	case 0x58465342:
		return "xfs", Durable
	case 0x9123683E:
		return "btrfs", Durable
	case 0xF2F52010:
		return "f2fs", Durable
	case 0x2FC12FC1:
		return "zfs", Durable
	case 0x01021994:
		return "tmpfs", Local
	case 0x858458F6:
		return "ramfs", Local
	case 0x794C7630:
		return "overlayfs", Local
	case 0xCA451A4E:
		return "bcachefs", Local
	case 0x6969:
		return "NFS", Remote
	case 0x65735546:
		return "FUSE", Remote
	case 0x01021997:
		return "9p", Remote
	case 0xFF534D42, 0xFE534D42:
		return "SMB", Remote
	}
	return fmt.Sprintf("an unknown filesystem (magic %#x)", magic), Remote
}

func checkFilesystem(disk *executor.Executor, allowUnsupported, volatile bool) error {
	if allowUnsupported {
		return nil
	}
	info, err := disk.Filesystem()
	if err != nil {
		return err
	}
	name, support := Classify(info.Magic)
	if support == Durable || support == Local && volatile {
		return nil
	}
	return errs.AllowFS.Errorf(errs.ErrUnsupported,
		"%s is on %s, where jobs may not survive a crash; use ext4, XFS, btrfs, f2fs or ZFS", disk.Root, name)
}

// Filesystem describes the filesystem that the queue is on.
func (d *Dir) Filesystem() (fslinux.Filesystem, error) { return d.Disk.Filesystem() }
