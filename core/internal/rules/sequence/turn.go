package sequence

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

const (
	// turnFile holds the place of the job that has been started. Of two puts that overlap, the one with the
	// earlier place may come second, and must not start beside that job or between its attempts.
	turnFile = "turn"
	// A handle remembers the first maxFront places of up to maxFronts lines, in some 10 MiB.
	maxFront, maxFronts = 4096, 32
	// shortLine is cheap enough to list each time.
	shortLine = 64
)

func (r *Rule) places(key rule.Subject) ([]string, error) {
	files, err := r.d.Records.Names(dirOf(key), 0)
	return slices.DeleteFunc(files, func(file string) bool { return !isPlace(file) }), err
}

// head returns the place whose turn it is, or ENOENT for an empty line. The caller holds the key's lock.
func (r *Rule) head(ctx context.Context, key rule.Subject) (place names.Path, started bool, err error) {
	place.Dir = dirOf(key)
	place.File, err = r.d.Records.ReadLine(names.Path{Dir: place.Dir, File: turnFile})
	if err != nil && !records.Unusable(err) {
		return place, false, err
	}
	if isPlace(place.File) {
		if started, err = r.d.Disk.Exists(place); started || err != nil {
			return place, started, err
		}
	}
	place.File, err = r.first(ctx, key)
	return place, false, err
}

func (r *Rule) first(ctx context.Context, key rule.Subject) (string, error) {
	r.mu.Lock()
	front := r.fronts[key]
	r.mu.Unlock()
	for ; len(front) > 0; front = front[1:] {
		if exists, err := r.d.Disk.Exists(names.Path{Dir: dirOf(key), File: front[0]}); exists || err != nil {
			r.remember(key, front)
			return front[0], err
		}
	}
	r.remember(key, nil)
	places, err := r.places(key)
	if len(places) > shortLine && err == nil {
		places, err = r.rememberFront(ctx, key, places)
	}
	if len(places) == 0 {
		return "", cmp.Or(err, error(syscall.ENOENT))
	}
	return places[0], err
}

// rememberFront spares a long line a listing for each job. The places of a batch are written in any order,
// but all before its first job appears. So a listing has no gap up to a job that had appeared before it.
func (r *Rule) rememberFront(ctx context.Context, key rule.Subject, places []string) ([]string, error) {
	last := places[min(len(places), maxFront)-1]
	rec, err := records.Read[record](r.d.Records, names.Path{Dir: dirOf(key), File: last})
	if err != nil {
		return places, nil
	}
	if _, appeared, err := r.findWaiting(ctx, key, rec); !appeared {
		return places, err
	}
	places, err = r.places(key)
	end, _ := slices.BinarySearch(places, last)
	front := make([]string, end)
	for i := range front {
		front[i] = strings.Clone(places[i])
	}
	r.remember(key, front)
	return places, err
}

func (r *Rule) remember(key rule.Subject, front []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.fronts[key]; len(front) == 0 {
		delete(r.fronts, key)
	} else if known || len(r.fronts) < maxFronts {
		r.fronts[key] = front
	}
}

// findWaiting returns the name of a job that is parked for its turn, or has not moved since its put.
func (r *Rule) findWaiting(ctx context.Context, key rule.Subject, rec record) (names.Path, bool, error) {
	if first, err := r.d.Catalog.Parse(names.SplitPath(rec.Path)); err == nil {
		parked := ticket.Next(first.Name, names.Delayed)
		parked.NotBefore = key.ParkTime()
		for _, path := range []names.Path{first.Path, r.d.Format.Path(parked)} {
			if exists, err := r.d.Disk.Exists(path); exists || err != nil {
				return path, exists, err
			}
		}
	}
	return r.parking.Find(ctx, key, rec.ID)
}

// Claim lets the job at the head go, and a job that has no place here.
func (r *Rule) Claim(ctx context.Context, c rule.Claim) (rule.Permit, error) {
	place, ordered := placeOf(c.Job)
	if !ordered || c.Renews() {
		return rule.NoPermit, nil
	}
	if placed, err := r.d.Disk.Exists(place); !placed {
		return rule.NoPermit, err
	}
	key := keyOf(place)
	lock, err := r.locker.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	head, started, err := r.head(ctx, key)
	switch {
	case err != nil:
	case head != place:
		err = &rule.Blocked{Subject: key, Why: "the job is waiting for an earlier one with its order key"}
	case !started:
		err = r.d.Records.WriteLine(names.Path{Dir: place.Dir, File: turnFile}, place.File, 0)
	}
	return rule.NoPermit, err
}

// Park implements [rule.Rule].
func (r *Rule) Park(ctx context.Context, key rule.Subject, jobs []catalog.Entry) ([]names.Path, error) {
	if key.Kind() != Kind {
		return nil, nil
	}
	lock, err := r.locker.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := r.parking.Mark(ctx, key); err != nil {
		return nil, err
	}
	if _, err := r.parking.Park(ctx, key, jobs); err != nil {
		return nil, err
	}
	return r.wakeHead(ctx, key, nil)
}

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
		place, _, err := r.head(ctx, key)
		if errs.Absent(err) {
			return nil, r.parking.Unmark(ctx, key)
		} else if err != nil {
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
	keys, err := rule.ListSubjects(r.d.Records, dir, fs.ModeDir)
	for _, key := range keys {
		if string(key) < p.From {
			continue
		}
		if p.Stop(string(key)) {
			break
		}
		p.Fail(rule.IgnoreBusy(r.removeIfEmpty(p.Ctx, key)))
	}
	return err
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
	if err := errs.IgnoreAbsent(r.d.Disk.Unlink(names.Path{Dir: dirOf(key), File: turnFile})); err != nil {
		return err
	}
	_, err = r.d.Disk.RemoveDir(dirOf(key))
	return err
}
