package executor

import (
	"cmp"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// TopDirs are the directories that every queue has under its root.
var TopDirs = []string{"control", "tmp", "ready", "leased", "delayed", "receipts", "dead", "quarantine"}

// DraftPrefix begins the name of a directory that is being prepared. A crash can leave one, empty.
const DraftPrefix = ".mkdir-"

// maxRaces bounds how often a step starts again because a directory was removed under it.
const maxRaces = 16

// permanent reports whether init made the directory, so that it is durable and never removed.
func permanent(path string) bool {
	return path == "" || strings.HasPrefix(path, "ready/") || slices.Contains(TopDirs, path)
}

// need says what to do about a directory that may be missing.
type need uint8

const (
	existing need = iota
	made          // make it if need be
	lasting       // and run the barriers for its name, whoever made it
)

func (x *Executor) failDir(call, path string, errno error) error {
	if errs.Absent(errno) && permanent(path) {
		return errs.Repair.Errorf(errs.ErrCorrupt, "%s is missing (some ways of copying drop empty directories)", x.Abs(path))
	}
	return x.fail(call, names.Path{Dir: path}, errno)
}

// acquire returns the open directory for path, to be released.
func (x *Executor) acquire(path string, n need) (*dir, error) {
	if n == made && x.Access.adjusts() {
		n = lasting // or a crash could bring back its draft name, under which nobody sweeps
	}
	if d := x.dirs.find(path, n == lasting); d != nil {
		return d, nil
	}
	if permanent(path) {
		n = existing
	}
	if n == lasting {
		defer x.dirs.takeTurn(path)()
		if d := x.dirs.find(path, true); d != nil {
			return d, nil
		}
	}
	for races := 0; ; races++ {
		fd, err := x.openDir(path, n)
		if err == nil {
			return x.adopt(path, fd, n == lasting || permanent(path)), nil
		}
		if n == existing || !errs.Absent(err) || races == maxRaces {
			return nil, err
		}
	}
}

// openDir opens path one component at a time, so that no symbolic link is followed.
func (x *Executor) openDir(path string, n need) (fslinux.FD, error) {
	split := names.SplitPath(cmp.Or(path, "."))
	var parent fslinux.FD
	switch {
	case split.Dir == "":
		parent = x.root.fd
	case permanent(split.Dir):
		d, err := x.acquire(split.Dir, existing)
		if err != nil {
			return 0, err
		}
		defer d.release()
		parent = d.fd
	default:
		var err error
		if parent, err = x.openDir(split.Dir, n); err != nil {
			return 0, err
		}
		defer x.Sys.Close(parent)
	}
	fd, err := x.Sys.OpenDir(parent, split.File)
	if errors.Is(err, syscall.ENOTDIR) && split.Dir != "" && !permanent(path) { // a stray has the name
		if err = syscall.ENOENT; n != existing {
			x.setAside(parent, split.File)
		}
	}
	if n != existing && errs.Absent(err) {
		if err := x.mkdir(parent, split); err != nil {
			return 0, err
		}
		fd, err = x.Sys.OpenDir(parent, split.File)
	}
	if err != nil || n != lasting {
		return fd, x.failDir("open", path, err)
	}
	if err := x.sync(parent, names.Path{Dir: split.Dir}); err != nil {
		// A repeated fsync would prove nothing, so have the next caller write the name again.
		_ = x.Sys.Close(fd)
		_ = x.Sys.Rmdir(parent, split.File)
		return 0, err
	}
	return fd, nil
}

// setAside frees a name that a stray holds. The new name is fixed, so that of two who try, the
// slower cannot move what the quicker has put in the stray's place. The next step shows any failure.
func (x *Executor) setAside(dir fslinux.FD, name string) {
	_ = x.Sys.Rename(dir, name, dir, name+".stray")
}

// SetAside frees a file's name if something else holds it, and reports whether that was so.
func (x *Executor) SetAside(path names.Path) (stray bool) {
	_ = x.in(path, existing, "stat", func(dir fslinux.FD) error {
		info, err := x.Sys.Stat(dir, path.File)
		stray = err == nil && info.Type != 0
		if stray {
			x.setAside(dir, path.File)
		}
		return err
	})
	return stray
}

// mkdir makes a directory unless it exists. One whose mode or owner has to be set is prepared under
// another name, so that no user ever finds it closed to them.
func (x *Executor) mkdir(parent fslinux.FD, path names.Path) error {
	if !x.Access.adjusts() {
		return x.fail("mkdir", path, ignoreExists(x.Sys.Mkdir(parent, path.File, x.Access.dirPerm())))
	}
	var random [8]byte
	x.Sys.Random(random[:])
	draft := DraftPrefix + hex.EncodeToString(random[:])
	err := x.Sys.Mkdir(parent, draft, x.Access.dirPerm())
	if err == nil {
		err = x.adjustDir(parent, draft)
	}
	if err == nil {
		err = x.Sys.Rename(parent, draft, parent, path.File)
	}
	if err != nil {
		_ = x.Sys.Rmdir(parent, draft)
	}
	return x.fail("mkdir", path, ignoreExists(err))
}

func (x *Executor) adjustDir(parent fslinux.FD, name string) error {
	fd, err := x.Sys.OpenDir(parent, name)
	if err != nil {
		return err
	}
	defer x.Sys.Close(fd)
	return x.Access.apply(x.Sys, fd, x.Access.dirPerm())
}

func ignoreExists(err error) error {
	if errors.Is(err, syscall.EEXIST) {
		return nil
	}
	return err
}

// in runs call on the directory that path leads to now, even if a removed one was cached.
func (x *Executor) in(path names.Path, n need, verb string, call func(fslinux.FD) error) error {
	return x.inDir(path, n, verb, func(d *dir) error { return call(d.fd) })
}

func (x *Executor) inDir(path names.Path, n need, verb string, call func(*dir) error) error {
	for races := 0; ; races++ {
		d, err := x.acquire(path.Dir, n)
		if err != nil {
			return err
		}
		again := false
		if err = x.fail(verb, path, call(d)); errs.Absent(err) {
			var statErr error
			if again, statErr = d.forgetIfRemoved(); statErr != nil {
				err = statErr
			}
		}
		d.release()
		if !again || races == maxRaces {
			return err
		}
	}
}

// MakeDirs makes those of the children that are missing, and then makes all of them durable.
func (x *Executor) MakeDirs(parent string, children ...string) error {
	d, err := x.acquire(parent, lasting)
	if err != nil {
		return err
	}
	defer d.release()
	for _, child := range children {
		if err := x.mkdir(d.fd, names.Path{Dir: parent, File: child}); err != nil {
			return err
		}
	}
	// Without a journal a directory's own inode is written only by its own fsync.
	failures := make([]error, len(children))
	width := max(x.budget/8, 1)
	for start := 0; start < len(children); start += width {
		x.Sys.Parallel(min(width, len(children)-start), func(i int) {
			failures[start+i] = x.SyncDir(join(parent, children[start+i]))
		})
	}
	if err = errors.Join(failures...); err == nil {
		err = x.SyncDir(parent)
	}
	return err
}

// RemoveDir removes a directory if it is empty, and reports whether its name is free. A crash may
// bring it back. A stray under the name is left alone.
func (x *Executor) RemoveDir(path string) (gone bool, err error) {
	split := names.SplitPath(path)
	err = x.retire(split, func() error {
		return x.in(split, existing, "rmdir", func(parent fslinux.FD) error { return x.Sys.Rmdir(parent, split.File) })
	})
	if errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, syscall.EEXIST) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	if d := x.dirs.find(path, false); d != nil {
		d.forget() // or its descriptor would keep the inode and blocks in use
		d.release()
	}
	err = errs.IgnoreAbsent(err)
	return err == nil, err
}
