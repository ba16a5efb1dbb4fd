package executor

import (
	"sync"

	"github.com/steadq-go/steadq/fslinux"
)

// dir is an open directory. Barriers are shared by open directory, not by path, because a bucket
// can be removed and made again.
type dir struct {
	x       *Executor
	path    string
	fd      fslinux.FD
	durable bool // every name that leads to it has been through a barrier
	barrier barrier

	// Guarded by the cache's mutex.
	users     int
	idleSince uint64 // by the cache's clock; 0 while it is in use
}

// dirCache keeps a bounded number of unused directories open.
type dirCache struct {
	mu    sync.Mutex
	open  map[string]*dir     // those that can be found by path
	all   map[fslinux.FD]*dir // also those that are forgotten but still in use
	idle  int                 // how many have no user
	clock uint64              // counts releases
	limit int
	turns map[string]chan struct{} // closed when the goroutine that is making that path last is done
}

func (c *dirCache) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.all)
}

// find returns the open directory for path, to be released, or nil.
func (c *dirCache) find(path string, durable bool) *dir {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.use(path, durable)
}

// takeTurn lets one goroutine at a time make a path last, so that a crowd runs its barriers once.
func (c *dirCache) takeTurn(path string) (end func()) {
	mine := make(chan struct{})
	for {
		c.mu.Lock()
		other := c.turns[path]
		if other == nil {
			c.turns[path] = mine
		}
		c.mu.Unlock()
		if other == nil {
			break
		}
		<-other
		if d := c.find(path, true); d != nil {
			return d.release // which keeps it for the caller to find
		}
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.turns, path)
		close(mine)
	}
}

func (c *dirCache) use(path string, durable bool) *dir {
	d := c.open[path]
	if d == nil || durable && !d.durable {
		return nil
	}
	d.users++
	if d.idleSince != 0 {
		d.idleSince = 0
		c.idle--
	}
	return d
}

// adopt takes fd over and returns the directory for path, to be released. If another goroutine was
// quicker its directory is used, so that both share one barrier.
func (x *Executor) adopt(path string, fd fslinux.FD, durable bool) *dir {
	c := &x.dirs
	c.mu.Lock()
	if d := c.use(path, durable); d != nil {
		c.mu.Unlock()
		_ = x.Sys.Close(fd)
		return d
	}
	displaced := c.use(path, false)
	d := &dir{x: x, path: path, fd: fd, durable: durable, users: 1}
	c.open[path], c.all[fd] = d, d
	c.mu.Unlock()
	displaced.release()
	return d
}

// retain adds a use to a directory that is in use.
func (d *dir) retain() *dir {
	d.x.dirs.mu.Lock()
	defer d.x.dirs.mu.Unlock()
	d.users++
	return d
}

// release ends one use of d, which may be nil.
func (d *dir) release() {
	if d == nil {
		return
	}
	c := &d.x.dirs
	var surplus *dir
	c.mu.Lock()
	d.users--
	if d.users == 0 {
		surplus = c.rest(d)
	}
	if surplus != nil {
		delete(c.all, surplus.fd)
	}
	c.mu.Unlock()
	if surplus != nil {
		_ = d.x.Sys.Close(surplus.fd)
	}
}

// rest keeps a directory that has lost its last user, and returns one to close, or nil.
func (c *dirCache) rest(d *dir) (surplus *dir) {
	if c.open[d.path] != d {
		return d
	}
	c.clock++
	d.idleSince = c.clock
	if c.idle < c.limit {
		c.idle++
		return nil
	}
	surplus = d
	for _, other := range c.open {
		if other.idleSince != 0 && other.idleSince < surplus.idleSince {
			surplus = other
		}
	}
	delete(c.open, surplus.path)
	return surplus
}

// forget makes the next caller open the path afresh. d must be in use.
func (d *dir) forget() {
	c := &d.x.dirs
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[d.path] == d {
		delete(c.open, d.path)
	}
}

// forgetIfRemoved tells a name that is absent from a directory that is: its path may lead to a new one.
func (d *dir) forgetIfRemoved() (removed bool, err error) {
	if permanent(d.path) {
		return false, nil
	}
	info, err := d.x.Sys.Stat(d.fd, "")
	if err != nil || info.Links > 0 {
		return false, d.x.failDir("stat", d.path, err)
	}
	d.forget()
	return true, nil
}
