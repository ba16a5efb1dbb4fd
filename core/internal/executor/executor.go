// Package executor is the one door to a queue's directory. It alone renames, unlinks and syncs, and
// it alone decides between committed, not committed and unknown. It knows paths, not jobs.
package executor

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Executor holds one queue's open directories and files. It is safe for many goroutines.
type Executor struct {
	Sys  fslinux.System
	Root string // the path that the queue was opened by
	Boot names.BootID
	// TempDir holds all of this handle's temporary files, so that they share its barrier.
	TempDir string

	// These two are set before the executor is shared.
	Volatile bool // run no barrier
	Access   Access

	root        *dir
	unjournaled bool
	traits      []string // of the filesystem
	chosen      atomic.Pointer[choiceSlot]
	dirs        dirCache
	budget      int // descriptors that this handle tries to stay within
	presence    Presence
	serial      atomic.Uint64 // of temporary names
	committing  atomic.Int32  // callers inside Commit
	wasFull     atomic.Bool
	poison      atomic.Pointer[error]

	mu    sync.Mutex
	files map[fslinux.FD]*File
}

// Open opens the root directory and changes nothing in it.
func Open(sys fslinux.System, root string) (*Executor, error) {
	text, err := sys.BootID()
	if err != nil {
		return nil, errs.System("read", "/proc/sys/kernel/random/boot_id", err)
	}
	boot, err := names.ParseBootID(text)
	if err != nil {
		return nil, errs.New(errs.ErrUnsupported, "the kernel's boot id: %v", err)
	}
	fd, err := sys.OpenDir(fslinux.CWD, root)
	if err != nil {
		return nil, errs.System("open", root, err)
	}
	x := &Executor{
		Sys: sys, Root: root, Boot: boot, TempDir: names.TempDir(boot, 0), Access: Private, files: map[fslinux.FD]*File{},
	}
	x.budget = min(sys.FileLimit()/2, 2048)
	x.dirs = dirCache{
		open: map[string]*dir{}, all: map[fslinux.FD]*dir{}, turns: map[string]chan struct{}{}, limit: x.budget / 4,
	}
	x.root = x.adopt("", fd, true)
	x.traits = sys.Traits(fd)
	x.unjournaled = !slices.Contains(x.traits, "internal_journal") && sys.Unjournaled(fd)
	x.Reconsider()
	if err := x.announce(); err != nil {
		x.Close()
		return nil, err
	}
	return x, nil
}

// Close frees every descriptor and lock. No call may be in progress.
func (x *Executor) Close() {
	for _, fd := range slices.Sorted(maps.Keys(x.files)) {
		x.files[fd].Close()
	}
	_ = x.Sys.Lock(x.root.fd, fslinux.Unlocked, fslinux.Span{}) // a forked child may share the descriptor
	for _, fd := range slices.Sorted(maps.Keys(x.dirs.all)) {
		_ = x.Sys.Close(fd) // nothing is written through a directory's descriptor
	}
	clear(x.dirs.all)
}

// Crowded reports whether callers that hold descriptors for a later barrier should run it now.
func (x *Executor) Crowded() bool {
	x.mu.Lock()
	files := len(x.files)
	x.mu.Unlock()
	return files+x.dirs.count() >= x.budget
}

// Healthy returns ErrPoisoned after an unknown outcome.
func (x *Executor) Healthy() error {
	if cause := x.poison.Load(); cause != nil {
		return errs.New(errs.ErrPoisoned,
			"%s: this handle refuses changes after an unknown outcome (%v); reopen the queue", x.Root, *cause)
	}
	return nil
}

// ClearPoison lifts the poison. A directory whose barrier failed has already been dropped.
func (x *Executor) ClearPoison() { x.poison.Store(nil) }

// poisonBy records an unknown outcome. A full disk says nothing about the health of what is on it.
func (x *Executor) poisonBy(cause error) {
	if !errors.Is(cause, errs.ErrNoSpace) {
		x.poison.CompareAndSwap(nil, &cause)
	}
}

// Abs returns a path under the root as it should appear in a message.
func (x *Executor) Abs(path string) string {
	if path == "" {
		return x.Root
	}
	return x.Root + "/" + path
}

func (x *Executor) fail(call string, path names.Path, errno error) error {
	if errno == nil {
		return nil
	}
	err := errs.System(call, x.Abs(join(path.Dir, path.File)), errno)
	if errors.Is(err, errs.ErrNoSpace) {
		x.wasFull.Store(true)
	}
	return err
}

// WasFull reports whether this handle has ever found the disk full.
func (x *Executor) WasFull() bool { return x.wasFull.Load() }

func join(dir, name string) string {
	if dir == "" || name == "" {
		return dir + name
	}
	return dir + "/" + name
}

// sync is the only place that asks for a barrier.
func (x *Executor) sync(fd fslinux.FD, path names.Path) error {
	if x.Volatile {
		return nil
	}
	return x.fail("fsync", path, x.Sys.Sync(fd))
}

// Filesystem describes the filesystem that the queue is on.
func (x *Executor) Filesystem() (fslinux.Filesystem, error) {
	info, err := x.Sys.Filesystem(x.root.fd)
	return info, errs.System("statfs", x.Root, err)
}
