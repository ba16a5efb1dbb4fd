package order

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// lookahead is how long before its first job can be due a delayed bucket is read.
const lookahead = 2 * maxSleep

// refresh brings the view up to date: from inotify's events where it has them, else by scanning.
func (v *View) refresh(ctx context.Context, r *Request) error {
	err := v.update(ctx, r)
	if errors.Is(err, executor.ErrCannotWatch) {
		v.stopWatching()
		err = v.update(ctx, r)
	}
	if err != nil {
		v.valid = false
	}
	return err
}

func (v *View) update(ctx context.Context, r *Request) error {
	now := v.Sys.Boottime()
	if v.watcher == nil && (r.Waits || !r.scanned && v.scans >= scansBeforeWatching) && now >= v.watchAt {
		v.startWatching()
	}
	if v.watcher != nil {
		if err := v.drain(ctx); err != nil {
			return err
		}
	} else if !r.scanned && v.worthScanning(now) {
		v.valid = false
	}
	if !v.valid || v.leased.exhausted() {
		r.scanned = true
		return v.scan(ctx)
	}
	if v.ready.exhausted() {
		v.ready.capacity = fullCapacity
		if err := v.ready.refill(func(offer func(item)) error { return v.scanReady(ctx, offer) }); err != nil {
			return err
		}
	}
	if v.delayed.exhausted() {
		return v.scanDelayed(ctx)
	}
	return v.readNearBuckets(ctx)
}

func (v *View) worthScanning(now time.Duration) bool {
	return v.ready.size == 0 || v.scans < scansBeforeWatching || now-v.scannedAt >= busyScanShare*v.scanCost
}

func (v *View) startWatching() {
	v.watchAt = v.Sys.Boottime() + watchRetry
	if watcher, err := v.Sys.Watch(); err == nil {
		v.watcher, v.watched, v.valid = watcher, map[fslinux.WatchID]string{}, false
	}
}

func (v *View) stopWatching() {
	if v.watcher != nil {
		v.wake()
		_ = v.watcher.Close()
		v.watcher, v.valid, v.watchAt = nil, false, v.Sys.Boottime()+watchRetry
	}
}

// watch comes before a directory is listed, so that no change falls between the two.
func (v *View) watch(dir string) error {
	if v.watcher == nil {
		return nil
	}
	id, err := v.Disk.Watch(v.watcher, dir)
	if err == nil {
		v.watched[id] = dir
	}
	return errs.IgnoreAbsent(err)
}

func (v *View) scan(ctx context.Context) error {
	start := v.Sys.Boottime()
	v.scans++
	v.leased.reset(fullCapacity)
	v.wake()
	// In the direction of a promotion, so that a job which somebody else promotes meanwhile is seen.
	err := v.scanDelayed(ctx)
	if err != nil {
		return err
	}
	if v.scans == 1 && v.watcher == nil && !v.newestFirst {
		v.ready.reset(firstCapacity)
		err = v.scanWithHint(ctx)
	} else {
		v.ready.reset(fullCapacity)
		err = v.scanReady(ctx, v.ready.add)
	}
	if err != nil {
		return err
	}
	v.valid, v.scannedAt = true, v.Sys.Boottime()
	v.scanCost = v.scannedAt - start
	return nil
}

func (v *View) scanReady(ctx context.Context, offer func(item)) error {
	dirs, err := v.Catalog.Dirs(names.Leased)
	for _, dir := range dirs {
		if err == nil {
			err = v.scanDir(ctx, dir, offer)
		}
	}
	return err
}

