package engine

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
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
	synced bool       // whether the contents of staged are fit to appear, unless Err is set
	block  bool       // it waits for room under the cap
	source names.Path // of an adopted job: the file that staged is a copy of

	// A rename that waits for its barriers.
	change *store.Change
	left   *store.Object // the job, if the change ends its lease and a rule may care
}

// commit publishes the puts among ops, and finishes them all.
func (e *Engine) commit(ops ...*operation) {
	e.publish(ops, false)
	e.finish(ops...)
}

// finish runs the barriers that the changes among ops need, and gives each its result.
func (e *Engine) finish(ops ...*operation) {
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

// tellRules lets the rules wake the jobs that were waiting for those that have been settled.
func (e *Engine) tellRules(ops []*operation) {
	var left []rule.Departure
	for _, op := range ops {
		if op.left != nil && op.Err == nil {
			left = append(left, rule.Departure{Job: op.left, To: op.Job.Name})
		}
		op.left = nil
	}
	e.Rules.Left(context.Background(), left)
}

// tellRulesOf is tellRules for jobs whose holders did not get to it.
func (e *Engine) tellRulesOf(ctx context.Context, ids []names.JobID) {
	if len(ids) == 0 {
		return
	}
	if current, _ := e.Settings.Get(); !current.Coordinated {
		return
	}
	locator := e.Catalog.NewLocator()
	defer locator.Close()
	var left []rule.Departure
	for _, id := range ids {
		entry, _ := locator.Glance(ctx, id) // what is missed here, polling finds
		if entry.Name.State == 0 || entry.Name.State == names.Leased || locator.SyncDirOf(entry) != nil {
			continue
		}
		if job, err := e.Store.ReadHeader(entry); err == nil {
			left = append(left, rule.Departure{Job: job, To: entry.Name})
		}
	}
	e.Rules.Left(ctx, left)
}
