package executor

import (
	"cmp"

	"github.com/steadq-go/steadq/fslinux"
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

// SyncDirAhead is SyncDir, for what others have changed.
func (x *Executor) SyncDirAhead(path string) error {
	if x.inForce().keepsOrder {
		return nil
	}
	return x.SyncDir(path)
}

// SyncAhead is Sync.
func (c *Changes) SyncAhead() error {
	if c.x.inForce().keepsOrder {
		c.Close()
		return nil
	}
	return c.Sync()
}

// Stage renames a file that is not yet a job, never over another name. SyncAhead covers its new name.
func (c *Changes) Stage(temp, to names.Path) error {
	x, target := c.x, lasting
	if x.inForce().keepsOrder {
		target = made
	}
	from, err := x.acquire(temp.Dir, existing)
	if err != nil {
		return err
	}
	defer from.release()
	return c.rename(x.Sys.Rename, from, temp.File, to, target)
}

// InstallAhead is Install for finished files in TempDir, which replace whatever has their new names. If the moves to
// each directory are together, it runs each one's barrier once, and many side by side. After a failure any of the
// files may be in place.
func (x *Executor) InstallAhead(moves ...Move) error {
	from, err := x.acquire(x.TempDir, existing)
	if err != nil {
		return err
	}
	defer from.release()
	c := x.NewChanges()
	defer c.Close()
	for len(moves) > 0 {
		var wave []Move
		wave, moves = cutAfterDirs(moves, x.maxHeld())
		failures := make([]error, len(wave))
		x.Sys.Parallel(len(wave), func(i int) {
			failures[i] = c.rename(x.Sys.Replace, from, wave[i].From.File, wave[i].To, lasting)
		})
		if err := cmp.Or(failures...); err != nil {
			return err
		}
		if len(moves) == 0 {
			c.hold(from)
		}
		if err := c.SyncAhead(); err != nil {
			return unsynced{err}
		}
	}
	return nil
}

// cutAfterDirs splits off the first moves, which go to n directories at most.
func cutAfterDirs(moves []Move, n int) (first, rest []Move) {
	for i := 1; i < len(moves); i++ {
		if moves[i].To.Dir != moves[i-1].To.Dir {
			if n--; n == 0 {
				return moves[:i], moves[i:]
			}
		}
	}
	return moves, nil
}

type renameCall func(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error

func (c *Changes) rename(call renameCall, from *dir, file string, to names.Path, target need) error {
	return c.x.retire(to, func() error {
		return c.x.inDir(to, target, "rename to", func(d *dir) error {
			err := call(from.fd, file, d.fd, to.File)
			if err == nil {
				c.hold(d)
			}
			return err
		})
	})
}
