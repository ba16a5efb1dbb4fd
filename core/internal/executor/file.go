package executor

import (
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// File is an open file of the queue. Closing the executor closes it.
type File struct {
	Path   names.Path // where it was opened
	x      *Executor
	fd     fslinux.FD
	late   bool // see Late
	locked atomic.Bool
	// users counts the calls in progress, plus one until Close. The last to leave closes the
	// descriptor, so that a slow read cannot land on another file that reuses its number.
	users  atomic.Int32
	closed atomic.Bool
}

func (x *Executor) track(path names.Path, fd fslinux.FD) *File {
	f := &File{Path: path, x: x, fd: fd}
	f.users.Store(1)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.files[fd] = f
	return f
}

// Open opens a file. It never follows a symbolic link.
func (x *Executor) Open(path names.Path, access fslinux.Access) (*File, error) {
	var fd fslinux.FD
	err := x.in(path, existing, "open", func(dir fslinux.FD) (err error) {
		fd, err = x.Sys.Open(dir, path.File, access)
		return err
	})
	if err != nil {
		return nil, err
	}
	return x.track(path, fd), nil
}

// Stat describes a name, or the directory if path has no file.
func (x *Executor) Stat(path names.Path) (info fslinux.Info, err error) {
	err = x.in(path, existing, "stat", func(dir fslinux.FD) (err error) {
		info, err = x.Sys.Stat(dir, path.File)
		return err
	})
	return info, err
}

// Exists reports whether a name is there.
func (x *Executor) Exists(path names.Path) (bool, error) {
	_, err := x.Stat(path)
	return err == nil, errs.IgnoreAbsent(err)
}

// use runs call unless the file is closed.
func (f *File) use(call func() error) error {
	if !f.enter() {
		return f.x.fail("use", f.Path, syscall.EBADF)
	}
	defer f.leave()
	return call()
}

func (f *File) enter() bool {
	for users := f.users.Load(); users > 0; users = f.users.Load() {
		if f.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

func (f *File) leave() {
	if f.users.Add(-1) > 0 {
		return
	}
	f.x.mu.Lock()
	delete(f.x.files, f.fd)
	f.x.mu.Unlock()
	if f.locked.Load() {
		_ = f.x.Sys.Lock(f.fd, fslinux.Unlocked, fslinux.Span{}) // a forked child may share the descriptor
	}
	_ = f.x.Sys.Close(f.fd) // whatever had to be durable has been through Sync, which reports errors
}

// Close frees the descriptor and its locks. It may be repeated, and f may be nil.
func (f *File) Close() {
	if f != nil && !f.closed.Swap(true) {
		f.leave()
	}
}

// Stat describes the file.
func (f *File) Stat() (info fslinux.Info, err error) {
	err = f.use(func() (err error) {
		info, err = f.x.Sys.Stat(f.fd, "")
		return f.x.fail("stat", f.Path, err)
	})
	return info, err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (done int, err error) {
	err = f.use(func() error {
		for done < len(p) {
			n, err := f.x.Sys.ReadAt(f.fd, p[done:], offset+int64(done))
			if err != nil {
				return f.x.fail("read", f.Path, err)
			} else if n == 0 {
				return io.EOF
			}
			done += n
		}
		return nil
	})
	return done, err
}

// WriteAt implements io.WriterAt.
func (f *File) WriteAt(p []byte, offset int64) (done int, err error) {
	err = f.use(func() error {
		for done < len(p) {
			n, err := f.x.Sys.WriteAt(f.fd, p[done:], offset+int64(done))
			if err != nil {
				return f.x.fail("write", f.Path, err)
			}
			done += n
		}
		return nil
	})
	return done, err
}

// SetModified sets the file's modification time.
func (f *File) SetModified(t time.Time) error {
	return f.use(func() error { return f.x.fail("set the time of", f.Path, f.x.Sys.SetModified(f.fd, t)) })
}

// StartWriteback gives the disk a head start on Sync, which reports any failure.
func (f *File) StartWriteback() {
	if !f.x.Volatile {
		_ = f.use(func() error { return f.x.Sys.StartWriteback(f.fd) })
	}
}

// Sync makes the file's contents durable. After a failure the file must be discarded.
func (f *File) Sync() error {
	err := f.sync()
	if err == nil {
		f.unmark()
	}
	return err
}

func (f *File) sync() error {
	return f.use(func() error { return f.x.sync(f.fd, f.Path) })
}
