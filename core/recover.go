package core

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/schedule"
)

// RecoverOptions bounds one pass of [Queue.Recover]. The zero value, or nil, is the default.
type RecoverOptions struct {
	MaxOps  int           // files and directories changed. Default 1,000
	MaxTime time.Duration // Default 100 ms
}

// RecoverReport says what a pass did.
type RecoverReport struct {
	Reaped      int // expired leases made ready
	Dead        int // expired leases that had no attempt left
	Promoted    int // delayed jobs made ready
	TempDeleted int
	Compacted   int // receipts
	Expired     int // receipts deleted
	Fired       int // times of schedules
	Ops         int
	Exhausted   bool // the budget ran out, and the next pass will go on from there
}

// Recover makes one bounded pass of housekeeping. Nobody has to call it: consumers do this work as
// they go. Before it, with a budget of the same size, it fires the schedules that are due, as [Work]
// does. A failure in one place does not stop the pass, and is returned along with the report.
func (q *Queue) Recover(ctx context.Context, options *RecoverOptions) (RecoverReport, error) {
	o := orZero(options)
	if o.MaxOps < 0 || o.MaxTime < 0 {
		return RecoverReport{}, errs.New(ErrInvalid, "a recovery budget cannot be negative")
	}
	standard := recovery.DefaultBudget
	budget := recovery.Budget{Ops: cmp.Or(o.MaxOps, standard.Ops), Time: cmp.Or(o.MaxTime, standard.Time)}
	fired, fireErr := schedule.Of(q.engine).FireDue(ctx, q.dir.Sys.Now(), budget)
	report, err := reportOf(q.engine.Recover(ctx, budget))
	report.Fired, report.Exhausted = fired.Fired, report.Exhausted || fired.Exhausted
	if errors.Is(fireErr, ErrFull) { // as when it is draining, the schedules only wait
		fireErr = nil
	}
	return report, cmp.Or(err, fireErr)
}

// CompactReceipts deletes the receipts that are past their retention, and replaces each of the others
// with a record of 128 bytes that has no payload. It runs to the end, however long that takes.
func (q *Queue) CompactReceipts(ctx context.Context) (RecoverReport, error) {
	return reportOf(q.engine.CompactReceipts(ctx))
}

func reportOf(r recovery.Report, err error) (RecoverReport, error) {
	return RecoverReport{
		Reaped: r.Reaped, Dead: r.Dead, Promoted: r.Promoted, TempDeleted: r.TempDeleted,
		Compacted: r.Compacted, Expired: r.Expired, Ops: r.Ops, Exhausted: r.Exhausted,
	}, err
}
