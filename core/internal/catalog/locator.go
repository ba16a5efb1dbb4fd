package catalog

import (
	"context"
	"errors"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

var (
	// ErrUnproven says that a job was not seen, but may have been moving.
	ErrUnproven = errors.New("the job was not seen, but its absence cannot be proved")
	// ErrMoving is ErrUnproven for a job that exists, but had moved on each time that it was seen.
	ErrMoving = errs.New(ErrUnproven, "the job moves too fast to be found")
)

const (
	// searches bounds how often a search for a moving job starts again.
	searches = 8
	// maxLocated bounds a Locator's memory, at some 50 MiB.
	maxLocated = 1 << 18
)

// Locator finds many jobs at the price of about one listing for each shard. It is for one goroutine,
// and for ids that are not put during its life.
//
// A listing can miss a job that is being renamed. But every such rename enters or leaves the job's
// shard of ready/, so a listing during which inotify saw no such thing has missed nothing.
type Locator struct {
	catalog *Catalog
	shards  map[names.Shard]*census
	size    int
	taken   int            // censuses
	synced  map[string]int // directories, and how many censuses their barrier came after
	watcher fslinux.Watcher
}

type census struct {
	paths    map[names.JobID]names.Path // the zero path for a job that was only seen moving
	complete bool                       // no job was missed
	whole    bool                       // it took in the delayed jobs
	count    int                        // how many have been taken of this shard
}

// NewLocator returns a locator, which must be closed.
func (c *Catalog) NewLocator() *Locator {
	return &Locator{catalog: c, shards: map[names.Shard]*census{}, synced: map[string]int{}}
}

// Close frees the inotify instance, if one was needed.
func (l *Locator) Close() {
	if l.watcher != nil {
		_ = l.watcher.Close()
	}
}

// Locate returns the job's current name. The error is ErrNotFound only with proof, else ErrUnproven.
func (l *Locator) Locate(ctx context.Context, id names.JobID) (Entry, error) {
	if job, err := l.Glance(ctx, id); err != nil || job.Name.State != 0 {
		return job, err
	}
	shard := l.catalog.layout.Shard(id)
	listed := false
	for range searches {
		last := l.shards[shard]
		listed = false
		if last != nil && last.whole {
			var path names.Path
			if path, listed = last.paths[id]; path != (names.Path{}) {
				entry, invalid := l.catalog.Parse(path)
				if present, err := l.catalog.disk.Exists(path); err != nil || present && invalid == nil {
					return entry, err
				}
			}
			if !listed && last.complete {
				return Entry{}, errs.New(errs.ErrNotFound, "job %s is not in %s", id, l.catalog.disk.Root)
			} else if !listed && l.watcher == nil && last.count >= searches {
				break
			}
		}
		if err := l.takeCensus(ctx, shard, everyState, last != nil && last.whole && !listed); err != nil {
			return Entry{}, err
		}
	}
	if listed {
		return Entry{}, ErrMoving
	}
	return Entry{}, ErrUnproven
}

// Every group that jobs wait for has a delayed bucket, so there may be very many to look through.
var (
	notDelayed = []names.State{names.Leased, names.Dead, names.Receipt}
	everyState = append([]names.State{names.Delayed}, notDelayed...)
)

// Glance is a cheap Locate, which leaves out the delayed jobs and proves nothing. It returns the zero
// Entry if it has not seen the job.
func (l *Locator) Glance(ctx context.Context, id names.JobID) (Entry, error) {
	shard := l.catalog.layout.Shard(id)
	if l.shards[shard] == nil {
		if err := l.takeCensus(ctx, shard, notDelayed, false); err != nil {
			return Entry{}, err
		}
	}
	entry, invalid := l.catalog.Parse(l.shards[shard].paths[id])
	if invalid != nil {
		return Entry{}, nil
	}
	if present, err := l.catalog.disk.Exists(entry.Path); !present {
		return Entry{}, err
	}
	return entry, nil
}

// SyncDirOf makes a name that the locator has returned durable. One barrier covers all that it had seen.
func (l *Locator) SyncDirOf(job Entry) error {
	if l.synced[job.Path.Dir] == l.taken {
		return nil
	}
	if err := l.catalog.disk.SyncIfPresent(job.Path.Dir); err != nil {
		return err
	}
	l.synced[job.Path.Dir] = l.taken
	return nil
}

func (l *Locator) takeCensus(ctx context.Context, shard names.Shard, states []names.State, prove bool) error {
	next := &census{paths: map[names.JobID]names.Path{}, complete: prove && l.watch(shard)}
	next.whole = len(states) == len(everyState)
	if last := l.shards[shard]; last != nil {
		next.count, l.size = last.count+1, l.size-len(last.paths)
	}
	for _, state := range states {
		dirs, err := l.catalog.dirsOfShard(state, shard)
		if err != nil {
			return err
		}
		for _, dir := range dirs {
			for job, err := range l.catalog.Scan(ctx, dir) {
				if err != nil {
					return err
				}
				next.paths[job.Name.ID] = job.Path
			}
		}
	}
	next.complete = next.complete && l.noteMoving(next)
	l.size += len(next.paths)
	if l.size > maxLocated {
		clear(l.shards)
		l.size = len(next.paths)
	}
	l.shards[shard] = next
	l.taken++
	return nil
}

// watch reports whether changes to the shard from now on will be seen.
func (l *Locator) watch(shard names.Shard) bool {
	if l.watcher == nil {
		watcher, err := l.catalog.sys.Watch()
		if err != nil {
			return false
		}
		l.watcher = watcher
	}
	if _, err := l.catalog.disk.Watch(l.watcher, "ready/"+shard.String()); err != nil {
		return false
	}
	_, err := l.watcher.Drain()
	return err == nil
}

func (l *Locator) noteMoving(taken *census) (sawAll bool) {
	events, err := l.watcher.Drain()
	for _, event := range events {
		if event.Kind == fslinux.Overflow {
			return false
		}
		if name, ok := names.ParseFile(event.Name); ok {
			taken.paths[name.ID] = names.Path{}
		}
	}
	return err == nil
}

// Find is Locate for one job.
func (c *Catalog) Find(ctx context.Context, id names.JobID) (Entry, error) {
	for _, states := range [][]names.State{notDelayed, {names.Delayed}} {
		if found, err := c.Search(ctx, id, states...); err != nil {
			return Entry{}, err
		} else if len(found) > 0 {
			return found[0], nil
		}
	}
	locator := c.NewLocator()
	defer locator.Close()
	locator.shards[c.layout.Shard(id)] = &census{whole: true} // the search stands for a first census
	entry, err := locator.Locate(ctx, id)
	entry.Path.File = strings.Clone(entry.Path.File)
	return entry, err
}
