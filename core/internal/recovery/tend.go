package recovery

import (
	"context"
	"errors"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Tended is the result of Tend.
type Tended struct {
	Reaped, Promoted, Dead int
	Ready                  []names.Path // the new names of the jobs that can now be claimed
	Left                   []names.Path // those that were not moved, and are still there
}

// Tend reaps those of the given leases that have expired, and promotes those of the given delayed
// jobs that are due. It needs no lock: of two who try, one finds the name gone. One failure does not
// stop the others.
func Tend(ctx context.Context, s *store.Store, paths []names.Path) (tended Tended, err error) {
	floor, err := s.Floor(ctx)
	if err != nil {
		return Tended{Left: paths}, err
	}
	var begun []*store.Change
	fail := func(failure error) {
		if err == nil {
			err = failure
		}
	}
	commit := func() {
		s.Commit(begun...)
		for _, change := range begun {
			fail(tended.count(s, change))
		}
		begun = begun[:0]
	}
	for _, path := range paths {
		change, failure := beginChore(ctx, s, path, floor)
		if change != nil {
			begun = append(begun, change)
		} else if corrupt, quarantineErr := s.Quarantine(failure); corrupt {
			fail(quarantineErr)
		} else if !errs.Absent(failure) {
			tended.Left = append(tended.Left, path)
			fail(failure)
		}
		if s.Disk.Crowded() {
			commit()
		}
	}
	commit()
	return tended, err
}

// beginChore returns neither a change nor an error for a job whose time has not come.
func beginChore(ctx context.Context, s *store.Store, path names.Path, floor uint64) (*store.Change, error) {
	entry, err := s.Parse(path)
	t := ticket.Transition{From: entry.Name}
	switch from := entry.Name; {
	case err != nil:
		return nil, err
	case from.State == names.Leased && s.Expired(from):
		t.Operation, t.To = ticket.Reap, s.Requeue(from, 0, floor)
	case from.State == names.Delayed && from.NotBefore <= floor && !store.Parked(from):
		t.Operation, t.To = ticket.Promote, ticket.Next(from, names.Ready)
	default:
		return nil, nil
	}
	change, err := s.Begin(ctx, path, t)
	if errors.Is(err, syscall.EEXIST) {
		return nil, s.MergeTwins(ctx, entry.Name.ID)
	}
	return change, err
}

func (t *Tended) count(s *store.Store, change *store.Change) error {
	if err := s.Outcome(change); err != nil {
		return store.Incidental(err)
	}
	switch {
	case change.To.State == names.Dead:
		t.Dead++
		return nil
	case change.Operation == ticket.Reap:
		t.Reaped++
	default:
		t.Promoted++
	}
	t.Ready = append(t.Ready, change.Path)
	return nil
}
