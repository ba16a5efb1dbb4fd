package executor

import (
	"errors"
	"iter"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
)

// List yields a directory's entries in no order. One that is made on demand is empty while absent.
// An entry that is renamed meanwhile may be missed or repeated.
func (x *Executor) List(path string) iter.Seq2[fslinux.Entry, error] {
	return func(yield func(fslinux.Entry, error) bool) {
		if err := errs.IgnoreAbsent(x.list(path, yield)); err != nil {
			yield(fslinux.Entry{}, err)
		}
	}
}

func (x *Executor) list(path string, yield func(fslinux.Entry, error) bool) error {
	fd, err := x.openDir(path, existing) // its own descriptor, because reading moves the offset
	if err != nil {
		return err
	}
	defer x.Sys.Close(fd)
	for {
		entries, err := x.Sys.ReadDir(fd)
		if err != nil || len(entries) == 0 {
			return x.failDir("read", path, err)
		}
		for _, entry := range entries {
			if !yield(entry, nil) {
				return nil
			}
		}
	}
}

// Watch adds a directory to a watcher. To miss nothing, list it afterwards.
func (x *Executor) Watch(watcher fslinux.Watcher, path string) (fslinux.WatchID, error) {
	fd, err := x.openDir(path, existing)
	if err != nil {
		return 0, err
	}
	defer x.Sys.Close(fd)
	id, err := watcher.Add(fd)
	if err != nil {
		return 0, errs.New(ErrCannotWatch, "watch %s: %v", x.Abs(path), err)
	}
	return id, nil
}

// ErrCannotWatch says that inotify refused a directory that exists.
var ErrCannotWatch = errors.New("inotify refused")
