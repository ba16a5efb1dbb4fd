package executor

import (
	"cmp"
	"slices"
	"sync"

	"github.com/steadq-go/steadq/names"
)

// round numbers the fsyncs of one open directory.
type round uint64

// barrier lets concurrent callers share a directory's fsync.
type barrier struct {
	mu        sync.Mutex
	started   round
	succeeded round
	running   bool
	ended     chan struct{} // made by the first to wait for the fsync in progress, and closed when that ends
	failure   error         // final: the kernel has marked the pages clean, so a later success is empty
}

// next returns the first round that covers a change which has just finished. One that is already
// running may have passed it by.
func (d *dir) next() round {
	d.barrier.mu.Lock()
	defer d.barrier.mu.Unlock()
	return d.barrier.started + 1
}

// await returns once round r has succeeded, and runs it if nobody else does.
func (d *dir) await(r round) error {
	b := &d.barrier
	for {
		b.mu.Lock()
		done, failure := b.succeeded >= r, b.failure
		lead := !done && failure == nil && !b.running
		if lead {
			b.started++
			b.running = true
		} else if b.running && b.ended == nil {
			b.ended = make(chan struct{})
		}
		ended := b.ended
		b.mu.Unlock()
		switch {
		case done:
			return nil
		case failure != nil:
			return failure
		case lead:
			d.runRound()
		default:
			<-ended
		}
	}
}

func (d *dir) runRound() {
	err := d.x.sync(d.fd, names.Path{Dir: d.path})
	if err != nil {
		d.forget()
	}
	b := &d.barrier
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failure = err
	if err == nil {
		b.succeeded = b.started
	}
	if b.ended != nil {
		close(b.ended)
	}
	b.running, b.ended = false, nil
}

// SyncDir makes what is visible in a directory durable, whoever put it there.
func (x *Executor) SyncDir(path string) error {
	for races := 0; ; races++ {
		d, err := x.acquire(path, lasting)
		if err != nil {
			return err
		}
		removed, err := d.forgetIfRemoved()
		if err == nil && !removed {
			err = d.await(d.next())
		}
		d.release()
		if !removed || races == maxRaces {
			return err
		}
	}
}

// SyncIfPresent is SyncDir for a directory that is made on demand.
func (x *Executor) SyncIfPresent(dir string) error {
	if present, err := x.Exists(names.Path{Dir: dir}); !present {
		return err
	}
	return x.SyncDir(dir)
}

// SyncDirs is SyncIfPresent for each of the directories once, side by side.
func (x *Executor) SyncDirs(dirs ...string) error {
	dirs = slices.Compact(slices.Sorted(slices.Values(dirs)))
	failures := make([]error, len(dirs))
	x.Sys.Parallel(len(dirs), func(i int) { failures[i] = x.SyncIfPresent(dirs[i]) })
	return cmp.Or(failures...)
}
