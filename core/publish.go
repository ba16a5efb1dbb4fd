package core

import (
	"cmp"
	"context"

	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/counters"
	"github.com/steadq-go/steadq/core/internal/store"
)

// syncStaged makes the contents of staged jobs durable, side by side, and closes them.
func syncStaged(s *store.Store, ops []operation) {
	var unsynced []*operation
	for i := range ops {
		if ops[i].staged != nil && !ops[i].synced {
			unsynced = append(unsynced, &ops[i])
		}
	}
	s.Sys.Parallel(len(unsynced), func(i int) {
		op := unsynced[i]
		op.result.Err, op.synced = op.staged.File.Sync(), true
		op.staged.File.Close()
	})
}

// publish makes staged jobs appear. A plain one is renamed, and its barriers are left to the caller.
// The others go through one intent, and have their outcome at once.
func (b *Batch) publish(ops []operation) {
	s := b.q.store
	syncStaged(s, ops)
	var tied []*operation
	for i := range ops {
		op := &ops[i]
		if op.staged == nil {
			continue
		}
		switch err := cmp.Or(op.result.Err, op.ctx.Err()); {
		case err != nil:
			if op.fail(err); b.atomic {
				b.failed = cmp.Or(b.failed, err)
			}
		case b.atomic || op.ties.NeedsIntent():
			tied = append(tied, op)
		default:
			if op.change, err = s.Begin(op.ctx, op.staged.File.Path, op.staged.Transition); err != nil {
				op.fail(err)
			}
			op.staged = nil
		}
	}
	if b.failed == nil {
		b.publishTied(tied)
		return
	}
	for _, op := range tied {
		op.fail(b.failed)
	}
}

func (b *Batch) publishTied(ops []*operation) {
	if len(ops) == 0 {
		return
	}
	puts := make([]*coord.Put, len(ops))
	for i, op := range ops {
		puts[i] = &coord.Put{Staged: op.staged, Ties: op.ties}
	}
	ctx := ops[0].ctx
	if len(ops) > 1 {
		ctx = context.WithoutCancel(ctx) // it is not the others' to cancel
	}
	b.q.coord.Publish(ctx, puts, b.atomic)
	for i, op := range ops {
		put := puts[i]
		op.staged, op.result.Err = nil, publicError(put.Err)
		if Code(op.result.Err) == CodeOK || Code(op.result.Err) == CodeUnknownOutcome {
			op.result.ID, op.result.State, op.result.Path = put.Entry.Name.ID, put.Entry.Name.State, put.Entry.Path.String()
			if op.result.Duplicate = put.Duplicate; put.Duplicate {
				b.q.counters.Count(counters.Duplicates)
			}
		}
	}
}

// fail ends an enqueue whose job has not appeared.
func (op *operation) fail(err error) {
	op.staged.File.Discard()
	op.staged, op.result.Err = nil, err
}
