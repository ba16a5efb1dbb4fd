package fslinux

import (
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Mounting prefers the inode number of the filesystem's folder in sysfs. The kernel makes that folder when it
// reads the superblock, and since Linux 4.14 does not use such a number again soon. It is also the same through
// every bind mount and in every container, each of which has a mount id of its own.
//
// The mount id in mountinfo is of no use, since the next mount gets the same one. Linux 6.8 added one that is
// unique.
func (k kernel) Mounting(fd FD) string {
	if folder := k.sysfsFolder(fd); folder != "" {
		if info, err := k.Stat(CWD, folder); err == nil {
			return fmt.Sprint("sysfs-", info.Inode)
		}
	}
	var st unix.Statx_t
	err := unix.Statx(int(fd), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID_UNIQUE, &st)
	if err == nil && st.Mask&unix.STATX_MNT_ID_UNIQUE != 0 {
		return fmt.Sprint("mount-", st.Mnt_id)
	}
	return "unknown"
}

// sysfsFolder returns where sysfs describes the filesystem that holds fd, or "".
func (k kernel) sysfsFolder(fd FD) string {
	filesystem, _ := k.Filesystem(fd) // a failure matches no case
	var driver, name string
	switch filesystem.Magic {
	case unix.EXT4_SUPER_MAGIC:
		driver, name = "ext4", k.deviceName(fd)
	case unix.XFS_SUPER_MAGIC:
		driver, name = "xfs", k.deviceName(fd)
	case unix.F2FS_SUPER_MAGIC:
		driver, name = "f2fs", k.deviceName(fd)
	case unix.BTRFS_SUPER_MAGIC:
		driver, name = "btrfs", btrfsID(fd)
	}
	if name == "" {
		return ""
	}
	return "/sys/fs/" + driver + "/" + name
}

// deviceName returns the kernel's name for the block device that holds fd, such as "sda1", or "".
func (k kernel) deviceName(fd FD) string {
	info, err := k.Stat(fd, "")
	if err != nil {
		return ""
	}
	link, _ := os.Readlink(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(info.Device), unix.Minor(info.Device)))
	_, name := filepath.Split(link)
	return name
}

// btrfsID asks BTRFS_IOC_FS_INFO for the filesystem's UUID, or returns "".
func btrfsID(fd FD) string {
	var info struct {
		_  [2]uint64
		id [16]byte
		_  [992]byte
	}
	if !ioctl(fd, ioctlRead, 0x94, 31, unsafe.Sizeof(info), unsafe.Pointer(&info)) {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", info.id[:4], info.id[4:6], info.id[6:8], info.id[8:10], info.id[10:])
}
