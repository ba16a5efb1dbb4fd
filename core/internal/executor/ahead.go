package executor

import (
	"cmp"

	"github.com/steadq-go/steadq/names"
)

// The barriers in this file only put a change ahead of later ones: a power cut that keeps one of those keeps this
// one too, so it is durable once a later one is. A filesystem that keeps changes in order needs no fsync for that.

// SyncAhead is Sync for a file that has yet to be renamed into place.
func (f *File) SyncAhead() error {
	if f.x.inForce().syncsLate {
		return f.WriteBack()
	}
	return f.Sync()
}

// SyncDirAhead is SyncDir.
func (x *Executor) SyncDirAhead(path string) error {
	if x.inForce().keepsOrder {
		return nil
	}
	return x.SyncDir(path)
}

// InstallAhead is Install for finished files in TempDir, which replace whatever has their new names. It runs each
// directory's barrier once, and all side by side. After a failure any of the files may be in place.
func (x *Executor) InstallAhead(moves ...Move) error {
	from, err := x.acquire(x.TempDir, existing)
	if err != nil {
		return err
	}
	defer from.release()
	failures := make([]error, len(moves))
	x.Sys.Parallel(len(moves), func(i int) { failures[i] = x.replace(from, moves[i].From.File, moves[i].To) })
	if err := cmp.Or(failures...); err != nil || x.inForce().keepsOrder {
		return err
	}
	dirs := []string{x.TempDir}
	for _, m := range moves {
		dirs = append(dirs, m.To.Dir)
	}
	if err := x.SyncDirs(dirs...); err != nil {
		return unsynced{err}
	}
	return nil
}

func (x *Executor) replace(from *dir, file string, to names.Path) error {
	return x.retire(to, func() error {
		return x.inDir(to, lasting, "rename to", func(d *dir) error { return x.Sys.Replace(from.fd, file, d.fd, to.File) })
	})
}
