package executor

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// maxControlFile bounds the small files that are read whole.
const maxControlFile = 64 << 20

// WriteMode holds the options of WriteFile.
type WriteMode uint8

// By default a file is replaced, durably.
const (
	Advisory  WriteMode = 1 << iota // run no barrier: after a crash the file may be old, empty or absent
	Exclusive                       // fail with EEXIST if the name is taken
	ReadOnly                        // mode 0400
)

// WriteFile gives a small file its whole contents in one step. After a failure it holds either the
// old contents or the new.
func (x *Executor) WriteFile(path names.Path, data []byte, mode WriteMode) error {
	err := x.writeFile(path, data, mode)
	if IsUnsynced(err) {
		// Whoever finds the new contents will trust an fsync of their own, which would write nothing.
		_ = x.writeFile(path, data, mode&^Exclusive)
	}
	return err
}

// unsynced is the failure of the barrier for a name that is in place.
type unsynced struct{ error }

// IsUnsynced reports whether Install has put its file in place, and then failed.
func IsUnsynced(err error) bool {
	_, visible := errors.AsType[unsynced](err)
	return visible
}

func (u unsynced) Unwrap() error { return u.error }

func (x *Executor) writeFile(path names.Path, data []byte, mode WriteMode) error {
	temp, err := x.writeTemp(data, mode)
	if err != nil {
		return err
	}
	if err = x.Install(temp.Path, path, mode); err != nil {
		temp.Discard()
	}
	return err
}

// writeTemp returns a finished temporary file, closed.
func (x *Executor) writeTemp(data []byte, mode WriteMode) (*File, error) {
	perm := fslinux.Perm(0o600)
	if mode&ReadOnly != 0 {
		perm = 0o400
	}
	temp, err := x.createTemp(perm)
	if err != nil {
		return nil, err
	}
	if _, err = temp.WriteAt(data, 0); err == nil && mode&Advisory == 0 {
		err = temp.Sync()
	}
	temp.Close()
	if err != nil {
		temp.Discard()
		return nil, err
	}
	return temp, nil
}

// Install renames a finished file that is not a job into place, as WriteFile does. Repeating that is
// harmless, so a failure poisons nothing.
func (x *Executor) Install(temp, path names.Path, mode WriteMode) error {
	return x.retire(path, func() error { return x.install(temp, path, mode) })
}

func (x *Executor) install(temp, path names.Path, mode WriteMode) error {
	rename, target := x.Sys.Replace, lasting
	if mode&Exclusive != 0 {
		rename = x.Sys.Rename
	}
	if mode&Advisory != 0 {
		target = made
	}
	from, err := x.acquire(temp.Dir, existing)
	if err != nil {
		return err
	}
	defer from.release()
	var to *dir
	var covering round
	defer func() { to.release() }()
	err = x.inDir(path, target, "rename to", func(d *dir) error {
		if err := rename(from.fd, temp.File, d.fd, path.File); err != nil {
			return err
		}
		to, covering = d.retain(), d.next()
		return nil
	})
	if err != nil || mode&Advisory != 0 {
		return err
	}
	if err := to.await(covering); err != nil {
		return unsynced{err}
	} else if from == to || x.skipsSource() {
		return nil
	}
	return from.await(from.next())
}

// ReadFile returns the contents of a small file.
func (x *Executor) ReadFile(path names.Path) ([]byte, error) {
	f, err := x.Open(path, fslinux.ReadOnly)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, _, err := f.ReadAll()
	return data, err
}

// ReadAll returns the contents of a small file, and its description.
func (f *File) ReadAll() ([]byte, fslinux.Info, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, info, err
	}
	if info.Type != 0 || info.Size > maxControlFile {
		return nil, info, errs.New(errs.ErrCorrupt, "%s is not a regular file of at most %d bytes; move it away",
			f.x.Abs(join(f.Path.Dir, f.Path.File)), maxControlFile)
	}
	data := make([]byte, info.Size)
	n, err := f.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], info, err
}

// Followed is a small file that any process may replace. While it has not, Get costs one stat.
type Followed[T any] struct {
	x       *Executor
	path    names.Path
	decode  func([]byte) (T, error)
	current atomic.Pointer[version[T]]
}

type version[T any] struct {
	file  *File // kept open so that its inode number cannot be reused
	info  fslinux.Info
	value T
}

// Follow reads nothing yet.
func Follow[T any](x *Executor, path names.Path, decode func([]byte) (T, error)) *Followed[T] {
	return &Followed[T]{x: x, path: path, decode: decode}
}

// Get returns what the file holds now.
func (f *Followed[T]) Get() (value T, err error) {
	if f.current.Load() != nil {
		info, err := f.x.Stat(f.path)
		if err != nil {
			return value, err
		}
		if v := f.current.Load(); v.info == info {
			return v.value, nil
		}
	}
	file, err := f.x.Open(f.path, fslinux.ReadOnly)
	if err != nil {
		return value, err
	}
	data, info, err := file.ReadAll()
	if err == nil {
		value, err = f.decode(data)
	}
	if err != nil {
		file.Close()
		return value, err
	}
	if old := f.current.Swap(&version[T]{file, info, value}); old != nil {
		old.file.Close()
	}
	return value, nil
}

// Last returns what the latest Get that succeeded did, with no system call.
func (f *Followed[T]) Last() (value T) {
	if last := f.current.Load(); last != nil {
		return last.value
	}
	return value
}

// Close frees the descriptor of a file that is no longer followed.
func (f *Followed[T]) Close() {
	if last := f.current.Swap(nil); last != nil {
		last.file.Close()
	}
}
