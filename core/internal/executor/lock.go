package executor

import (
	"context"
	"errors"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// TryLock reports whether it got the lock, which lasts until the file is closed. Goroutines that
// opened the file separately exclude each other as processes do.
func (f *File) TryLock(mode fslinux.LockMode, span fslinux.Span) (bool, error) {
	f.locked.Store(true)
	err := f.use(func() error { return f.x.fail("lock", f.Path, f.x.Sys.Lock(f.fd, mode, span)) })
	if errors.Is(err, syscall.EAGAIN) {
		return false, nil
	}
	return err == nil, err
}

// Lock waits for the lock, and its error names the holder if ctx ends. It polls, because a blocking
// fcntl could not be cancelled.
func (f *File) Lock(ctx context.Context, mode fslinux.LockMode, span fslinux.Span, holder string) error {
	what := holder + ", which has locked " + f.x.Abs(f.Path.String()) + " and may be suspended"
	return gate.Await(ctx, what, func() (bool, error) { return f.TryLock(mode, span) })
}

// Locked reports whether anyone else holds a lock on span.
func (f *File) Locked(span fslinux.Span) (locked bool, err error) {
	err = f.use(func() (err error) {
		locked, err = f.x.Sys.Locked(f.fd, span)
		return f.x.fail("test a lock on", f.Path, err)
	})
	return locked, err
}

// OpenLock opens one of the lock files that init made.
func (x *Executor) OpenLock(path names.Path) (*File, error) {
	f, err := x.Open(path, fslinux.ReadWrite)
	if errs.Absent(err) {
		return nil, errs.Repair.Errorf(errs.ErrCorrupt, "%s is missing", x.Abs(path.String()))
	}
	return f, err
}

// Lock is a range in one of the lock files that init made. Release 1 and the original lock the whole
// file, so any range excludes them.
type Lock struct {
	Path   names.Path
	Mode   fslinux.LockMode
	Span   fslinux.Span
	Holder string // who can stand in the way
}

// Lock waits for a lock. Close unlocks.
func (x *Executor) Lock(ctx context.Context, lock Lock) (*File, error) {
	f, err := x.OpenLock(lock.Path)
	if err != nil {
		return nil, err
	}
	if err := f.Lock(ctx, lock.Mode, lock.Span, lock.Holder); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// OpenOrCreate opens a file to read and write, first making it empty if it is missing.
func (x *Executor) OpenOrCreate(path names.Path) (*File, error) {
	f, err := x.Open(path, fslinux.ReadWrite)
	if !errs.Absent(err) {
		return f, err
	}
	if err := ignoreExists(x.WriteFile(path, nil, Advisory|Exclusive)); err != nil {
		return nil, err
	}
	return x.Open(path, fslinux.ReadWrite)
}
