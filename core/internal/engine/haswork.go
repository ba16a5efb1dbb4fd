package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// HasWork reports whether any job that this consumer would take is ready, or will be with no operator and
// no wait for a time that it was put with: it is leased, waits for a retry, or is parked behind such jobs.
func (c *Consumer) HasWork(ctx context.Context) (bool, error) {
	e := c.e
	if err := e.Enter(); err != nil {
		return false, err
	}
	defer e.Leave()
	look := &outlook{Consumer: c, ctx: ctx, wakes: map[uint64]bool{}}
	if found, err := e.Catalog.AnyActive(ctx, look.expects); found || err != nil {
		return found, err
	}
	if current, err := e.Settings.Get(); err != nil || !current.Coordinated {
		return false, err
	}
	// What parked jobs were waiting for may have left with nobody told.
	if _, err := e.wake(ctx, e.Rules.PollAll, c.ownFilter()); err != nil {
		return false, err
	}
	return e.Catalog.AnyActive(ctx, look.expects)
}

// outlook is one call of HasWork.
type outlook struct {
	*Consumer
	ctx   context.Context
	wakes map[uint64]bool // by the time that jobs are parked at, which stands for their subject
	// busy says that somebody may be running jobs that this consumer would not. A walk meets leases first.
	busy, askedWorkers bool
}

func (o *outlook) expects(job catalog.Entry) (bool, error) {
	parked := catalog.Parked(job.Name)
	o.busy = o.busy || job.Name.State == names.Leased
	if catalog.PutOff(job.Name) {
		return false, nil
	}
	entry, err := o.e.Catalog.Parse(job.Path)
	if err != nil {
		return false, nil // not a job of this queue
	}
	expected := true
	if o.filter.ReadsJobs() {
		expected, err = o.wants(entry)
	}
	if expected && parked && o.filter.ReadsJobs() {
		expected, err = o.othersAtWork()
	}
	if expected && parked {
		expected, err = o.willWake(entry)
	}
	if errs.Absent(err) {
		return true, nil // it is on the move, so look again later
	}
	return expected, err
}

// othersAtWork keeps a consumer with a filter from waiting behind jobs that nobody is going to take.
func (o *outlook) othersAtWork() (bool, error) {
	if o.busy || o.askedWorkers {
		return o.busy, nil
	}
	workers, err := registry.List(o.e.Disk)
	o.askedWorkers = true
	o.busy = slices.ContainsFunc(workers, func(w registry.Listed) bool {
		sameValue := func(a, b format.Value) bool { return a.String() == b.String() }
		return w.Filter != o.filter.Contains || !maps.EqualFunc(w.Metadata, o.filter.Metadata, sameValue)
	})
	return o.busy, err
}

// willWake follows what a parked job waits for, from rule to rule, down to jobs that are not parked.
func (o *outlook) willWake(parked catalog.Entry) (bool, error) {
	if will, known := o.wakes[parked.Name.NotBefore]; known {
		return will, nil
	}
	job, err := o.e.Store.ReadHeader(parked)
	if errors.Is(err, errs.ErrCorrupt) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	subject, known := o.e.Rules.ParkedFor(job)
	if !known {
		return false, nil
	}
	o.wakes[parked.Name.NotBefore] = false // which is the answer if the way leads back here
	awaited, err := o.e.Rules.Awaited(o.ctx, subject)
	will := err == nil
	for i := 0; i < len(awaited) && will; i++ {
		will, err = o.willFinish(awaited[i])
	}
	o.wakes[parked.Name.NotBefore] = will
	return will, err
}

func (o *outlook) willFinish(job catalog.Entry) (bool, error) {
	if catalog.Parked(job.Name) {
		return o.willWake(job)
	}
	return job.Name.State != 0 && job.Name.State != names.Dead && !catalog.PutOff(job.Name), nil
}
