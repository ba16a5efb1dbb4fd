package query

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/names"
)

// Wait blocks until each job is finished, and returns the states that it last saw, in order.
func Wait(ctx context.Context, d *queuedir.Dir, ids ...names.JobID) ([]names.State, error) {
	seen := make(map[names.JobID]names.State, len(ids))
	pending := make([][]names.JobID, d.Format.Shards)
	for _, id := range ids {
		shard := d.Format.Shard(id)
		pending[shard] = append(pending[shard], id)
	}
	err := pollUntil(ctx, d, func(ctx context.Context) (done bool, err error) {
		done = true
		for shard, ids := range pending {
			if err := lookUp(ctx, d, names.Shard(shard), ids, seen); err != nil {
				return false, err
			}
			pending[shard] = slices.DeleteFunc(ids, func(id names.JobID) bool {
				return seen[id] == names.Receipt || seen[id] == names.Dead || seen[id] == names.Quarantine
			})
			done = done && len(pending[shard]) == 0
		}
		return done, nil
	})
	states := make([]names.State, len(ids))
	for i, id := range ids {
		states[i] = seen[id]
	}
	return states, err
}

// lookUp notes the states of jobs of one shard, with one listing for all of them.
func lookUp(
	ctx context.Context, d *queuedir.Dir, shard names.Shard, ids []names.JobID, seen map[names.JobID]names.State,
) error {
	if len(ids) == 0 {
		return nil
	}
	missing := make(map[names.JobID]bool, len(ids))
	for _, id := range ids {
		missing[id] = true
	}
	for job, err := range d.Catalog.WalkShard(ctx, shard) {
		if err != nil {
			return err
		}
		if id := job.Name.ID; missing[id] {
			if _, err := d.Catalog.Parse(job.Path); err != nil {
				continue // a name of some other queue proves nothing
			}
			seen[id] = job.Name.State
			delete(missing, id)
			if len(missing) == 0 {
				return nil
			}
		}
	}
	for _, id := range ids {
		if missing[id] {
			state, err := stateOf(ctx, d, id)
			if err == nil || errors.Is(err, errs.ErrNotFound) {
				seen[id] = state
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func stateOf(ctx context.Context, d *queuedir.Dir, id names.JobID) (state names.State, err error) {
	err = d.Catalog.WithJob(ctx, id, func(job catalog.Entry) error {
		state = job.Name.State
		return nil
	})
	if !errors.Is(err, errs.ErrNotFound) {
		return state, err
	}
	if _, found, err := d.Catalog.FindQuarantined(id); found || err != nil {
		return names.Quarantine, err
	}
	if moved, err := history.DeadLetters(ctx, d, id); len(moved) > 0 || err != nil {
		return names.Dead, err
	}
	const unknown = "job %s is not in %s: it never was, or was removed, or its receipt has expired"
	return 0, errs.New(errs.ErrNotFound, unknown, id, d.Root)
}

// WaitEmpty blocks until no job is ready, leased or delayed.
func WaitEmpty(ctx context.Context, d *queuedir.Dir) error {
	return pollUntil(ctx, d, func(ctx context.Context) (bool, error) {
		found, err := d.Catalog.AnyActive(ctx, func(job catalog.Entry) (bool, error) {
			_, err := d.Catalog.Parse(job.Path)
			return err == nil, nil
		})
		return !found, err
	})
}

// pollUntil looks often at first, and spends at most a twentieth of its time looking. The first look
// is always finished, so that a context which has ended still gets an answer.
func pollUntil(ctx context.Context, d *queuedir.Dir, look func(context.Context) (done bool, err error)) error {
	const first, slowest, share = 2 * time.Millisecond, 200 * time.Millisecond, 20
	looking := context.WithoutCancel(ctx)
	for pause := first; ; pause, looking = min(2*pause, slowest), ctx {
		begun := d.Sys.Boottime()
		if done, err := look(looking); done || err != nil {
			return err
		}
		if err := gate.Sleep(ctx, max(pause, share*(d.Sys.Boottime()-begun))); err != nil {
			return err
		}
	}
}
