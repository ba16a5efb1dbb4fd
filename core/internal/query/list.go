package query

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/order"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Listing says which jobs to list, and how many bytes of each payload to show.
type Listing struct {
	engine.Filter
	Preview int
	Reverse bool
}

var errNotSelected = errors.New("not selected")

// List yields one state's jobs in bounded memory: delayed ones by their time, and the others in the
// order of delivery. One that has moved on is left out.
func (l Listing) List(ctx context.Context, d *queuedir.Dir, state names.State) iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		if state == names.Quarantine {
			for file, err := range d.Catalog.WalkQuarantine() {
				var job Job
				if err == nil {
					job, err = l.readQuarantined(d, file)
				}
				if listed(err) && !yield(job, err) {
					return
				}
			}
			return
		}
		for path, err := range order.Sorted(ctx, d, state, l.Reverse) {
			var job Job
			if err == nil {
				job, err = l.read(d, path)
			}
			if listed(err) && !yield(job, err) {
				return
			}
		}
	}
}

func listed(err error) bool { return !errs.Absent(err) && !errors.Is(err, errNotSelected) }

func (l Listing) read(d *queuedir.Dir, path names.Path) (Job, error) {
	entry, err := d.Catalog.Parse(path)
	if err != nil {
		return Job{}, errNotSelected // not a job of this queue
	}
	o, err := l.open(d, entry)
	if errors.Is(err, errs.ErrCorrupt) {
		return Job{Entry: entry}, nil
	} else if err != nil {
		return Job{}, err
	}
	defer o.Close()
	job := Job{Entry: entry, File: o}
	if l.Preview > 0 {
		job.Preview, err = engine.PayloadHead(o, min(l.Preview, engine.FilterSpan))
	}
	return job, err
}

func (l Listing) readQuarantined(d *queuedir.Dir, file catalog.Quarantined) (Job, error) {
	if l.ReadsJobs() {
		o, err := l.open(d, catalog.Entry{Path: file.Path})
		if err != nil {
			return Job{}, err
		}
		o.Close()
	}
	return quarantined(d, file)
}

// open returns a job that the filter selects. One whose header is damaged matches only the empty filter.
func (l Listing) open(d *queuedir.Dir, entry catalog.Entry) (*store.Object, error) {
	o, err := d.Store.Open(entry)
	if errors.Is(err, errs.ErrCorrupt) && l.ReadsJobs() {
		return nil, errNotSelected
	} else if err != nil {
		return nil, err
	}
	if selected, err := l.Matches(o); !selected {
		o.Close()
		return nil, cmp.Or(err, errNotSelected)
	}
	return o, nil
}
