// Package queuedirs turns a command's arguments into the directories of queues.
package queuedirs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Expand replaces each folder of queues by the queues directly in it, and drops repeats. Any other
// path is kept, so that opening it says what is wrong with it.
func Expand(paths []string) []string {
	var dirs []string
	for _, path := range paths {
		for _, dir := range queuesIn(clean(path)) {
			if !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// clean is filepath.Clean, unless that would name another place: ".." after a symbolic link does.
func clean(path string) string {
	cleaned := filepath.Clean(path)
	meant, err := filepath.EvalSymlinks(path)
	if reached, _ := filepath.EvalSymlinks(cleaned); err == nil && reached != meant {
		return meant
	}
	return cleaned
}

func queuesIn(path string) (dirs []string) {
	if !IsQueue(path) {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if dir := filepath.Join(path, entry.Name()); IsQueue(dir) || entry.Name() != "lost+found" && isClosed(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	if dirs == nil {
		return []string{path}
	}
	return dirs
}

// IsQueue tells a queue from a folder of them.
func IsQueue(dir string) bool {
	_, err := os.Stat(dir + "/FORMAT")
	return err == nil
}

// isClosed reports a directory that may be a queue, and so must not be passed over in silence.
func isClosed(dir string) bool {
	_, err := os.Stat(dir + "/FORMAT")
	return errors.Is(err, fs.ErrPermission)
}
