package engine

import (
	"context"
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/store"
)

// Result is the outcome of one operation. Package core documents the fields.
type Result struct {
	Err       error
	Job       catalog.Entry // the name that it leads to
	Lease     *Lease
	Duplicate bool
}

// operation is a put, a claim or a settlement on its way to a result, which is final once staged and
// change are both nil.
type operation struct {
	Result

	// A put that has not appeared.
	ctx    context.Context // it can be cancelled until then
	staged *store.Staged
	synced bool // whether the contents of staged are durable, unless Err is set

	// A rename that waits for its barriers.
	change *store.Change
	left   *store.Object // the job, if the change ends its lease
}

// commit publishes the puts among ops, runs the barriers that all of them need, and gives each its result.
func (e *Engine) commit(ops ...*operation) {
	e.publish(ops, false)
	changes := make([]*store.Change, 0, len(ops))
	for _, op := range ops {
		if op.change != nil {
			changes = append(changes, op.change)
		}
	}
	e.Store.Commit(changes...)
	for _, op := range ops {
		op.conclude()
	}
	e.tellRules(ops)
	e.keepHouseAfter(changes)
}

// conclude records the outcome of a change, as far as it has got.
func (op *operation) conclude() {
	if op.change == nil {
		return
	}
	op.Job, op.Err = op.change.Entry(), op.change.Outcome()
	op.change = nil
	if op.Err != nil && op.Lease != nil {
		op.Lease.drop()
		op.Lease = nil
	}
}

// tellRules lets the next job in after a limited one is settled. If that fails, polling does it.
func (e *Engine) tellRules(ops []*operation) {
	var filled []string
	for _, op := range ops {
		if op.left == nil || op.Err != nil {
			continue
		}
		if key := coord.TiesOf(op.left.Extension.Metadata).LimitKey; key != "" && !slices.Contains(filled, key) {
			_, _ = e.Rules.Fill(context.Background(), key)
			filled = append(filled, key)
		}
	}
}
