package receipts

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// sweep is a snapshot within a pass of recovery.
type sweep struct {
	snapshot
	p      *recovery.Pass
	limits settings.Settings
}

func newSweep(p *recovery.Pass, rules *rule.Set) (*sweep, error) {
	current, err := p.Settings.Get()
	now := wall.Nanos(p.Sys.Now())
	s := snapshot{Dir: p.Dir, ctx: p.Ctx, rules: rules, now: now, floor: p.Floor}
	return &sweep{s, p, current}, err
}

// walk visits the directories of the buckets that are wanted, from a place on. It returns the place
// at which the budget ran out, or "". visit may ask Stop about its directory, to be visited again.
func (w *sweep) walk(
	from string, wanted func(names.Bucket) bool, visit func(dir string, found []receipt) error,
) (next string) {
	buckets, err := w.Catalog.BucketDirs(names.Receipt)
	w.p.Fail(err)
	for _, bucket := range buckets {
		if bucket < bucketDirOf(from) || !wanted(catalog.BucketOf(bucket)) {
			continue
		}
		dirs, err := w.Catalog.ShardDirs(bucket)
		w.p.Fail(err)
		for _, dir := range dirs {
			if dir >= from && !w.visit(dir, visit) {
				return dir
			}
		}
		w.p.Fail(w.prune(bucket, bucket))
	}
	return ""
}

func (w *sweep) visit(dir string, visit func(dir string, found []receipt) error) (finished bool) {
	if w.p.Stop(dir) {
		return false
	}
	found, drafts, err := w.list(dir)
	for _, draft := range drafts { // every compactor holds the recovery lock, so its maker is dead
		failure := w.Disk.Unlink(names.Path{Dir: dir, File: draft})
		w.p.Fail(failure)
		if failure == nil {
			w.p.Ops, w.p.TempDeleted = w.p.Ops+1, w.p.TempDeleted+1
		}
	}
	before := w.p.Expired
	if err == nil {
		err = visit(dir, found)
	}
	w.p.Fail(err)
	if err == nil && w.p.Expired-before == len(found) {
		w.p.Fail(w.prune(dir, bucketDirOf(dir)))
	}
	return !w.p.Exhausted
}

// inSteps hands one directory's receipts to do, a few at a time, for as long as the budget lasts.
func (w *sweep) inSteps(receipts []receipt, most int, do func([]receipt) error) error {
	slices.SortFunc(receipts, oldestFirst)
	for len(receipts) > 0 {
		// Until something is done the next pass would start at the same receipt, so time cannot stop it.
		if w.p.Ops > 0 && w.p.Stop(receipts[0].Path.Dir) {
			break
		}
		n := min(len(receipts), w.p.Room(), most)
		if err := cmp.Or(w.ctx.Err(), do(receipts[:n])); err != nil {
			return err
		}
		receipts = receipts[n:]
	}
	return nil
}

func (w *sweep) delete(receipts []receipt, upTo uint64) error {
	return w.inSteps(receipts, deletesPerBarrier, func(some []receipt) error {
		n, err := w.remove(some, upTo)
		w.p.Ops, w.p.Expired = w.p.Ops+n, w.p.Expired+n
		return err
	})
}

// expire deletes the buckets that ended more than the retention ago.
func (w *sweep) expire() {
	retention := max(uint64(cmp.Or(w.limits.ReceiptRetention, DefaultRetention)), grace)
	past := func(bucket names.Bucket) bool { return w.bucketEnd(bucket) < w.floor-min(w.floor, retention) }
	w.walk(w.p.From, past, func(dir string, found []receipt) error {
		return w.delete(found, w.bucketEnd(catalog.BucketOf(bucketDirOf(dir))))
	})
}

func everyBucket(names.Bucket) bool { return true }

func phase(name string, rules *rule.Set, run func(*sweep)) recovery.Phase {
	return recovery.Phase{Name: name, Run: func(p *recovery.Pass) error {
		w, err := newSweep(p, rules)
		if err == nil {
			run(w)
		}
		return err
	}}
}

// Phases returns the work of a pass of recovery.
func Phases(rules *rule.Set) []recovery.Phase {
	return []recovery.Phase{
		phase("room", rules, (*sweep).relieve),
		phase("expire", rules, (*sweep).expire),
		phase("receipts", rules, func(w *sweep) { w.keep(Tally{}) }),
	}
}

// AfterAcks returns the work that falls to a consumer which has added so much.
func AfterAcks(rules *rule.Set, added Tally) []recovery.Phase {
	return []recovery.Phase{phase("receipts", rules, func(w *sweep) {
		w.relieve()
		w.expire()
		w.keep(added)
	})}
}

// CompactAll deletes the receipts that are past their retention, and compacts all others.
func CompactAll(ctx context.Context, d *queuedir.Dir, rules *rule.Set) (recovery.Report, error) {
	all := phase("compact", rules, func(w *sweep) {
		w.expire()
		w.walk("", everyBucket, func(_ string, found []receipt) error {
			return w.compactIf(found, func(r receipt) bool { return r.size != compactSize })
		})
	})
	return recovery.RunAside(ctx, d, []recovery.Phase{all}, recovery.Budget{Ops: math.MaxInt, Time: math.MaxInt64})
}
