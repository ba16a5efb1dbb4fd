package executor

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
)

// MakeRoot makes path and its missing parents, and makes their names durable.
func MakeRoot(sys fslinux.System, path string, durable bool) error {
	path = strings.TrimRight(path, "/")
	if path == "" {
		return nil
	}
	parent, _ := filepath.Split(path)
	err := sys.Mkdir(fslinux.CWD, path, Private.dirPerm())
	if errs.Absent(err) && parent != "" {
		if err := makeParents(sys, parent, durable); err != nil {
			return err
		}
		err = sys.Mkdir(fslinux.CWD, path, Private.dirPerm())
	}
	if err := finishMkdir(sys, path, err, durable); err != nil || !durable {
		return err
	}
	return errs.System("fsync the directories above", path, syncAncestors(sys, path+"/.."))
}

// syncAncestors goes up to the top of the filesystem. An init that was cut short, or `mkdir -p`, may
// have made any directory on the way, and the queue would be lost with its name.
func syncAncestors(sys fslinux.System, path string) error {
	err := syncUpwards(sys, path)
	if errors.Is(err, fs.ErrPermission) || takesNoSync(err) {
		return nil // not ours to read or to write, so not of our making
	}
	return err
}

func syncUpwards(sys fslinux.System, path string) error {
	below, err := sys.Stat(fslinux.CWD, path)
	if err != nil {
		return err
	}
	for {
		path += "/.."
		above, err := sys.Stat(fslinux.CWD, path)
		if err != nil || above.Device != below.Device || above.Inode == below.Inode {
			return err
		}
		fd, err := sys.OpenDir(fslinux.CWD, path)
		if err != nil {
			return err
		}
		err = sys.Sync(fd)
		_ = sys.Close(fd)
		if err != nil {
			return err
		}
		below = above
	}
}

// takesNoSync recognizes the answer of a filesystem that is never written, such as squashfs or ISO 9660.
// A queue meets one when its directory is a mount point.
func takesNoSync(err error) bool { return errors.Is(err, syscall.EINVAL) }

// makeParents leaves the mode to the umask, as mkdir -p does.
func makeParents(sys fslinux.System, path string, durable bool) error {
	for end := 1; end < len(path); end++ {
		if path[end] != '/' {
			continue
		}
		if _, err := sys.Stat(fslinux.CWD, path[:end]); err == nil {
			continue
		}
		if err := finishMkdir(sys, path[:end], sys.Mkdir(fslinux.CWD, path[:end], 0o777), durable); err != nil {
			return err
		}
	}
	return nil
}

func finishMkdir(sys fslinux.System, path string, mkdirErr error, durable bool) error {
	if err := ignoreExists(mkdirErr); err != nil || !durable {
		return errs.System("mkdir", path, err)
	}
	parent, err := sys.OpenDir(fslinux.CWD, path+"/..")
	if mkdirErr != nil && errors.Is(err, syscall.EACCES) {
		return nil // a directory that was made for us inside one that we may not read
	} else if err != nil {
		return errs.System("open the parent of", path, err)
	}
	defer sys.Close(parent)
	err = sys.Sync(parent)
	if mkdirErr != nil && takesNoSync(err) {
		return nil
	}
	if err != nil && mkdirErr == nil {
		_ = sys.Rmdir(fslinux.CWD, path) // so that the next try writes the name again
	}
	return errs.System("fsync the parent of", path, err)
}
