package receipts

import (
	"context"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// On a full disk, the oldest shedAtOnce of about shedSample receipts from the oldest buckets go.
const shedSample, shedAtOnce = 1024, 256

// roomWait bounds a wait for others while room is made, as for a pass of release 1, during which nothing
// can be forgotten.
const roomWait = 5 * time.Second

// Room finds space on a full disk.
type Room struct {
	*queuedir.Dir
	rules *rule.Set
}

// NewRoom touches nothing on disk.
func NewRoom(d *queuedir.Dir, rules *rule.Set) *Room { return &Room{d, rules} }

// Make frees something for a step that will give it back, and reports whether it did: what Spend does,
// or else what housekeeping would remove, or at last the histories of failures.
func (r *Room) Make() bool { return r.Spend() || r.tidy() || history.Shed(r.Dir) }

// Spend frees receipts, or else some reserve.
func (r *Room) Spend() bool { return r.Shed() || reserve.Spend(r.Disk) }

// tidy sweeps idle records, abandoned files and empty directories. Those phases can run beside a pass.
func (r *Room) tidy() bool {
	before, statErr := r.Disk.Filesystem()
	mark, markErr := r.Wall.Mark() // as good as the floor, and it needs no room
	if statErr != nil || markErr != nil || !r.Store.Merged() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), roomWait)
	defer cancel()
	phases := slices.Concat(recovery.CleanupPhases(), r.rules.Phases())
	_, _ = recovery.RunNow(ctx, r.Dir, uint64(mark.Bucket)*r.Format.DelayedWidth, phases, recovery.DefaultBudget)
	_ = r.Disk.SyncDir(records.Dir) // a journal hands blocks out again only after a commit
	after, err := r.Disk.Filesystem()
	return err == nil && (after.FreeBytes > before.FreeBytes || after.FreeInodes > before.FreeInodes)
}

// Relieve deletes receipts if the disk is full. After a put has failed, it gives the next a chance. It
// reports whether it deleted any.
func (r *Room) Relieve() bool { return reserve.Short(r.Disk) && r.Shed() }

// Shed deletes some of the oldest receipts, and reports whether there were any.
func (r *Room) Shed() bool {
	if _, err := r.Settings.Get(); err != nil || !r.Store.Merged() {
		return false
	}
	floor, err := r.Wall.Peek()
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), roomWait)
	defer cancel()
	s := snapshot{ctx: ctx, Dir: r.Dir, rules: r.rules, now: wall.Nanos(r.Sys.Now()), floor: floor}
	n, _ := s.shed(shedAtOnce) // the caller reports the full disk
	return n > 0
}

func (w *sweep) relieve() {
	if reserve.Short(w.Disk) && !w.p.Stop("") {
		n, err := w.shed(min(shedAtOnce, w.p.Room()))
		w.p.Ops, w.p.Expired = w.p.Ops+n, w.p.Expired+n
		w.p.Fail(err)
	}
}

// shed deletes old receipts, however young the oldest are.
func (s *snapshot) shed(most int) (deleted int, err error) {
	found, err := s.sample()
	if err != nil || len(found) == 0 {
		return 0, err
	}
	slices.SortFunc(found, oldestFirst)
	for found = found[:min(len(found), most)]; len(found) > 0; {
		dir := found[0].Path.Dir
		here := slices.DeleteFunc(slices.Clone(found), func(r receipt) bool { return r.Path.Dir != dir })
		found = slices.DeleteFunc(found, func(r receipt) bool { return r.Path.Dir == dir })
		// Forgetting up to now covers the whole backlog, so the rest of the drain need not write it again.
		n, err := s.remove(here, s.floor)
		deleted += n
		if err == nil {
			err = s.prune(dir, bucketDirOf(dir))
		}
		if err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

func (s *snapshot) sample() (found []receipt, err error) {
	buckets, err := s.Catalog.BucketDirs(names.Receipt)
	for _, bucket := range buckets {
		dirs, err := s.Catalog.ShardDirs(bucket)
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			listed, _, err := s.list(dir)
			if err != nil {
				return nil, err
			}
			found = append(found, listed...)
			if len(found) >= shedSample {
				return s.stat(found)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return s.stat(found)
}
