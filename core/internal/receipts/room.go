package receipts

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// On a full disk, the oldest shedAtOnce of about shedSample receipts from the oldest buckets go.
const shedSample, shedAtOnce = 1024, 256

// Room finds space on a full disk. It never waits for a lock.
type Room struct {
	Store    *store.Store
	shedding atomic.Bool
}

// Make frees something for a consumer, and reports whether it did: receipts, or else some reserve.
func (r *Room) Make() bool { return r.shed() || reserve.Spend(r.Store.Disk) }

// Relieve deletes receipts if the disk is full. After a put has failed, it gives the next a chance.
func (r *Room) Relieve() {
	if reserve.Short(r.Store.Disk) {
		r.shed()
	}
}

func (r *Room) shed() bool {
	s := r.Store
	settings, err := s.Settings()
	if err != nil || !s.Merged() {
		return false
	}
	if settings.Coordinated { // Unpin may then need room itself, and come back here
		if r.shedding.Swap(true) {
			return false
		}
		defer r.shedding.Store(false)
	}
	floor, err := s.Wall.Peek()
	if err != nil {
		return false
	}
	lock, _ := s.TryLockRecovery()
	defer lock.Close()
	h := shelf{ctx: context.Background(), s: s, now: wall.Nanos(s.Sys.Now()), floor: floor, locked: lock != nil, hurried: true}
	n, _ := h.shed(shedAtOnce) // the caller reports the full disk
	return n > 0
}

func (w *sweep) relieve() {
	if reserve.Short(w.s.Disk) && !w.p.Stop("") {
		n, err := w.shed(min(shedAtOnce, w.p.Room()))
		w.p.Ops, w.p.Expired = w.p.Ops+n, w.p.Expired+n
		w.p.Fail(err)
	}
}

// shed deletes old receipts, however young the oldest are.
func (h *shelf) shed(most int) (deleted int, err error) {
	found, err := h.sample()
	if err != nil || len(found) == 0 {
		return 0, err
	}
	// Forgetting up to now covers the whole backlog, so the rest of the drain needs no lock or space.
	upTo := h.floor
	if !h.locked {
		if upTo, err = h.s.Forgotten(); err != nil || upTo == math.MaxUint64 {
			return 0, err
		}
		if err := h.s.Disk.SyncDir(store.ExtDir); err != nil {
			return 0, err
		}
		h.forgotten = upTo
		found = slices.DeleteFunc(found, func(r receipt) bool { return h.covering(r) > upTo })
	}
	slices.SortFunc(found, oldestFirst)
	for found = found[:min(len(found), most)]; len(found) > 0; {
		dir := found[0].Path.Dir
		here := slices.DeleteFunc(slices.Clone(found), func(r receipt) bool { return r.Path.Dir != dir })
		found = slices.DeleteFunc(found, func(r receipt) bool { return r.Path.Dir == dir })
		n, err := h.remove(here, upTo)
		if deleted += n; err == nil {
			err = h.prune(dir, bucketDirOf(dir))
		}
		if err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

func (h *shelf) sample() (found []receipt, err error) {
	buckets, err := h.s.BucketDirs(names.Receipt)
	for _, bucket := range buckets {
		dirs, err := h.s.ShardDirs(bucket)
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			listed, _, err := h.list(dir)
			if err != nil {
				return nil, err
			}
			if found = append(found, listed...); len(found) >= shedSample {
				return h.stat(found)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return h.stat(found)
}
