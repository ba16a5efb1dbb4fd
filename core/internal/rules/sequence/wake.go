package sequence

import (
	"cmp"
	"context"
	"io/fs"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Left gives up the places of acked jobs, and wakes the next.
func (r *Rule) Left(ctx context.Context, jobs []rule.Departure) {
	r.parking.AfterLeaving(jobs, placeOf, func(key rule.Subject) error {
		_, err := r.lockAndWake(ctx, key, nil)
		return err
	})
}

// Wake implements [rule.Rule].
func (r *Rule) Wake(ctx context.Context, subjects []rule.Subject, _ rule.Filter) (woken []names.Path, err error) {
	locator := r.d.Catalog.NewLocator()
	defer locator.Close()
	for _, key := range subjects {
		if key.Kind() == Kind && ctx.Err() == nil {
			paths, failure := r.lockAndWake(ctx, key, locator)
			woken, err = append(woken, paths...), cmp.Or(err, rule.IgnoreBusy(failure))
		}
	}
	return woken, cmp.Or(err, ctx.Err())
}

func (r *Rule) lockAndWake(ctx context.Context, key rule.Subject, locator *catalog.Locator) ([]names.Path, error) {
	lock, err := r.locker.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return r.wakeHead(ctx, key, locator)
}

// wakeHead makes the job at the head ready, if it is parked. Given a locator, it first looks for acks
// that nobody has told of. The caller holds the key's lock.
func (r *Rule) wakeHead(ctx context.Context, key rule.Subject, locator *catalog.Locator) ([]names.Path, error) {
	for {
		place, started, err := r.head(ctx, key)
		if errs.Absent(err) {
			return r.wakePlaceless(ctx, key)
		} else if err != nil || started && locator != nil && !r.pollDue(key) {
			return nil, err
		}
		rec, err := records.Read[record](r.d.Records, place)
		if errs.Absent(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if path, waiting, err := r.findWaiting(ctx, key, rec); err != nil {
			return nil, err
		} else if waiting {
			return r.wake(ctx, path)
		}
		if acked, err := r.dropIfAcked(ctx, locator, place, rec.ID); !acked {
			return nil, err
		}
	}
}

// pollDue spares a long line a search for its running job whenever a consumer has a slot to fill.
func (r *Rule) pollDue(key rule.Subject) bool {
	const every = 200 * time.Millisecond
	now := r.d.Sys.Boottime()
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, long := r.fronts[key]; !long {
		return true
	}
	last, polled := r.polled[key]
	if polled && now-last < every {
		return false
	}
	r.polled[key] = now
	return true
}

// wakePlaceless is for a line that is empty. A job that is still parked was moved in, or has lost its place.
func (r *Rule) wakePlaceless(ctx context.Context, key rule.Subject) (woken []names.Path, err error) {
	parked, err := r.parking.List(ctx, key)
	for i := 0; i < len(parked) && err == nil; i++ {
		var paths []names.Path
		paths, err = r.wake(ctx, parked[i])
		woken = append(woken, paths...)
	}
	if err != nil {
		return woken, err
	}
	return woken, r.parking.Unmark(ctx, key)
}

func (r *Rule) wake(ctx context.Context, path names.Path) ([]names.Path, error) {
	job, err := r.parking.Read(path)
	if err != nil || !IsWaiting(job) {
		return nil, errs.IgnoreAbsent(err)
	}
	to := ticket.Next(job.Name, names.Ready)
	err = r.d.Store.Apply(ctx, path, job.Transition(ticket.Promote, to))
	return []names.Path{r.d.Format.Path(to)}, errs.IgnoreAbsent(store.Incidental(err))
}

func (r *Rule) dropIfAcked(
	ctx context.Context, locator *catalog.Locator, place names.Path, id names.JobID,
) (bool, error) {
	if locator == nil {
		return false, nil
	}
	job, err := locator.Glance(ctx, id)
	if job.Name.State != names.Receipt {
		return false, err
	}
	if err = locator.SyncDirOf(job); err == nil {
		err = errs.IgnoreAbsent(r.d.Disk.Unlink(place))
	}
	return err == nil, err
}

// Phases implements [rule.Rule].
func (r *Rule) Phases() []recovery.Phase {
	return []recovery.Phase{rule.GuardedPhase("order", r.sweep)}
}

// sweep removes the directories of keys whose lines are empty.
func (r *Rule) sweep(p *recovery.Pass) error {
	return rule.SweepSubjects(p, dir, fs.ModeDir, r.removeIfEmpty)
}

func (r *Rule) removeIfEmpty(ctx context.Context, key rule.Subject) error {
	lock, err := r.locker.Lock(ctx, key)
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, _, err := r.head(ctx, key); !errs.Absent(err) {
		return err
	}
	if err := errs.IgnoreAbsent(r.d.Disk.Unlink(turnOf(key))); err != nil {
		return err
	}
	_, err = r.d.Disk.RemoveDir(dirOf(key))
	return err
}
