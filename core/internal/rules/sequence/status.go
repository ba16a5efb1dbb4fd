package sequence

import (
	"cmp"
	"context"
	"errors"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/names"
)

// Awaited returns the job at the head, unless that is itself about to be woken. It takes no lock.
func (r *Rule) Awaited(ctx context.Context, key rule.Subject) ([]catalog.Entry, error) {
	if key.Kind() != Kind {
		return nil, nil
	}
	id, err := r.headID(ctx, key)
	if errs.Absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	head, err := r.d.Catalog.Find(ctx, id)
	switch {
	case errors.Is(err, catalog.ErrMoving) || err == nil && head.Name.NotBefore == key.ParkTime():
		return nil, nil
	case errs.IsAny(err, errs.ErrNotFound, catalog.ErrUnproven):
		return []catalog.Entry{{}}, nil
	}
	return []catalog.Entry{head}, err
}

func (r *Rule) headID(ctx context.Context, key rule.Subject) (names.JobID, error) {
	place, _, err := r.head(ctx, key)
	if err != nil {
		return names.JobID{}, err
	}
	rec, err := records.Read[record](r.d.Records, place)
	return rec.ID, err
}

// Head returns the job whose turn it is, which may be missing from the queue, or the zero id if that is not known.
func Head(ctx context.Context, d *queuedir.Dir, key string) names.JobID {
	id, _ := New(rule.NewParking(d)).headID(ctx, Kind.Of(key))
	return id
}

// Held returns how many jobs wait behind one that is dead or missing. parked counts them by their times.
func Held(ctx context.Context, d *queuedir.Dir, parked map[uint64]int64) (held int64, err error) {
	r := New(rule.NewParking(d))
	subjects, err := rule.ListSubjects(d.Records, rule.WaitsDir, 0)
	for _, key := range subjects {
		if parked[key.ParkTime()] == 0 {
			continue
		}
		head, unread := r.Awaited(ctx, key)
		if unread == nil && len(head) > 0 && (head[0].Name.State == names.Dead || head[0].Name.State == 0) {
			held += parked[key.ParkTime()]
		}
	}
	return held, cmp.Or(err, ctx.Err())
}

// PlaceAt returns the place of the job at a path, or "" if it has none or cannot be read. Places with one
// key sort in the order of their turns.
func PlaceAt(d *queuedir.Dir, path string) string {
	entry, err := d.Catalog.Parse(names.SplitPath(path))
	if err != nil {
		return ""
	}
	job, err := d.Store.ReadHeader(entry)
	if err != nil {
		return ""
	}
	place, _ := placeOf(job)
	return place.File
}
