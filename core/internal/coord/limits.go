package coord

import (
	"context"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// ErrBlocked says that a job's limit is reached, or that others are ahead of it.
var ErrBlocked = errs.New(errs.ErrEmpty, "the job is waiting for a free slot under its concurrency limit")

// Claim runs rename, which gives a ready job the leased name to, if its limit allows.
func (c *Coordinator) Claim(ctx context.Context, ties Ties, to names.Name, rename func() error) error {
	return c.withSlots(ctx, hashOf(limitKind, ties.LimitKey), func(t *slots) error {
		state, holds := t.holders[to.ID]
		switch {
		case state == names.Leased:
			return rename() // another has just claimed it, as the rename will find
		case t.leased >= ties.Limit || !holds && len(t.holders) >= ties.Limit:
			return ErrBlocked
		case !holds:
			waiting, err := t.line()
			if err != nil {
				return err
			} else if len(waiting.front) > 0 && idOf(waiting.front[0]) < to.ID.String() {
				return ErrBlocked
			}
		}
		if err := t.take(to); err != nil {
			return err
		}
		return rename()
	})
}

// Renew runs rename, which gives a lease the name to, and keeps its slot.
func (c *Coordinator) Renew(ctx context.Context, ties Ties, to names.Name, rename func() error) error {
	return c.withSlots(ctx, hashOf(limitKind, ties.LimitKey), func(t *slots) error {
		if err := t.take(to); err != nil {
			return err
		}
		return rename()
	})
}

// Park moves blocked jobs of one limit key out of every consumer's way, at no cost in attempts. It
// returns the names of any jobs that are free by now.
func (c *Coordinator) Park(ctx context.Context, limitKey string, jobs []catalog.Entry) (freed []names.Path, err error) {
	limit := hashOf(limitKind, limitKey)
	slices.SortFunc(jobs, func(a, b catalog.Entry) int { return strings.Compare(a.Path.File, b.Path.File) })
	err = c.withSlots(ctx, limit, func(t *slots) error {
		if err := t.mark(); err != nil {
			return err
		}
		if err := t.extend(idOf(jobs[0].Path), idOf(jobs[len(jobs)-1].Path)); err != nil {
			return err
		}
		err := c.inBulk(len(jobs), func(i int) (*store.Change, error) {
			to := ticket.Next(jobs[i].Name, names.Delayed)
			to.NotBefore = limit.parkTime()
			change, err := c.Store.Begin(ctx, jobs[i].Path, ticket.Transition{Operation: ticket.Defer, From: jobs[i].Name, To: to})
			return change, errs.IgnoreAbsent(err)
		}, func(change *store.Change) { delete(t.holders, change.To.ID) })
		if err == nil {
			freed, err = t.unpark()
		}
		return err
	})
	return freed, err
}

// mark makes sure, durably, that consumers will poll for the limit. The marker comes first, because
// the sweep withdraws the announcement only while there is none.
func (t *slots) mark() error {
	marked, err := t.Disk.Exists(markerPath(t.limit))
	if err == nil && !marked {
		err = t.write([]record{{path: markerPath(t.limit)}})
	}
	if err == nil {
		err = t.announce(t.ctx)
	}
	if err != nil {
		return err
	}
	return t.syncDirs([]string{records.Dir, waitsDir})
}

// Fill frees parked jobs for the slots that a limit has free, and returns their names.
func (c *Coordinator) Fill(ctx context.Context, limitKey string) ([]names.Path, error) {
	limit := hashOf(limitKind, limitKey)
	if marked, err := c.Disk.Exists(markerPath(limit)); !marked {
		return nil, err
	}
	return c.fill(ctx, limit, false)
}

// fill with tidy also ends the polling for an idle limit. A busy one keeps its marker and directories.
func (c *Coordinator) fill(ctx context.Context, limit hash, tidy bool) (freed []names.Path, err error) {
	err = c.withSlots(ctx, limit, func(t *slots) (err error) {
		if freed, err = t.unpark(); err == nil && tidy && len(t.holders) == 0 {
			err = c.dropMarker(ctx, limit)
		}
		return err
	})
	return freed, err
}

// unpark keeps a slot for each job that it frees, so that no newcomer overtakes it.
func (t *slots) unpark() (freed []names.Path, err error) {
	for {
		waiting, err := t.line()
		if err != nil {
			return freed, err
		}
		full, before := false, len(freed)
		err = t.inBulk(len(waiting.front), func(i int) (*store.Change, error) {
			if full {
				return nil, nil
			}
			o, err := t.openParked(waiting.front[i], t.limit)
			if o == nil {
				return nil, err
			}
			if full = len(t.holders) >= TiesOf(o.Extension.Metadata).Limit; full {
				return nil, nil
			}
			to := ticket.Next(o.Name, names.Ready)
			if err := t.take(to); err != nil {
				return nil, err
			}
			change, err := t.Store.Begin(t.ctx, o.Path, o.Transition(ticket.Promote, to))
			if err == nil {
				t.holders[to.ID] = names.Ready
			}
			return change, errs.IgnoreAbsent(err)
		}, func(change *store.Change) { freed = append(freed, change.Path) })
		if err != nil || full || len(freed) == before {
			return freed, err
		}
	}
}
