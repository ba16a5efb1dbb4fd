// Package fslinux is the one seam between SteadQ and the kernel: directory-relative system
// calls, clocks, locks and inotify. Tests replace it to inject faults and to simulate power cuts.
package fslinux

import (
	"context"
	"io/fs"
	"time"
)

// FD is an open file or directory.
type FD int32

// CWD stands for the working directory. Only under it may a name have several components or
// lead through a symbolic link.
const CWD FD = -100

// System is everything that a queue asks of the machine. A method is one system call unless it
// says otherwise, fails with a bare [syscall.Errno], and is safe for many goroutines. A call that
// fails may still have taken effect.
//
// The interface is sealed so that it can grow: embed a System to wrap or replace it.
type System interface {
	// OpenDir opens a directory.
	OpenDir(dir FD, name string) (FD, error)
	// Open opens an existing file. It does not wait on a FIFO.
	Open(dir FD, name string, access Access) (FD, error)
	// Create makes a file, open to read and write. It fails with EEXIST if the name is taken.
	Create(dir FD, name string, perm Perm) (FD, error)
	// Close frees the descriptor even when it fails.
	Close(fd FD) error

	// ReadAt may read less than len(p). It returns 0 at the end of the file.
	ReadAt(fd FD, p []byte, offset int64) (int, error)
	// WriteAt may write less than len(p).
	WriteAt(fd FD, p []byte, offset int64) (int, error)
	// ReadDir returns the next entries, without "." and "..", and none at the end. An entry that
	// is renamed between two calls may be missed or repeated. The names of one call share
	// memory, so clone one that is kept for long.
	ReadDir(fd FD) ([]Entry, error)
	// Stat describes name, or dir itself (which may then be a file) if name is empty.
	Stat(dir FD, name string) (Info, error)
	// Filesystem describes the filesystem that holds fd.
	Filesystem(fd FD) (Filesystem, error)
	// Unjournaled reports whether sysfs says that fd is on ext4 without a journal.
	Unjournaled(fd FD) bool
	// Traits returns words for what decides the order of writes on fd's filesystem, in several calls. The first is
	// "ext4" or "xfs", and other filesystems have none. For ext4 there follows "internal_journal" if it has one,
	// and only then its mount options, "readable_features", and "fast_commit" or "inline_data" if it has those
	// features. What the kernel does not tell is left out.
	Traits(fd FD) []string
	// StaleBitmaps walks the tree at path, on ext4, and reports whether one of its newest files is
	// in a block that is marked free, or the kernel calls one of its names corrupt. That proves a crash
	// with no e2fsck since.
	StaleBitmaps(path string) bool
	// Mounting returns one word for the time from the mount of fd's filesystem to its unmount. A later mounting
	// in the same boot has another word, unless the kernel offers none and it is "unknown". One mounting may
	// have several words, as seen from several containers.
	Mounting(fd FD) string
	// RealPath returns the absolute form of path, with no symbolic link in it.
	RealPath(path string) (string, error)

	Mkdir(dir FD, name string, perm Perm) error
	Rmdir(dir FD, name string) error
	Unlink(dir FD, name string) error
	// Rename fails with EEXIST if the new name is taken.
	Rename(fromDir FD, from string, toDir FD, to string) error
	// Replace is a rename that takes the new name over.
	Replace(fromDir FD, from string, toDir FD, to string) error
	Chmod(fd FD, perm Perm) error
	// SetModified sets an open file's modification time, to the microsecond.
	SetModified(fd FD, t time.Time) error
	// Chown leaves an id of -1 as it is.
	Chown(fd FD, uid, gid int) error
	// Grant sets an ACL that gives the owner's bits of perm to the owner and to uid, and nothing to anyone else.
	Grant(fd FD, uid int, perm Perm) error

	// Sync is fsync, of a file or a directory.
	Sync(fd FD) error
	// StartWriteback begins to write a file's dirty pages. It makes nothing durable.
	StartWriteback(fd FD) error
	// AwaitWriteback writes a file's dirty pages and waits for the disk to take them. It makes nothing durable
	// either: they may be in the disk's cache, and no metadata is written.
	AwaitWriteback(fd FD) error

	// Lock sets an open-file-description lock without waiting, or fails with EAGAIN.
	Lock(fd FD, mode LockMode, span Span) error
	// Locked reports whether another open file description holds any lock on span.
	Locked(fd FD, span Span) (bool, error)

	// Watch makes an inotify instance.
	Watch() (Watcher, error)

	// Now reads CLOCK_REALTIME.
	Now() time.Time
	// Boottime reads CLOCK_BOOTTIME, to within a few microseconds.
	Boottime() time.Duration
	// BootID returns the kernel's name for this boot, a dashed UUID.
	BootID() (string, error)
	// Random fills p with unpredictable bytes.
	Random(p []byte)
	// UID returns the effective user id.
	UID() int
	// FileLimit returns how many descriptors the process may hold.
	FileLimit() int
	// Parallel calls do(0) to do(n-1), overlapping them as it sees fit, and waits for all. It is
	// part of the seam so that a simulation can choose the order and replay it.
	Parallel(n int, do func(i int))

	sealed()
}

// Watcher reports names that enter or leave directories. It is sealed like [System].
type Watcher interface {
	// Add starts to watch the open directory dir, until it is removed. The descriptor may be closed
	// afterwards. Adding a directory again returns the same id.
	Add(dir FD) (WatchID, error)
	// Drain returns the events that are waiting, oldest first, without blocking.
	Drain() ([]Event, error)
	// Wait blocks until an event is waiting or ctx ends, which is not an error. One goroutine may
	// wait at a time, while others drain.
	Wait(ctx context.Context) error
	Close() error

	sealed()
}

// WatchID names one watched directory.
type WatchID int32

// Event is one change to a watched directory.
type Event struct {
	Watch WatchID
	Kind  EventKind
	Name  string
}

// EventKind says what an [Event] reports.
type EventKind uint8

// The kinds of event.
const (
	Appeared  EventKind = iota + 1 // Name was created or renamed in
	Vanished                       // Name was removed or renamed out
	Unwatched                      // the directory is gone, and its id with it
	Overflow                       // events were dropped
)

// Access says what an open file may be used for.
type Access uint8

// The kinds of access.
const (
	ReadOnly Access = iota
	ReadWrite
)

// Perm holds Unix permission bits, the set-group-id bit (0o2000) included.
type Perm uint32

// LockMode is the state to put a lock in.
type LockMode uint8

// The lock modes. Exclusive needs a file that is open for writing.
const (
	Unlocked LockMode = iota
	Shared
	Exclusive
)

// Span is a range of bytes to lock. The zero Span is the whole file.
type Span struct{ Start, Length int64 }

// Entry is one name in a directory.
type Entry struct {
	Name  string
	Inode uint64
	Type  fs.FileMode // 0 for a regular file, fs.ModeDir, or fs.ModeIrregular for all else
}

// Info describes a file.
type Info struct {
	Device, Inode uint64
	Links         uint64
	Size          int64
	Type          fs.FileMode // as in Entry
	Perm          Perm
	UID, GID      int
	Modified      time.Time
	Changed       time.Time // also set by a rename, so for a receipt it is the time of the ack
}

// Filesystem describes a mounted filesystem.
type Filesystem struct {
	Magic              uint32
	BlockSize          int64
	Bytes, FreeBytes   uint64 // free is what an ordinary user may take
	Inodes, FreeInodes uint64 // both 0 where inodes are not counted
}
