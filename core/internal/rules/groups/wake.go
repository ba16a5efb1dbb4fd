package groups

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

const (
	// unseenRecheck is how soon a member whose job was not seen is looked for again.
	unseenRecheck = time.Second
	// maxWitnesses bounds their memory, at some 80 MiB.
	maxWitnesses = 1 << 18
)

// witness shows that a group is not complete, at the price of one stat.
type witness struct {
	member names.Path    // for as long as this file is there, some member has not been dropped
	job    names.Path    // for as long as this name is there, that member has not been acked either
	until  time.Duration // on the boot clock: until when to assume so, if its job was not seen
}

func (r *Rule) witnessOf(group rule.Subject) witness {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.witnesses[group]
}

func (r *Rule) remember(group rule.Subject, w witness) {
	w.member.File, w.job.File = strings.Clone(w.member.File), strings.Clone(w.job.File)
	r.mu.Lock()
	defer r.mu.Unlock()
	if w == (witness{}) {
		delete(r.witnesses, group)
	} else if _, known := r.witnesses[group]; known || len(r.witnesses) < maxWitnesses {
		r.witnesses[group] = w
	}
}

func (r *Rule) exists(path names.Path) bool {
	if path == (names.Path{}) {
		return false
	}
	exists, _ := r.d.Disk.Exists(path) // a failure only costs the longer look
	return exists
}

// Left drops the members that are acked, and frees the followers of the groups that this completes.
func (r *Rule) Left(ctx context.Context, jobs []rule.Departure) {
	r.parking.AfterLeaving(jobs, memberFile, func(group rule.Subject) (err error) {
		if !r.exists(r.witnessOf(group).member) {
			_, err = r.freeIfComplete(ctx, group)
		}
		return err
	})
}

// Wake looks for acks that nobody has told of.
func (r *Rule) Wake(ctx context.Context, subjects []rule.Subject, _ rule.Filter) (woken []names.Path, failure error) {
	locator := r.d.Catalog.NewLocator()
	defer locator.Close()
	for _, group := range subjects {
		if group.Kind() != Kind || r.stillBlocked(group) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return woken, err
		}
		complete, err := r.dropAcked(ctx, locator, group)
		if complete {
			var freed []names.Path
			freed, err = r.freeIfComplete(ctx, group)
			woken = append(woken, freed...)
		}
		failure = cmp.Or(failure, err)
	}
	return woken, failure
}

func (r *Rule) stillBlocked(group rule.Subject) bool {
	w := r.witnessOf(group)
	return r.exists(w.job) || r.d.Sys.Boottime() < w.until && r.exists(w.member)
}

// dropAcked drops the members that are acked, newest first, up to the first that is not. That one is the
// likeliest to finish last, so it makes the best witness.
func (r *Rule) dropAcked(ctx context.Context, locator *catalog.Locator, group rule.Subject) (all bool, err error) {
	members, err := r.members(group)
	if err != nil {
		return false, err
	}
	for _, m := range slices.Backward(members) {
		job, err := r.glance(ctx, locator, m)
		if err != nil {
			return false, err
		}
		if job.Name.State != names.Receipt {
			w := witness{member: m.path, job: job.Path}
			if job.Path == (names.Path{}) {
				w.until = r.d.Sys.Boottime() + unseenRecheck
			}
			r.remember(group, w)
			return false, nil
		}
		if err := r.dropMember(locator, m, job); err != nil {
			return false, err
		}
	}
	return true, nil
}

// glance looks for a member's job only where that is cheap, which includes the receipts. It returns the
// zero entry if it has not seen it.
func (r *Rule) glance(ctx context.Context, locator *catalog.Locator, m member) (catalog.Entry, error) {
	if m.after != "" {
		if path, parked, err := r.parking.Find(ctx, m.after, m.id); err != nil {
			return catalog.Entry{}, err
		} else if entry, err := r.d.Catalog.Parse(path); parked && err == nil {
			return entry, nil
		}
	}
	return locator.Glance(ctx, m.id)
}

