package fslinux

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Kernel returns the real machine.
func Kernel() System { return kernel{} }

type kernel struct{}

func (kernel) sealed() {}

// uninterrupted repeats a call that a signal cut short. Renames never go through it: repeating one
// that had taken effect would report ENOENT for a transition that happened.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openat(dir FD, name string, flags int, perm Perm) (FD, error) {
	if dir != CWD {
		flags |= unix.O_NOFOLLOW
	}
	var fd FD
	err := uninterrupted(func() (err error) {
		fd, err = rawOpenat(dir, name, flags|unix.O_CLOEXEC, perm)
		return err
	})
	return fd, err
}

func (kernel) OpenDir(dir FD, name string) (FD, error) {
	return openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
}

// mustTouch is set once this process has met a file of another owner, whose access time it cannot leave alone.
var mustTouch atomic.Bool

// Open avoids the access time, or the first read after each rename would write the inode.
func (kernel) Open(dir FD, name string, access Access) (FD, error) {
	flags := unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	if access == ReadWrite {
		flags |= unix.O_RDWR
	}
	if dir != CWD && !mustTouch.Load() {
		if fd, err := openat(dir, name, flags|unix.O_NOATIME, 0); !errors.Is(err, unix.EPERM) {
			return fd, err
		}
		mustTouch.Store(true)
	}
	return openat(dir, name, flags, 0)
}

func (kernel) Create(dir FD, name string, perm Perm) (FD, error) {
	return openat(dir, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, perm)
}

func (kernel) Close(fd FD) error { return unix.Close(int(fd)) }

func (kernel) ReadAt(fd FD, p []byte, offset int64) (n int, err error) {
	err = uninterrupted(func() (err error) {
		n, err = unix.Pread(int(fd), p, offset)
		return err
	})
	return max(n, 0), err
}

func (kernel) WriteAt(fd FD, p []byte, offset int64) (n int, err error) {
	err = uninterrupted(func() (err error) {
		n, err = unix.Pwrite(int(fd), p, offset)
		return err
	})
	return max(n, 0), err
}

const statFlags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH

func (kernel) Stat(dir FD, name string) (Info, error) {
	var st unix.Stat_t
	if err := uninterrupted(func() error { return lstatat(dir, name, &st) }); err != nil {
		return Info{}, err
	}
	return Info{
		Device:   st.Dev,
		Inode:    st.Ino,
		Links:    uint64(st.Nlink), //nolint:unconvert // 32 bits wide on all but amd64
		Size:     st.Size,
		Type:     fileType(st.Mode),
		Perm:     Perm(st.Mode &^ unix.S_IFMT),
		UID:      int(st.Uid),
		GID:      int(st.Gid),
		Modified: time.Unix(st.Mtim.Unix()),
		Changed:  time.Unix(st.Ctim.Unix()),
	}, nil
}

func fileType(mode uint32) fs.FileMode {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return 0
	case unix.S_IFDIR:
		return fs.ModeDir
	}
	return fs.ModeIrregular
}

func (kernel) Filesystem(fd FD) (Filesystem, error) {
	var st unix.Statfs_t
	if err := uninterrupted(func() error { return unix.Fstatfs(int(fd), &st) }); err != nil {
		return Filesystem{}, err
	}
	return Filesystem{
		Magic:      uint32(st.Type),
		BlockSize:  int64(st.Bsize), //nolint:unconvert // 32 bits wide on arm and 386
		Bytes:      st.Blocks * uint64(st.Frsize),
		FreeBytes:  st.Bavail * uint64(st.Frsize),
		Inodes:     st.Files,
		FreeInodes: st.Ffree,
	}, nil
}

func (kernel) RealPath(path string) (string, error) {
	// Joining would clean "link/.." away before the link is followed.
	if !filepath.IsAbs(path) {
		cwd, err := unix.Getwd()
		if err != nil {
			return "", err
		}
		path = cwd + "/" + path
	}
	resolved, err := filepath.EvalSymlinks(path)
	return resolved, bare(err)
}

// bare strips the path from a standard library error, as the seam promises.
func bare(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return err
}

func (kernel) Mkdir(dir FD, name string, perm Perm) error {
	return uninterrupted(func() error { return unix.Mkdirat(int(dir), name, uint32(perm)) })
}

func (kernel) Rmdir(dir FD, name string) error {
	return unix.Unlinkat(int(dir), name, unix.AT_REMOVEDIR)
}

func (kernel) Unlink(dir FD, name string) error { return unix.Unlinkat(int(dir), name, 0) }

func (kernel) Replace(fromDir FD, from string, toDir FD, to string) error {
	return unix.Renameat(int(fromDir), from, int(toDir), to)
}

func (kernel) Chmod(fd FD, perm Perm) error {
	return uninterrupted(func() error { return unix.Fchmod(int(fd), uint32(perm)) })
}

func (kernel) SetModified(fd FD, t time.Time) error {
	both := unix.NsecToTimeval(t.UnixNano())
	return uninterrupted(func() error { return unix.Futimes(int(fd), []unix.Timeval{both, both}) })
}

func (kernel) Chown(fd FD, uid, gid int) error {
	return uninterrupted(func() error { return unix.Fchown(int(fd), uid, gid) })
}

func (kernel) StartWriteback(fd FD) error {
	return unix.SyncFileRange(int(fd), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}

func fcntlLock(fd FD, command int, kind int16, span Span) (found int16, err error) {
	lock := unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: span.Start, Len: span.Length}
	err = uninterrupted(func() error { return unix.FcntlFlock(uintptr(fd), command, &lock) })
	return lock.Type, err
}

func (kernel) Lock(fd FD, mode LockMode, span Span) error {
	kinds := [...]int16{Unlocked: unix.F_UNLCK, Shared: unix.F_RDLCK, Exclusive: unix.F_WRLCK}
	_, err := fcntlLock(fd, unix.F_OFD_SETLK, kinds[mode], span)
	return err
}

func (kernel) Locked(fd FD, span Span) (bool, error) {
	found, err := fcntlLock(fd, unix.F_OFD_GETLK, unix.F_WRLCK, span)
	return err == nil && found != unix.F_UNLCK, err
}
