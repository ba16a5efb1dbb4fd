package catalog

import (
	"cmp"
	"context"
	"iter"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// WalkShard yields one shard's jobs in every state, the active ones first. It stops at an error.
func (c *Catalog) WalkShard(ctx context.Context, shard names.Shard) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		for _, state := range []names.State{names.Leased, names.Delayed, names.Dead, names.Receipt} {
			dirs, err := c.dirsOfShard(state, shard)
			if !c.scanAll(ctx, dirs, err, yield) {
				return
			}
		}
	}
}

// scanAll yields the jobs in dirs, or the error of listing those. It reports whether to go on.
func (c *Catalog) scanAll(ctx context.Context, dirs []string, err error, yield func(Listed, error) bool) bool {
	if err = cmp.Or(err, ctx.Err()); err != nil {
		yield(Listed{}, err)
		return false
	}
	for _, dir := range dirs {
		for job, err := range c.Scan(ctx, dir) {
			if !yield(job, err) || err != nil {
				return false
			}
		}
	}
	return true
}

// Active yields the ready, leased and delayed jobs. It stops at an error.
func (c *Catalog) Active(ctx context.Context) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		dirs, err := c.Dirs(names.Leased)
		if !c.scanAll(ctx, dirs, err, yield) {
			return
		}
		buckets, err := c.BucketDirs(names.Delayed)
		if err != nil {
			yield(Listed{}, err)
			return
		}
		for _, bucket := range buckets { // one at a time, since there may be very many
			if dirs, err := c.ShardDirs(bucket); !c.scanAll(ctx, dirs, err, yield) {
				return
			}
		}
	}
}

// AnyActive reports whether any ready, leased or delayed job counts.
//
// A listing can miss a job that is being renamed. As in Find, one during which inotify saw nothing
// happen in ready/ has missed nothing. Failing that, a job would have to dodge every one of several.
func (c *Catalog) AnyActive(ctx context.Context, counts func(Entry) (bool, error)) (bool, error) {
	look := func() (bool, error) {
		for job, err := range c.Active(ctx) {
			found := false
			if err == nil {
				found, err = counts(job.Entry)
			}
			if found || err != nil {
				return found, err
			}
		}
		return false, nil
	}
	if found, err := look(); found || err != nil {
		return found, err
	}
	watcher := c.watchReady()
	if watcher != nil {
		defer watcher.Close()
	}
	for range searches {
		if found, err := look(); found || err != nil {
			return found, err
		}
		if watcher != nil {
			if events, err := watcher.Drain(); err == nil && len(events) == 0 {
				break
			}
		}
	}
	return false, nil
}

// watchReady returns nil if inotify is not to be had for every shard.
func (c *Catalog) watchReady() fslinux.Watcher {
	watcher, err := c.sys.Watch()
	if err != nil {
		return nil
	}
	for _, shard := range c.ShardNames() {
		if _, err := c.disk.Watch(watcher, "ready/"+shard); err != nil {
			_ = watcher.Close()
			return nil
		}
	}
	return watcher
}
