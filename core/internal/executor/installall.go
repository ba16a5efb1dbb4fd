package executor

import (
	"cmp"

	"github.com/steadq-go/steadq/names"
)

// InstallAll is Install for finished files in TempDir, which replace whatever has their new names. It runs each
// directory's barrier once, and all side by side. After a failure any of the files may be in place.
func (x *Executor) InstallAll(moves ...Move) error {
	if len(moves) == 0 {
		return nil
	}
	from, err := x.acquire(x.TempDir, existing)
	if err != nil {
		return err
	}
	defer from.release()
	failures := make([]error, len(moves))
	x.Sys.Parallel(len(moves), func(i int) { failures[i] = x.replace(from, moves[i].From.File, moves[i].To) })
	if err := cmp.Or(failures...); err != nil {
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
