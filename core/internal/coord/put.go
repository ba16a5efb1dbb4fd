package coord

import (
	"context"
	"errors"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Put is one job for Publish, and its outcome.
type Put struct {
	Staged *store.Staged // synced and closed
	Ties   Ties

	Entry     catalog.Entry // the job, or the one that it duplicates
	Duplicate bool
	Err       error

	twin *Put // an earlier one of the same call with the same key
}

func (p *Put) arrival() arrival {
	job := arrival{p.Staged.Transition, p.Staged.File.Path, p.Ties, p.Ties.key(p.Staged.PayloadDigest)}
	if p.Ties.After != "" {
		job.To.State, job.To.NotBefore = names.Delayed, hashOf(groupKind, p.Ties.After).parkTime()
	}
	return job
}

// Publish adds jobs and their files in one intent. If atomic, one that is refused fails them all.
func (c *Coordinator) Publish(ctx context.Context, puts []*Put, atomic bool) {
	var in intent
	err := c.locked(ctx, func(x *session) error {
		if err := x.admit(&in, puts, atomic); err != nil || len(in.jobs) == 0 {
			return err
		}
		return x.carryOut(&in)
	})
	for _, p := range puts {
		switch {
		case p.twin != nil:
			p.Entry, p.Err = p.twin.Entry, p.twin.Err
		case p.Err == nil && err != nil && (!p.Duplicate || atomic):
			p.Err = c.outcome(err, p.arrival().Transition)
		}
		if p.Duplicate || p.Err != nil {
			p.Staged.File.Discard()
		}
	}
}

func (x *session) carryOut(in *intent) error {
	if err := x.commit(in); err != nil {
		return err
	}
	if err := x.finish(in); err != nil {
		return errCommitted{err}
	}
	var checked hash
	for _, job := range in.jobs {
		if group := hashOf(groupKind, job.ties.After); catalog.Parked(job.To) && group != checked {
			_, _ = x.freeFollowers(group) // it may be complete already; if this fails, consumers poll
			checked = group
		}
	}
	return nil
}

// outcome turns a failure after the commit into an unknown outcome. Resolving it finishes the intent.
func (c *Coordinator) outcome(err error, t ticket.Transition) error {
	committed, ok := errors.AsType[errCommitted](err)
	if !ok {
		return err
	}
	return c.Store.InDoubt(t, committed.error)
}

// admit fills the intent with the puts that are neither duplicates nor refused.
func (x *session) admit(in *intent, puts []*Put, atomic bool) error {
	first := map[hash]*Put{}
	waits := waitGraph{x, map[hash][]hash{}}
	for _, p := range puts {
		job := p.arrival()
		if p.twin = first[job.key]; p.twin != nil {
			p.Duplicate = true
			continue
		}
		p.Entry = x.Catalog.EntryOf(job.To)
		if job.key != "" {
			var holder catalog.Entry
			if holder, p.Duplicate, p.Err = x.keyHolder(job.key); p.Duplicate {
				p.Entry = holder
			}
		}
		if p.Err == nil && !p.Duplicate {
			p.Err = waits.add(job.ties)
		}
		if p.Err != nil && atomic {
			return p.Err
		} else if p.Err == nil && !p.Duplicate {
			if in.jobs = append(in.jobs, job); job.key != "" {
				first[job.key] = p
			}
		}
	}
	return nil
}

// Replace publishes a staged job in place of a dead or quarantined one, whose key and place in a group
// it takes over. It syncs and closes the staged file. ENOENT means that the old job has gone.
func (c *Coordinator) Replace(ctx context.Context, old *store.Object, staged *store.Staged) error {
	ties := TiesOf(old.Extension.Metadata)
	job := arrival{staged.Transition, staged.File.Path, ties, ties.key(staged.PayloadDigest)}
	err := staged.File.Sync()
	staged.File.Close()
	if err == nil {
		err = c.locked(ctx, func(x *session) error {
			if _, err := c.Disk.Stat(old.Path); err != nil {
				return err
			}
			if job.key != "" { // a quarantined job's key was free, and another may have taken it
				holder, held, err := x.keyHolder(job.key)
				if err != nil {
					return err
				} else if held && holder.Name.ID != old.Header.ID {
					job.key = ""
				}
			}
			gone := leavingOf(old)
			gone.Unlink = true
			return x.carryOut(&intent{jobs: []arrival{job}, Leaving: []leaving{gone}})
		})
	}
	if err != nil {
		staged.File.Discard()
	}
	return c.outcome(err, job.Transition)
}

func leavingOf(o *store.Object) leaving {
	ties := TiesOf(o.Extension.Metadata)
	gone := leaving{ID: o.Header.ID, Path: o.Path.String(), Key: ties.key(o.Header.PayloadDigest)}
	if ties.Group != "" {
		gone.Member = memberPath(o.Header.ID, ties).String()
	}
	return gone
}

// Removing runs remove, which takes some of the given jobs out of the queue, and frees the keys and
// groups of those that it took, even if it is killed. It returns what remove does, if that ran.
func (c *Coordinator) Removing(ctx context.Context, entries []catalog.Entry, remove func() error) error {
	return c.locked(ctx, func(x *session) error {
		settings, err := c.Settings.Get()
		if err != nil {
			return err
		} else if !settings.Coordinated {
			return remove()
		}
		var in intent
		if in.Leaving, err = x.tiedAmong(entries); err != nil {
			return err
		} else if len(in.Leaving) == 0 {
			return remove()
		}
		if err := once(func() error { return plain(x.commit(&in)) }); err != nil {
			return err
		}
		err = remove()
		_ = x.finish(&in) // or else the next holder of the lock does
		return err
	})
}

// plain is for an intent that does nothing by itself, so that being committed is no outcome.
func plain(err error) error {
	if committed, ok := errors.AsType[errCommitted](err); ok {
		return committed.error
	}
	return err
}

// tiedAmong passes over a job whose header is damaged. Its group then shows it as missing.
func (x *session) tiedAmong(entries []catalog.Entry) ([]leaving, error) {
	var tied []leaving
	for _, entry := range entries {
		o, err := x.Store.Open(entry)
		if errs.Absent(err) || errors.Is(err, errs.ErrCorrupt) {
			continue
		} else if err != nil {
			return nil, err
		}
		o.Close()
		if gone := leavingOf(o); gone.Key != "" || gone.Member != "" {
			tied = append(tied, gone)
		}
	}
	return tied, nil
}

// Exclusively runs do while no intent is under way, so that no dead job is being requeued.
func (c *Coordinator) Exclusively(ctx context.Context, do func() error) error {
	return c.locked(ctx, func(*session) error { return do() })
}
