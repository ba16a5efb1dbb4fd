package receipts

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

const (
	// ageBits is the precision to which ages are told apart: one part in 32 or better.
	ageBits = 6
	// restPerReceipt spaces out the counts that no ack calls for, to about 0.1% of a core.
	restPerReceipt = uint64(5 * time.Millisecond)
	millisecond    = uint64(time.Millisecond)
)

var ledgerPath = names.Path{Dir: records.Dir, File: "receipts"}

// Tally is an amount of receipts.
type Tally struct {
	Count int64 `json:"n"`
	Bytes int64 `json:"bytes"`
}

func (t Tally) plus(u Tally) Tally   { return Tally{t.Count + u.Count, t.Bytes + u.Bytes} }
func (t Tally) minus(u Tally) Tally  { return Tally{t.Count - u.Count, t.Bytes - u.Bytes} }
func (t Tally) part(n int64) Tally   { return Tally{t.Count / n, t.Bytes / n} }
func (t Tally) exceeds(u Tally) bool { return t.Count > u.Count || t.Bytes > u.Bytes }

// ledger is the last count of the receipts, and how far the work that follows from it has got. It
// lets short-lived processes share that work, and may be deleted at any time.
type ledger struct {
	Counted uint64 `json:"counted_ns"` // when the count began
	// Ages holds what it found, by age in ms at that time, rounded down.
	Ages  map[uint64]Tally `json:"ages"`
	Added Tally            `json:"added"` // an estimate of the acks since
	Cut   uint64           `json:"cut_ns,omitzero"`
	Large bool             `json:"large,omitzero"` // it saw a receipt worth compacting

	// Each of these is the directory at which a walk goes on, or "".
	Counting   string `json:"counting,omitzero"`
	Cutting    string `json:"cutting,omitzero"`
	Compacting string `json:"compacting,omitzero"`
}

// loadLedger reports whether there is a file, usable or not.
func loadLedger(d *queuedir.Dir) (l ledger, exists bool) {
	l, err := records.Read[ledger](d.Records, ledgerPath)
	if l.Ages == nil {
		l = ledger{Ages: map[uint64]Tally{}}
	}
	return l, !errs.Absent(err)
}

func (l *ledger) note(r receipt) {
	age := (l.Counted - min(l.Counted, r.acked)) / millisecond
	shift := max(bits.Len64(age)-ageBits, 0)
	age = age >> shift << shift
	l.Ages[age] = l.Ages[age].plus(Tally{1, r.size})
}

func (l *ledger) total() (total Tally) {
	for _, tally := range l.Ages {
		total = total.plus(tally)
	}
	return total
}

// stale reports whether to count again. A count costs a stat for each receipt, so it waits until the
// cap may have been passed by an amount that pays for it, or until it has rested.
func (l *ledger) stale(now uint64, limit Tally) bool {
	total := l.total()
	return now < l.Counted || now-l.Counted >= uint64(total.Count)*restPerReceipt ||
		total.plus(l.Added).exceeds(limit) && l.Added.exceeds(total.part(8))
}

// planCut takes the oldest off the ledger if it is over the limit, and reports whether it took any. It
// goes a quarter below the limit, so that a walk serves many acks.
func (l *ledger) planCut(now uint64, limit Tally) bool {
	total := l.total()
	if !total.exceeds(limit) {
		return false
	}
	left, cut, taken := total, uint64(0), 0
	ages := slices.Sorted(maps.Keys(l.Ages))
	for _, age := range slices.Backward(ages) {
		latest := l.Counted - age*millisecond
		if latest+grace > now || !left.exceeds(limit.minus(limit.part(4))) {
			break
		}
		left, cut, taken = left.minus(l.Ages[age]), latest, taken+1
	}
	if left.exceeds(limit) && !total.minus(left).exceeds(total.part(8)) {
		return false // too few are old enough yet
	}
	for _, age := range ages[len(ages)-taken:] {
		delete(l.Ages, age)
	}
	l.Cut = cut
	return true
}
