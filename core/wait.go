package core

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Wait blocks until each job is finished, and returns their states in order: [Receipt], [Dead] or
// [Quarantine]. It fails with [ErrNotFound] as soon as one of them does not exist. With any error it
// returns the states that it last saw, and zero for a job that it did not find.
func (q *Queue) Wait(ctx context.Context, ids ...JobID) ([]State, error) {
	seen := make(map[JobID]State, len(ids))
	pending := make([][]JobID, q.store.Format.Shards)
	for _, id := range ids {
		shard := q.store.Format.Shard(id)
		pending[shard] = append(pending[shard], id)
	}
	err := q.pollUntil(ctx, func(ctx context.Context) (done bool, err error) {
		done = true
		for shard, ids := range pending {
			if err := q.lookUp(ctx, names.Shard(shard), ids, seen); err != nil {
				return false, err
			}
			pending[shard] = slices.DeleteFunc(ids, func(id JobID) bool {
				return seen[id] == Receipt || seen[id] == Dead || seen[id] == Quarantine
			})
			done = done && len(pending[shard]) == 0
		}
		return done, nil
	})
	states := make([]State, len(ids))
	for i, id := range ids {
		states[i] = seen[id]
	}
	return states, err
}

// lookUp notes the states of jobs of one shard, with one listing for all of them.
func (q *Queue) lookUp(ctx context.Context, shard names.Shard, ids []JobID, seen map[JobID]State) error {
	if len(ids) == 0 {
		return nil
	}
	missing := make(map[JobID]bool, len(ids))
	for _, id := range ids {
		missing[id] = true
	}
	for job, err := range q.store.WalkShard(ctx, shard) {
		if err != nil {
			return err
		}
		if id := job.Name.ID; missing[id] {
			if _, err := q.store.Parse(job.Path); err != nil {
				continue // a name of some other queue proves nothing
			}
			seen[id] = job.Name.State
			if delete(missing, id); len(missing) == 0 {
				return nil
			}
		}
	}
	for _, id := range ids {
		if missing[id] {
			state, err := q.stateOf(ctx, id)
			if err == nil || errors.Is(err, ErrNotFound) {
				seen[id] = state
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *Queue) stateOf(ctx context.Context, id JobID) (state State, err error) {
	err = q.store.WithJob(ctx, id, func(job store.Entry) error {
		state = job.Name.State
		return nil
	})
	if !errors.Is(err, ErrNotFound) {
		return state, err
	}
	if _, found, err := q.store.FindQuarantined(id); !found {
		return 0, cmp.Or(err, errs.New(ErrNotFound, "job %s is not in %s: it never was, or was removed, or its receipt has expired", id, q.Dir()))
	}
	return Quarantine, nil
}

// WaitEmpty blocks until no job is ready, leased or delayed.
func (q *Queue) WaitEmpty(ctx context.Context) error {
	return q.pollUntil(ctx, func(ctx context.Context) (bool, error) {
		found, err := q.store.AnyActive(ctx, func(job store.Entry) (bool, error) {
			_, err := q.store.Parse(job.Path)
			return err == nil, nil
		})
		return !found, err
	})
}

// pollUntil looks often at first, and spends at most a twentieth of its time looking. The first look
// is always finished, so that a context which has ended still gets an answer.
func (q *Queue) pollUntil(ctx context.Context, look func(context.Context) (done bool, err error)) error {
	const first, slowest, share = 2 * time.Millisecond, 200 * time.Millisecond, 20
	sys := q.store.Sys
	return q.runUntilClosed(ctx, func(ctx context.Context) error {
		looking := context.WithoutCancel(ctx)
		for pause := first; ; pause, looking = min(2*pause, slowest), ctx {
			begun := sys.Boottime()
			if done, err := look(looking); done || err != nil {
				return err
			}
			if err := gate.Sleep(ctx, max(pause, share*(sys.Boottime()-begun))); err != nil {
				return err
			}
		}
	})
}

// runUntilClosed is run for a long wait, which closing the queue ends.
func (q *Queue) runUntilClosed(ctx context.Context, wait func(context.Context) error) error {
	return q.run(func() error {
		waiting, cancel := q.untilClosed(ctx)
		defer cancel()
		err := wait(waiting)
		if err != nil && ctx.Err() == nil && waiting.Err() != nil {
			return q.errClosed()
		}
		return err
	})
}
