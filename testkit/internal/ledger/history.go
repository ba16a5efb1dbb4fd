package ledger

import (
	"slices"
	"time"
)

// History is the latest entry of each call on one job, in the order in which the calls began.
type History []Entry

// Histories sorts entries by job. The queue's own calls are under the empty tag.
func Histories(entries []Entry) map[Tag]History {
	jobs := map[Tag]History{}
	for _, e := range entries {
		if e.Op == Flush {
			continue
		}
		if original := e.Job.Original(); e.Op == Put && original != e.Job {
			first := jobs[original].Put()
			e.Payload, e.Rules = first.Payload, first.Rules
			e.After, e.Atomic = "", "" // those were for its first arrival
		}
		history := jobs[e.Job]
		if i := slices.IndexFunc(history, func(old Entry) bool { return old.Call == e.Call }); i >= 0 {
			e.Began, e.BeganTime = history[i].Began, history[i].BeganTime
			history[i] = e
		} else {
			e.Began, e.BeganTime = e.At, e.Time
			jobs[e.Job] = append(history, e)
		}
	}
	return jobs
}

// Has reports whether any call matches.
func (h History) Has(match func(Entry) bool) bool { return slices.ContainsFunc(h, match) }

// Promised reports whether a call of one of these kinds was reported as committed.
func (h History) Promised(ops ...Op) bool {
	return h.Has(func(e Entry) bool { return e.Outcome == Committed && slices.Contains(ops, e.Op) })
}

// Tried reports whether a call of one of these kinds can have taken effect.
func (h History) Tried(ops ...Op) bool {
	return h.Has(func(e Entry) bool { return e.Possible() && slices.Contains(ops, e.Op) })
}

// Allows reports whether a call of this kind can have left the job at this generation.
func (h History) Allows(op Op, generation uint64) bool {
	return h.Has(func(e Entry) bool { return e.Op == op && e.Possible() && (!e.Exact || e.Generation == generation) })
}

// Put returns the put that can have made the job, or else any, or else the zero entry. A unique job
// or a copy can have several.
func (h History) Put() (put Entry) {
	for _, e := range h {
		if e.Op == Put && e.Possible() {
			return e
		}
		if e.Op == Put {
			put = e
		}
	}
	return put
}

// Settles reports whether the call, if it takes effect, ends its lease.
func (e Entry) Settles() bool { return e.Holder != 0 && e.Op != Claim && e.Op != Renew }

// Expiry returns a time before which a lease cannot have expired, going by the entries up to a place.
// A renewal may shorten a lease, so one whose outcome is open can only lower it.
func (h History) Expiry(holder uint64, at int) (until time.Duration) {
	for _, e := range h {
		switch {
		case e.Holder != holder || e.Settles() || !e.Possible() || e.Began > at:
		case e.Outcome == Committed && e.At <= at:
			until = e.Until
		default:
			until = min(until, e.Until)
		}
	}
	return until
}

// LeasedAt reports whether the job was certainly leased when an entry was made: granted, not expired,
// and not yet being settled.
func (h History) LeasedAt(now Entry) bool {
	return h.Has(func(claim Entry) bool {
		settling := func(e Entry) bool { return e.Holder == claim.Holder && e.Settles() && e.Began <= now.At }
		return claim.Op == Claim && claim.Boot == now.Boot && now.Time < h.Expiry(claim.Holder, now.At) && !h.Has(settling)
	})
}
