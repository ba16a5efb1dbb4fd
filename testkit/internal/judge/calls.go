package judge

import (
	"math"

	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// checkCalls checks what callers were told, whatever is on the disk.
func (t *trial) checkCalls() {
	for _, tag := range t.tags {
		if tag == "" {
			continue
		}
		history := t.jobs[tag]
		t.checkIdentity(tag, history)
		for _, e := range history {
			switch {
			case e.Outcome != ledger.Committed:
			case e.Op == ledger.Claim:
				t.checkClaim(history, e)
			case e.Holder != 0 && stale(history, e):
				t.report(TwoHolders, tag, "was out of its holder's hands, yet a stale lease could %s it (%s)", e.Op, e.Call)
			}
		}
	}
	t.checkLeasesAgainstLimits()
	t.checkClaimsAgainstGroups()
	t.checkKeyExpiry()
}

// checkIdentity checks that all calls on a job agree on what it is.
func (t *trial) checkIdentity(tag ledger.Tag, history ledger.History) {
	var id names.JobID
	put, calls := history.Put(), map[ledger.Op]int{}
	for _, e := range history {
		calls[e.Op]++
		if e.Outcome != ledger.Committed {
			continue
		}
		if id == ledger.NoID {
			id = e.ID
		}
		if e.ID != id && e.ID != ledger.NoID {
			t.report(Altered, tag, "has two ids, %s and %s", id, e.ID)
		}
		if e.Payload != (format.Digest{}) && e.Payload != put.Payload && put.Possible() {
			t.report(Altered, tag, "was delivered to %s with another payload", e.Call)
		}
	}
	if calls[ledger.Put] > 1 && !put.Unique && tag == tag.Original() {
		t.report(Phantom, tag, "was put twice by the test; give each put its own payload")
	}
	if calls[ledger.Pop] > 1 {
		t.report(Revived, tag, "was popped twice")
	}
}

func (t *trial) checkClaim(history ledger.History, claim ledger.Entry) {
	if put := history.Put(); !put.Possible() || claim.At < put.Began {
		t.report(Phantom, claim.Job, "was delivered but never put")
	}
	for _, other := range history {
		switch {
		case other.Outcome != ledger.Committed || other.Holder == 0 || other.Call == claim.Call:
		case other.Op == ledger.Claim && other.Boot != claim.Boot && other.At < claim.At && other.Holder > claim.Holder:
			t.report(Undone, claim.Job, "went back to generation %d after a reboot", claim.Generation)
		case other.Holder < claim.Holder, other.Holder == claim.Holder && other.Op == ledger.Claim:
			t.checkHandover(history, other, claim)
		}
	}
}

// checkHandover checks a claim against a committed call by an earlier holder of the same job. The
// generations say which is earlier, since two deliveries may be entered in either order.
func (t *trial) checkHandover(history ledger.History, earlier, claim ledger.Entry) {
	gaveUp := history.Has(func(e ledger.Entry) bool {
		return e.Holder == earlier.Holder && e.Possible() && (e.Op == ledger.Retry || e.Op == ledger.Release)
	})
	switch until := history.Expiry(earlier.Holder, math.MaxInt); {
	case earlier.Op == ledger.Ack || earlier.Op == ledger.Bury || earlier.Op == ledger.Move:
		t.report(Revived, claim.Job, "was delivered again (%s) after its %s (%s)", claim.Call, earlier.Op, earlier.Call)
	case earlier.Generation >= claim.Generation:
		t.report(TwoHolders, claim.Job, "went back to generation %d (%s), which its %s (%s) had reached",
			claim.Generation, claim.Call, earlier.Op, earlier.Call)
	case earlier.Op == ledger.Claim && earlier.Boot == claim.Boot && claim.Time < until && !gaveUp:
		t.report(TwoHolders, claim.Job, "has two holders at once: %s at %v, and %s until %v",
			claim.Call, claim.Time, earlier.Call, until)
	}
}

// stale reports whether a call began after its lease had been settled or overtaken. An ack may be repeated.
func stale(history ledger.History, call ledger.Entry) bool {
	repeats := call.Op == ledger.Ack && history.Has(func(e ledger.Entry) bool {
		return e.Holder == call.Holder && e.Op == ledger.Ack && e.Possible() && e.Began < call.Began
	})
	return !repeats && history.Has(func(e ledger.Entry) bool {
		ends := e.Holder == call.Holder && e.Settles() || e.Holder > call.Holder && e.Op == ledger.Claim
		return ends && e.Outcome == ledger.Committed && e.At < call.Began
	})
}