func (v *View) scanDir(ctx context.Context, dir string, offerReady func(item)) error {
	if err := v.watch(dir); err != nil {
		return err
	}
	for job, err := range v.Catalog.Scan(ctx, dir) {
		if err == nil {
			err = v.noteJob(job.Entry, offerReady)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *View) scanDelayed(ctx context.Context) error {
	v.delayed.reset(fullCapacity)
	if err := v.watch(names.Delayed.Dir()); err != nil {
		return err
	}
	dirs, err := v.Catalog.BucketDirs(names.Delayed)
	if err != nil {
		return err
	}
	v.farBuckets = v.farBuckets[:0]
	for _, dir := range dirs {
		v.farBuckets = append(v.farBuckets, catalog.BucketOf(dir))
	}
	return v.readNearBuckets(ctx)
}

// readNearBuckets leaves the far future unread and unwatched, so that it costs nothing.
func (v *View) readNearBuckets(ctx context.Context) error {
	if len(v.farBuckets) == 0 {
		return nil
	}
	floor, err := v.Wall.Peek()
	near := v.Format.DelayedBucket(wall.Add(floor, lookahead))
	for err == nil && len(v.farBuckets) > 0 && v.farBuckets[0] <= near {
		err = v.readBucket(ctx, names.Delayed.Dir()+"/"+v.farBuckets[0].String())
		v.farBuckets = v.farBuckets[1:]
	}
	return err
}

func (v *View) readBucket(ctx context.Context, dir string) error {
	if err := v.watch(dir); err != nil {
		return err
	}
	shards, err := v.Catalog.ShardDirs(dir)
	for _, shard := range shards {
		if err == nil {
			err = v.scanDir(ctx, shard, v.ready.add)
		}
	}
	return err
}

func (v *View) drain(ctx context.Context) error {
	events, err := v.watcher.Drain()
	if err != nil {
		return executor.ErrCannotWatch
	}
	if len(events) > 0 {
		v.wake()
	}
	for _, event := range events {
		dir, known := v.watched[event.Watch]
		switch {
		case event.Kind == fslinux.Overflow:
			v.valid = false
		case event.Kind == fslinux.Unwatched:
			delete(v.watched, event.Watch)
		case !known || !v.valid:
		case event.Kind == fslinux.Vanished:
			v.dropFile(names.Path{Dir: dir, File: event.Name})
		default:
			if err := v.noteNew(ctx, names.Path{Dir: dir, File: event.Name}); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteNew handles a name that has appeared: a delayed bucket, one of its shards, or a file.
func (v *View) noteNew(ctx context.Context, path names.Path) error {
	if bucket, ok := names.ParseBucket(path.File); ok && path.Dir == names.Delayed.Dir() {
		if at, known := slices.BinarySearch(v.farBuckets, bucket); !known {
			v.farBuckets = slices.Insert(v.farBuckets, at, bucket)
		}
		return nil
	}
	_, isShard := names.ParseShard(path.File)
	if isShard && strings.HasPrefix(path.Dir, "delayed/") && strings.Count(path.Dir, "/") == 1 {
		return v.scanDir(ctx, path.String(), v.ready.add)
	}
	return v.noteFile(path)
}

func (v *View) noteFile(path names.Path) error {
	if name, ok := v.Catalog.ParseLoosely(path.Dir, path.File); ok {
		return v.noteJob(catalog.Entry{Name: name, Path: path}, v.ready.add)
	}
	return nil
}

func (v *View) noteJob(job catalog.Entry, offerReady func(item)) error {
	if w, k := v.timed(job.Name); w != nil {
		w.add(item{k, job.Path})
	} else if job.Name.State == names.Ready {
		k, present, err := deliveryKey(v.Dir, job, v.newestFirst)
		if present {
			offerReady(item{k, job.Path})
		}
		return err
	}
	return nil
}

// dropFile leaves a job whose key came from its file. Claiming it will find it gone.
func (v *View) dropFile(path names.Path) {
	name, ok := v.Catalog.ParseLoosely(path.Dir, path.File)
	if !ok {
		return
	}
	if w, k := v.timed(name); w != nil {
		w.remove(item{k, path})
	} else if _, _, ordered := name.ID.Order(); ordered {
		k, _, _ := deliveryKey(v.Dir, catalog.Entry{Name: name}, v.newestFirst)
		v.ready.remove(item{k, path})
	}
}

// timed returns the window and key of a job that waits for a time.
func (v *View) timed(name names.Name) (*window, key) {
	switch {
	case catalog.Parked(name):
		return nil, key{}
	case name.State == names.Delayed:
		return &v.delayed, timeKey(name.NotBefore)
	case name.State != names.Leased:
		return nil, key{}
	case name.Boot != v.Boot:
		return &v.leased, timeKey(0)
	}
	return &v.leased, timeKey(name.BootDeadline)
}
