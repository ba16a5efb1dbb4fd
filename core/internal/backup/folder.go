package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// lostAndFound does not keep the top of a new filesystem from counting as empty.
const lostAndFound = "lost+found"

// restoringMarker lets only one restore have a folder, and explains what one that was killed has left.
var restoringMarker = names.Path{File: ".restoring"}

// folder is one that was empty when the restore took it.
type folder struct {
	disk   *executor.Executor
	made   bool // by the restore
	begun  bool // its init may have made directories
	filled bool // it has had the lock that keeps other inits out
}

func claimFolder(sys fslinux.System, root string) (*folder, error) {
	_, err := sys.Stat(fslinux.CWD, root)
	f := &folder{made: errs.Absent(err)}
	if f.made {
		if err := executor.MakeRoot(sys, root, true); err != nil {
			return nil, err
		}
	}
	f.disk, err = executor.Open(sys, root)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil, errs.New(errs.ErrExists, "%s is not a directory; restore into a new or empty one", root)
	} else if err != nil {
		return nil, err
	}
	if err := f.claim(); err != nil {
		f.disk.Close()
		return nil, err
	}
	return f, nil
}

func (f *folder) claim() error {
	if err := f.refuseFiles(false); err != nil {
		return err
	}
	marker, err := f.disk.Create(restoringMarker)
	if errors.Is(err, syscall.EEXIST) {
		return f.taken()
	} else if err != nil {
		return err
	}
	marker.Close()
	if err := f.refuseFiles(true); err != nil { // another restore may have come and gone
		marker.Discard()
		return err
	}
	return nil
}

func (f *folder) taken() error {
	const taken = "%s holds a restore that has not finished; if none is running, delete the directory and try again"
	return errs.New(errs.ErrExists, taken, f.disk.Root)
}

func (f *folder) refuseFiles(claimed bool) error {
	for entry, err := range f.disk.List("") {
		if err != nil {
			return err
		}
		if entry.Name == lostAndFound || claimed && entry.Name == restoringMarker.File {
			continue
		}
		if unfinished, _ := f.disk.Exists(restoringMarker); unfinished && !claimed {
			return f.taken()
		}
		return errs.New(errs.ErrExists, "%s is not empty; restore into a new or empty directory", f.disk.Root)
	}
	return nil
}

// clear takes back a restore that has failed. It needs no room. An archive can be slow to come, so it leaves what
// others have put in the folder meanwhile, a queue above all.
func (f *folder) clear(own names.QueueID) error {
	layout, err := store.ReadFormat(f.disk)
	if errors.Is(err, errs.ErrNotQueue) && (f.begun || f.filled) || err == nil && f.filled && layout.Queue == own {
		err = f.removeQueue()
	} else if err == nil || errors.Is(err, errs.ErrNotQueue) {
		err = errs.IgnoreAbsent(f.disk.Unlink(restoringMarker))
	}
	if err != nil {
		return fmt.Errorf("%s could not be emptied again, so delete it: %s", f.disk.Root, err.Error())
	}
	if f.made {
		_ = f.disk.Sys.Rmdir(fslinux.CWD, f.disk.Root) // an empty one does no harm
	}
	return nil
}

func (f *folder) removeQueue() error {
	if err := f.disk.Erase("", store.FormatPath.File); err != nil {
		return err
	}
	f.disk.Volatile = true // whatever a crash brings back is no queue
	for _, name := range append(slices.Clone(executor.TopDirs), records.Dir, ".initializing", restoringMarker.File) {
		path := names.Path{File: name}
		info, err := f.disk.Stat(path)
		if err == nil {
			err = f.remove(path, info.Type)
		}
		if errs.IgnoreAbsent(err) != nil {
			return err
		}
	}
	return nil
}

func (f *folder) empty(dir string) error {
	for again := true; again; { // a listing may skip entries when others are removed
		again = false
		for entry, err := range f.disk.List(dir) {
			if err == nil {
				err = f.remove(names.Path{Dir: dir, File: entry.Name}, entry.Type)
			}
			if err != nil {
				return err
			}
			again = true
		}
	}
	return nil
}

func (f *folder) remove(path names.Path, kind fs.FileMode) error {
	if kind != fs.ModeDir {
		return f.disk.Unlink(path)
	}
	if err := f.empty(path.String()); err != nil {
		return err
	}
	gone, err := f.disk.RemoveDir(path.String())
	if err == nil && !gone {
		return errs.System("rmdir", f.disk.Abs(path.String()), syscall.ENOTEMPTY)
	}
	return err
}
