package receipts

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

// beginning sorts before every directory of receipts.
const beginning = "receipts"

// keep holds the receipts within their caps, and compacts with what is left of the budget.
func (w *sweep) keep(added Tally) {
	limit := Tally{cmp.Or(w.limits.MaxReceipts, DefaultMaxCount), cmp.Or(w.limits.MaxReceiptBytes, DefaultMaxBytes)}
	l, exists := loadLedger(w.Dir)
	before := records.Encode(records.Version, l)
	l.Added = l.Added.plus(added)
	w.cut(&l, limit)
	// A resumed pass starts no count, so that repeating passes comes to an end.
	if l.Counting+l.Cutting == "" && w.p.From == "" && l.stale(w.now, limit) {
		l.Counted, l.Ages, l.Added, l.Counting = w.now, map[uint64]Tally{}, Tally{}, beginning
	}
	w.count(&l)
	w.cut(&l, limit)
	if l.Large && l.Compacting == "" {
		l.Large, l.Compacting = false, beginning
	}
	if l.Compacting != "" && !w.p.Exhausted {
		worthwhile := w.worthCompacting()
		l.Compacting = w.walk(l.Compacting, everyBucket, func(_ string, found []receipt) error {
			return w.compactIf(found, worthwhile)
		})
	}
	if len(l.Ages) == 0 && !w.p.Exhausted {
		if exists {
			w.p.Fail(w.Disk.Unlink(ledgerPath))
		}
	} else if !bytes.Equal(records.Encode(records.Version, l), before) {
		_ = records.Write(w.Records, ledgerPath, l, executor.Advisory) // or else the work is done again
	}
}

// worthCompacting picks the receipts that would give up a block.
func (w *sweep) worthCompacting() func(receipt) bool {
	filesystem, err := w.Disk.Filesystem()
	w.p.Fail(err)
	return func(r receipt) bool { return err == nil && r.size > filesystem.BlockSize && !w.young(r.acked) }
}

func (w *sweep) count(l *ledger) {
	if l.Counting == "" || w.p.Exhausted {
		return
	}
	worthwhile := w.worthCompacting()
	l.Counting = w.walk(l.Counting, everyBucket, func(_ string, found []receipt) error {
		found, err := w.stat(found)
		if len(found) == 0 {
			return err
		}
		shelf, err := attachments.ShelfOf(w.Dir, found[0].Name.ID)
		for _, r := range found {
			l.Large = l.Large || worthwhile(r)
			attached, failure := shelf.Size(r.Name)
			r.size, err = r.size+attached, cmp.Or(err, failure)
			l.note(r)
		}
		return err
	})
}

// cut deletes the oldest receipts, if a finished count says that there are too many.
func (w *sweep) cut(l *ledger, limit Tally) {
	if l.Counting+l.Cutting == "" && l.planCut(w.now, limit) {
		l.Cutting = beginning
	}
	if l.Cutting == "" || w.p.Exhausted {
		return
	}
	// No ack comes before its put or its bucket, which spares most receipts a stat.
	later := func(t uint64) bool { return l.Cut < t && t <= w.now }
	wanted := func(bucket names.Bucket) bool { return !later(uint64(bucket) * w.Format.TerminalWidth) }
	l.Cutting = w.walk(l.Cutting, wanted, func(_ string, found []receipt) error {
		found, err := w.stat(slices.DeleteFunc(found, func(r receipt) bool { return later(r.put()) }))
		if err != nil {
			return err
		}
		return w.delete(slices.DeleteFunc(found, func(r receipt) bool { return r.acked > l.Cut || w.young(r.acked) }), l.Cut)
	})
}
