package run

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/cmd/steadq/internal/journal"
	"github.com/steadq-go/steadq/core"
)

// folder is the directory, inside a queue, that holds a run's own files.
type folder struct {
	path string
	// model is the queue's ext/. A new file is given its owner and mode, so that neither root nor a umask locks
	// the queue's other users out.
	model unix.Stat_t
}

func folderOf(queue string) *folder { return &folder{path: filepath.Join(queue, "ext", "run")} }

func (f *folder) command() string { return filepath.Join(f.path, "command") }
func (f *folder) journal() string { return filepath.Join(f.path, "journal") }
func (f *folder) spools() string  { return filepath.Join(f.path, "output") }

// makeFolder makes the directories that are missing.
func makeFolder(queue string) (*folder, error) {
	f := folderOf(queue)
	if err := unix.Stat(filepath.Dir(f.path), &f.model); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: filepath.Dir(f.path), Err: err}
	}
	for _, path := range []string{f.path, f.spools()} {
		if err := os.Mkdir(path, 0o700); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		dir, err := os.OpenFile(path, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err != nil {
			return nil, err
		}
		f.imitate(dir, f.model.Mode&0o2777)
		dir.Close()
	}
	return f, nil
}

// imitate does what it may: where it may not, the file is at least its maker's.
func (f *folder) imitate(file *os.File, mode uint32) {
	if os.Geteuid() == 0 {
		_ = file.Chown(int(f.model.Uid), int(f.model.Gid))
	}
	_ = unix.Fchmod(int(file.Fd()), mode)
}

// create makes a file whose name is not taken.
func (f *folder) create(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		f.imitate(file, f.model.Mode&0o666)
	}
	return file, err
}

// openJournal also makes the folder and the names in it durable, whichever run made them.
func (f *folder) openJournal() (*journal.Journal, error) {
	file, err := f.create(f.journal())
	if err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := cmp.Or(syncDir(f.path), syncDir(filepath.Dir(f.path))); err != nil {
		return nil, err
	}
	return journal.OpenToAppend(f.journal())
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// commandHeader gives the version of all the folder's files. Each word of the command follows, ended by a NUL.
const commandHeader = "steadq run 1\n"

// Command returns the command that a queue's items are for, or [fs.ErrNotExist] if no run has used the queue.
func Command(queue string) ([]string, error) {
	path := folderOf(queue).command()
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	words, ours := strings.CutPrefix(string(data), commandHeader)
	words, whole := strings.CutSuffix(words, "\x00")
	if !ours || !whole {
		return nil, fmt.Errorf("%w: %s is damaged, or from a later release", core.ErrUnsupported, path)
	}
	return strings.Split(words, "\x00"), nil
}

// SetCommand records a queue's command, unless it has one that is not to be replaced. [Open] makes that durable.
func SetCommand(queue string, command []string, replace bool) error {
	f, err := makeFolder(queue)
	if err != nil {
		return err
	}
	draft, err := f.createDraft()
	if err != nil {
		return err
	}
	defer discard(draft)
	if _, err := draft.WriteString(commandHeader + strings.Join(command, "\x00") + "\x00"); err != nil {
		return err
	}
	if err := draft.Sync(); err != nil {
		return err
	}
	if replace {
		return os.Rename(draft.Name(), f.command())
	}
	if err := renameNoReplace(draft.Name(), f.command()); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func renameNoReplace(from, to string) error {
	if err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// createDraft makes a file that is to be renamed.
func (f *folder) createDraft() (*os.File, error) {
	return f.create(filepath.Join(f.spools(), "draft."+rand.Text()))
}

func discard(draft *os.File) {
	_ = draft.Close()
	_ = os.Remove(draft.Name()) // it is gone already if it was renamed
}
