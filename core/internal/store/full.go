package store

import (
	"context"
	"errors"
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// beginLasting is begin for a name whose directory may be new, and may stay for long. That must not
// take the core of the reserve.
func (s *Store) beginLasting(ctx context.Context, from names.Path, t ticket.Transition) (*Change, error) {
	if err := reserve.Protect(s.disk); errors.Is(err, errs.ErrNoSpace) {
		return nil, err
	}
	change, err := s.begin(ctx, from, t, s)
	return change, reserve.Keep(err)
}

// beginBurial makes do on a full disk: with an earlier directory of the shard, then with what the reserve
// lends. Failing both, a job whose last attempt has failed is left ready, for a later claim to bury.
func (s *Store) beginBurial(ctx context.Context, from names.Path, t ticket.Transition) (*Change, error) {
	change, err := s.beginLasting(ctx, from, t)
	for errors.Is(err, errs.ErrNoSpace) {
		if earlier, found := s.inLatestDeadDir(t); found {
			if change, err := s.begin(ctx, from, earlier, s); !errors.Is(err, errs.ErrNoSpace) {
				return change, err
			}
		}
		if !reserve.Lend(s.disk) {
			break
		}
		change, err = s.begin(ctx, from, t, s) // what was lent is not for the core
	}
	if errors.Is(err, errs.ErrNoSpace) && t.Operation != ticket.Bury {
		t.To = ticket.Next(t.From, names.Ready)
		return s.begin(ctx, from, t, s)
	}
	return change, reserve.Keep(err)
}

// inLatestDeadDir returns a burial in the latest bucket that has a directory for the job's shard.
func (s *Store) inLatestDeadDir(t ticket.Transition) (ticket.Transition, bool) {
	buckets, _ := s.catalog.BucketDirs(names.Dead) // the caller reports the full disk
	for _, bucket := range slices.Backward(buckets) {
		t.To.Bucket = catalog.BucketOf(bucket)
		if exists, _ := s.disk.Exists(names.SplitPath(s.layout.Path(t.To).Dir)); exists {
			return t, true
		}
	}
	return t, false
}
