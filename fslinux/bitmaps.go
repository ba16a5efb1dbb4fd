package fslinux

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// recentFiles is how many files StaleBitmaps tests. A crash loses only the latest allocations.
const recentFiles = 256

func (k kernel) Unjournaled(fd FD) bool {
	task, _ := k.readLine("/sys/fs/ext4/" + k.deviceName(fd) + "/journal_task")
	return task == "<none>"
}

func (k kernel) StaleBitmaps(root string) bool {
	type file struct {
		path     string
		modified time.Time
	}
	var files []file
	keepRecent := func() {
		slices.SortFunc(files, func(a, b file) int { return b.modified.Compare(a.modified) })
		files = files[:min(len(files), recentFiles)]
	}
	damage := filepath.WalkDir(root+"/", func(path string, _ fs.DirEntry, unlisted error) error {
		info, err := k.Stat(CWD, path)
		if failure := errors.Join(unlisted, err); errors.Is(failure, unix.EUCLEAN) || errors.Is(failure, unix.EBADMSG) {
			return failure // ext4's words for a name with no inode behind it, and for a bad checksum
		}
		if err == nil && info.Type != fs.ModeIrregular {
			if files = append(files, file{path, info.Modified}); len(files) == 2*recentFiles {
				keepRecent()
			}
		}
		return nil
	})
	keepRecent()
	return damage != nil || slices.ContainsFunc(files, func(f file) bool {
		fd, err := k.Open(CWD, f.path, ReadOnly)
		if err != nil {
			return false
		}
		defer func() { _ = k.Close(fd) }()
		// While the file is open, nothing frees its blocks.
		info, err := k.Stat(fd, "")
		offset, ok := firstBlock(fd)
		return err == nil && ok && isFree(fd, uint32(info.Device), offset)
	})
}

// The directions of _IOR and _IOWR.
const ioctlRead, ioctlReadWrite = 2 << 30, 3 << 30

// ioctl reports whether a request of the form _IOC(direction, group, number, size) succeeded.
func ioctl(fd FD, direction, group, number, size uintptr, argument unsafe.Pointer) bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), direction|size<<16|group<<8|number, uintptr(argument))
	return errno == 0
}

// firstBlock asks FS_IOC_FIEMAP where on the device a file begins.
func firstBlock(fd FD) (offset uint64, ok bool) {
	const lastExtent = 1 // any other flag says that the place is not a plain block
	var m struct {
		_, length          uint64
		_, mapped, room, _ uint32
		extent             struct {
			_, physical uint64
			_           [3]uint64
			flags       uint32
			_           [3]uint32
		}
	}
	m.length, m.room = math.MaxUint64, 1
	ok = ioctl(fd, ioctlReadWrite, 'f', 11, unsafe.Offsetof(m.extent), unsafe.Pointer(&m))
	return m.extent.physical, ok && m.mapped == 1 && m.extent.flags&^lastExtent == 0
}

// isFree asks FS_IOC_GETFSMAP whether the block bitmap calls a place on the device free.
func isFree(fd FD, device uint32, offset uint64) bool {
	const specialOwner, freeSpace = 0x10, 1
	type segment struct {
		device, flags              uint32
		physical, owner, _, length uint64
		_                          [3]uint64
	}
	var m struct {
		_, _, room, filled uint32
		_                  [6]uint64
		low, high, found   segment
	}
	m.room, m.low, m.high = 1, segment{device: device, physical: offset}, segment{device: device, physical: offset + 1}
	return ioctl(fd, ioctlReadWrite, 'X', 59, unsafe.Offsetof(m.found), unsafe.Pointer(&m)) && m.filled == 1 &&
		m.found.flags&specialOwner != 0 && m.found.owner == freeSpace &&
		m.found.physical <= offset && offset < m.found.physical+m.found.length
}
