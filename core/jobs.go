package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/order"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// filterSpan is how much of a payload a filter searches.
const filterSpan = 4 << 10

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
}

func (f Filter) matches(o *store.Object) (bool, error) {
	for key, want := range f.Metadata {
		if have, ok := o.Extension.Metadata[key]; !ok || have.String() != want.String() {
			return false, nil
		}
	}
	if f.Contains == "" {
		return true, nil
	}
	head, err := payloadHead(o, filterSpan)
	return err == nil && bytes.Contains(head, []byte(f.Contains)), err
}

func payloadHead(o *store.Object, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(o.Payload(), int64(limit)))
}

func (f Filter) readsJobs() bool { return f.Contains != "" || len(f.Metadata) > 0 }

// Jobs lists jobs in bounded memory, state by state: ready ones in the order of delivery, and delayed
// ones by their time. It is no snapshot, so a job that moves meanwhile may be missed or come twice. A
// job with a damaged header comes with only what its name says. An error ends the list.
func (q *Queue) Jobs(ctx context.Context, filter *Filter) iter.Seq2[Job, error] {
	f := orZero(filter)
	if len(f.States) == 0 {
		f.States = []State{Leased, Ready, Delayed, Dead, Quarantine, Receipt}
	}
	return func(yield func(Job, error) bool) {
		err := q.run(func() error {
			for _, state := range f.States {
				for job, err := range q.jobsIn(ctx, state, f) {
					if err = cmp.Or(err, ctx.Err()); err != nil {
						return err
					}
					if !yield(job, nil) {
						return nil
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

func (q *Queue) jobsIn(ctx context.Context, state State, f Filter) iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		offer := func(job Job, selected bool, err error) bool {
			return errs.Absent(err) || !selected && err == nil || yield(job, err)
		}
		if state == Quarantine {
			for file, err := range q.store.WalkQuarantine() {
				if err != nil && !yield(Job{}, err) || err == nil && !offer(q.selectQuarantined(file, f)) {
					return
				}
			}
			return
		}
		for path, err := range order.Sorted(ctx, q.store, state) {
			if err != nil && !yield(Job{}, err) || err == nil && !offer(q.selectJob(path, f)) {
				return
			}
		}
	}
}

func (q *Queue) selectJob(path names.Path, f Filter) (job Job, selected bool, err error) {
	entry, err := q.store.Parse(path)
	if err != nil {
		return job, false, nil // not a job of this queue
	}
	o, err := q.store.Open(entry)
	if errors.Is(err, ErrCorrupt) {
		return q.withName(job, entry), !f.readsJobs(), nil
	} else if err != nil {
		return job, false, err
	}
	defer o.Close()
	if selected, err = f.matches(o); selected {
		if job = q.describe(o); f.Preview > 0 {
			job.Preview, err = payloadHead(o, min(f.Preview, filterSpan))
		}
	}
	return job, selected, err
}

func (q *Queue) selectQuarantined(file store.Quarantined, f Filter) (job Job, selected bool, err error) {
	if f.readsJobs() {
		o, err := q.store.Open(store.Entry{Path: file.Path})
		if errors.Is(err, ErrCorrupt) {
			return job, false, nil
		} else if err == nil {
			selected, err = f.matches(o)
			o.Close()
		}
		if !selected {
			return job, false, err
		}
	}
	job, err = q.describeQuarantined(file)
	return job, true, err
}
