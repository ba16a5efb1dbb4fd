package recovery

import (
	"cmp"
	"context"
	"errors"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Moved is the result of MoveDue.
type Moved struct {
	Reaped, Promoted, Dead int
	Changes                []*store.Change // those that are committed
	Left                   []names.Path    // the jobs that were not moved, and are still there
}

// MoveDue reaps those of the given leases that have expired, and promotes those of the given delayed
// jobs that are due. It needs no lock: of two who try, one finds the name gone. One failure does not
// stop the others.
func MoveDue(ctx context.Context, d *queuedir.Dir, paths []names.Path) (moved Moved, failure error) {
	floor, err := d.Wall.Floor(ctx)
	if err != nil {
		return Moved{Left: paths}, err
	}
	bulk := d.Store.NewBulk()
	for _, path := range paths {
		err := beginDue(ctx, d, bulk, path, floor)
		if corrupt, quarantineErr := d.Store.Quarantine(err); corrupt {
			err = quarantineErr
		} else if errs.IgnoreAbsent(err) != nil {
			moved.Left = append(moved.Left, path)
		}
		if !errors.Is(err, errNotDue) {
			failure = cmp.Or(failure, errs.IgnoreAbsent(err))
		}
	}
	moved.Changes, err = bulk.Commit()
	for _, change := range moved.Changes {
		moved.count(change)
		if job := change.From; change.Operation == ticket.Reap { // advisory, so its failure is none of the reap's
			_ = history.Append(d, job.ID, history.Entry{Attempt: job.Attempt, Kind: history.Expired, Ended: d.Sys.Now()})
		}
	}
	return moved, cmp.Or(failure, err)
}

var errNotDue = errors.New("its time has not come")

func beginDue(ctx context.Context, d *queuedir.Dir, bulk *store.Bulk, path names.Path, floor uint64) error {
	entry, err := d.Catalog.Parse(path)
	if err != nil {
		return err
	}
	t := ticket.Transition{From: entry.Name}
	switch {
	case expired(d, t.From):
		t.Operation, t.To = ticket.Reap, ticket.Failed(d.Format.Layout, t.From, 0, floor)
	case due(t.From, floor):
		t.Operation, t.To = ticket.Promote, ticket.Next(t.From, names.Ready)
	default:
		return errNotDue
	}
	if err = bulk.Begin(ctx, path, t); errors.Is(err, syscall.EEXIST) {
		return d.Store.MergeTwins(ctx, t.From.ID)
	}
	return err
}

// expired reports whether name is a lease that has run out, or that belongs to another boot.
func expired(d *queuedir.Dir, name names.Name) bool {
	return name.State == names.Leased && (name.Boot != d.Boot || uint64(d.Sys.Boottime()) >= name.BootDeadline)
}

func due(name names.Name, floor uint64) bool {
	return name.State == names.Delayed && name.NotBefore <= floor && !catalog.Parked(name)
}

func (m *Moved) count(change *store.Change) {
	switch {
	case change.To.State == names.Dead:
		m.Dead++
	case change.Operation == ticket.Reap:
		m.Reaped++
	default:
		m.Promoted++
	}
}

// Ended returns the jobs that have been reaped.
func (m Moved) Ended() (ids []names.JobID) {
	for _, change := range m.Changes {
		if change.Operation == ticket.Reap {
			ids = append(ids, change.To.ID)
		}
	}
	return ids
}
