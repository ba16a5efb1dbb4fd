package sequence

import (
	"cmp"
	"context"
	"errors"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/names"
)

// WillWake reports whether the job at the head is under way: not dead, missing or delayed from its put.
func (r *Rule) WillWake(ctx context.Context, key rule.Subject, _ map[rule.Subject]bool) (bool, error) {
	if key.Kind() != Kind {
		return false, nil
	}
	head, err := r.headJob(ctx, key)
	switch {
	case errs.IsAny(err, syscall.ENOENT, errs.ErrNotFound, catalog.ErrUnproven):
		return errors.Is(err, catalog.ErrMoving), nil
	case err != nil:
		return false, err
	case catalog.Parked(head): // for anything else, that job's own rule is asked
		return head.NotBefore == key.ParkTime(), nil
	}
	return head.State != names.Dead && !catalog.PutOff(head), nil
}

// headJob takes no lock, since it only looks.
func (r *Rule) headJob(ctx context.Context, key rule.Subject) (names.Name, error) {
	place, _, err := r.head(ctx, key)
	if err != nil {
		return names.Name{}, err
	}
	rec, err := records.Read[record](r.d.Records, place)
	if err != nil {
		return names.Name{}, err
	}
	job, err := r.d.Catalog.Find(ctx, rec.ID)
	return job.Name, err
}

// Held returns how many jobs wait behind one that is dead or missing. parked counts them by their times.
func Held(ctx context.Context, d *queuedir.Dir, parked map[uint64]int64) (held int64, err error) {
	r := New(rule.NewParking(d))
	subjects, err := rule.ListSubjects(d.Records, rule.WaitsDir, 0)
	for _, key := range subjects {
		if key.Kind() != Kind {
			continue
		}
		if head, err := r.headJob(ctx, key); head.State == names.Dead || errors.Is(err, errs.ErrNotFound) {
			held += parked[key.ParkTime()]
		}
	}
	return held, cmp.Or(err, ctx.Err())
}