func (r *Rule) dropMember(locator *catalog.Locator, m member, receipt catalog.Entry) error {
	if err := locator.SyncDirOf(receipt); err != nil {
		return err
	}
	return errs.IgnoreAbsent(r.d.Disk.Unlink(m.path))
}

// freeIfComplete frees the followers of a group that has no member file, and returns their names.
//
// It needs no lock. A listing that finds no member saw the group complete at one moment, and that frees
// every follower which was listed before.
func (r *Rule) freeIfComplete(ctx context.Context, group rule.Subject) ([]names.Path, error) {
	if complete, err := r.complete(group); !complete {
		return nil, err
	}
	followers, err := r.parking.List(ctx, group)
	if err != nil {
		return nil, err
	}
	if complete, err := r.complete(group); !complete {
		return nil, err
	}
	freed, err := r.free(ctx, group, followers)
	if err != nil {
		return freed, err
	}
	held, err := rule.TryLocks(r.d, group)
	if err != nil {
		return freed, rule.IgnoreBusy(err) // a follower is on its way in, and needs the marker
	}
	defer held.Close()
	return freed, r.parking.Unmark(ctx, group)
}

func (r *Rule) complete(group rule.Subject) (bool, error) {
	for entry, err := range r.d.Disk.List(dirOf(group)) {
		if err != nil {
			return false, err
		}
		if m, ok := parseMember(group, entry.Name); ok && entry.Type == 0 {
			r.remember(group, witness{member: m.path})
			return false, nil
		}
	}
	r.remember(group, witness{})
	return true, nil
}

func (r *Rule) free(ctx context.Context, group rule.Subject, followers []names.Path) ([]names.Path, error) {
	floor, err := r.d.Wall.Floor(ctx)
	bulk := r.d.Store.NewBulk()
	for i := 0; i < len(followers) && err == nil; i++ {
		var job rule.Job
		if job, err = r.parking.Read(followers[i]); err == nil && slices.Contains(r.Conditions(job), group) {
			op, to := ticket.Promote, ticket.Next(job.Name, names.Ready)
			if job.Extension.NotBefore > floor { // it has a delay of its own too
				op, to.State, to.NotBefore = ticket.Defer, names.Delayed, job.Extension.NotBefore
			}
			err = bulk.Begin(ctx, job.Path, job.Transition(op, to))
		}
		err = errs.IgnoreAbsent(err)
	}
	freed, barrierErr := bulk.Commit()
	return store.Paths(freed), cmp.Or(err, barrierErr)
}

// Phases implements [rule.Rule].
func (r *Rule) Phases() []recovery.Phase { return []recovery.Phase{rule.Phase("groups", r.sweep)} }

// sweep drops the acked members of groups that nobody waits for too, and removes empty directories.
func (r *Rule) sweep(p *recovery.Pass) error {
	groups, err := rule.ListSubjects(r.d.Records, dir, fs.ModeDir)
	dirs := make([]string, len(groups))
	for i, group := range groups {
		dirs[i] = dirOf(group)
	}
	locator := r.d.Catalog.NewLocator()
	defer locator.Close()
	p.Each(dirs, func(dir string) error { return r.sweepGroup(p, locator, rule.Subject(names.SplitPath(dir).File)) })
	return err
}

func (r *Rule) sweepGroup(p *recovery.Pass, locator *catalog.Locator, group rule.Subject) error {
	members, err := r.members(group)
	if err != nil {
		return err
	}
	left := len(members)
	for _, m := range members {
		if place := m.path.String(); place < p.From {
			continue
		} else if p.Stop(place) {
			break
		}
		job, err := r.glance(p.Ctx, locator, m)
		if job.Name.State == names.Receipt {
			p.Ops, left = p.Ops+1, left-1
			err = r.dropMember(locator, m, job)
		}
		p.Fail(err)
	}
	if left == 0 {
		_, err = r.d.Disk.RemoveDir(dirOf(group))
	}
	return err
}
