package core

import (
	"cmp"
	"context"
	"iter"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/query"
)

// Filter selects jobs. The zero value, or nil, selects all.
type Filter struct {
	// States to list, in this order. Default: leased, ready, delayed, dead, quarantine, receipt.
	States []State
	// Contains is text that the first 4 KiB of the payload must hold.
	Contains string
	// Metadata that the job must have. Values are compared as text, so Text("5") selects Int(5).
	Metadata Metadata
	// Preview is how many bytes of each payload to return in [Job.Preview], up to 4 KiB.
	Preview int
	// Reverse lists each state from its end. Quarantined files have no order.
	Reverse bool
}

// Jobs lists jobs in bounded memory, state by state: ready ones in the order of delivery, and delayed
// ones by their time. It is no snapshot, so a job that moves meanwhile may be missed or come twice. A
// job with a damaged header comes with only what its name says. An error ends the list, and so does
// [Queue.Close], with [ErrClosed].
func (q *Queue) Jobs(ctx context.Context, filter *Filter) iter.Seq2[Job, error] {
	f := orZero(filter)
	if len(f.States) == 0 {
		f.States = []State{Leased, Ready, Delayed, Dead, Quarantine, Receipt}
	}
	listing := query.Listing{
		Filter: engine.Filter{Contains: f.Contains, Metadata: f.Metadata}, Preview: f.Preview, Reverse: f.Reverse,
	}
	return func(yield func(Job, error) bool) {
		err := q.run(func() error {
			for _, state := range f.States {
				for job, err := range listing.List(ctx, q.dir, state) {
					if err = cmp.Or(err, ctx.Err()); err != nil {
						return err
					}
					more := false
					closed := q.engine.Callback(func() { more = yield(q.jobOf(job), nil) })
					if !more {
						return nil
					}
					if closed != nil {
						return closed
					}
				}
			}
			return nil
		})
		if err != nil {
			yield(Job{}, err)
		}
	}
}
