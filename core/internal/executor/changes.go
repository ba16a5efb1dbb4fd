package executor

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/names"
)

// Changes holds the directories of some renames and unlinks open until their barriers. Finding one again by its path
// would miss another caller's fsync that failed in between, after which a new one succeeds and writes nothing.
type Changes struct {
	x    *Executor
	mu   sync.Mutex
	held map[*dir]round
}

// NewChanges returns an empty set, to be closed.
func (x *Executor) NewChanges() *Changes { return &Changes{x: x, held: map[*dir]round{}} }

// hold takes a directory that is in use and has just been changed.
func (c *Changes) hold(d *dir) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, held := c.held[d]; !held {
		d.retain()
	}
	c.held[d] = d.next()
}

// maxHeld is how many directories one set may keep open.
func (x *Executor) maxHeld() int { return max(x.budget/8, 2) }

// Unlink removes a name if it exists. It runs the barriers early if it holds many directories.
func (c *Changes) Unlink(path names.Path) error {
	if len(c.held) >= c.x.maxHeld() {
		if err := c.Sync(); err != nil {
			return err
		}
	}
	return errs.IgnoreAbsent(c.x.retire(path, func() error { return c.unlink(path) }))
}

func (c *Changes) unlink(path names.Path) error {
	return c.x.inDir(path, existing, "unlink", func(d *dir) error {
		err := c.x.Sys.Unlink(d.fd, path.File)
		if err == nil {
			c.hold(d)
		}
		return err
	})
}

// Sync makes the changes durable, and is SyncDirs for those of the other directories that it does not hold.
func (c *Changes) Sync(others ...string) error {
	defer c.Close()
	held := map[string][]*dir{} // a path has several if it was opened afresh
	for d := range c.held {
		held[d.path] = append(held[d.path], d)
	}
	paths := slices.AppendSeq(slices.Clone(others), maps.Keys(held))
	slices.Sort(paths)
	paths = slices.Compact(paths)
	failures := make([]error, len(paths))
	c.x.Sys.Parallel(len(paths), func(i int) {
		if len(held[paths[i]]) == 0 {
			failures[i] = c.x.SyncIfPresent(paths[i])
		}
		for _, d := range held[paths[i]] {
			failures[i] = cmp.Or(failures[i], d.awaitLasting(c.held[d]))
		}
	})
	return cmp.Or(failures...)
}

// awaitLasting is await, and like SyncDir makes the names that lead to the directory durable too.
func (d *dir) awaitLasting(r round) error {
	if !d.durable {
		removed, err := d.forgetIfRemoved()
		if err == nil && !removed {
			var again *dir
			again, err = d.x.acquire(d.path, lasting)
			again.release()
		}
		if err != nil {
			return err
		}
	}
	return d.await(r)
}

// Close lets the directories go, with no barrier. The set is then empty.
func (c *Changes) Close() {
	for d := range c.held {
		d.release()
	}
	clear(c.held)
}
