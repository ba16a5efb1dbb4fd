package audit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// judgeLedger checks what the workload was told, whatever is on the disk.
func (a *Audit) judgeLedger() {
	for _, tag := range slices.Sorted(maps.Keys(a.jobs)) {
		history := a.jobs[tag]
		for _, claim := range history {
			if claim.Op != ledger.Claim {
				continue
			}
			if put := history.Put(); !put.Possible() || claim.At < put.Began {
				a.report(Phantom, tag, "delivered before it was put")
			}
			for _, earlier := range history {
				if earlier.Stage == ledger.Committed && earlier.Holder != 0 && earlier.Call != claim.Call && earlier.Holder <= claim.Holder {
					a.judgeHandover(history, earlier, claim)
				}
			}
		}
		a.judgePops(tag)
	}
	a.judgeLimits()
	a.judgeKeyExpiry()
}

// judgeHandover checks a claim against a committed call by an earlier holder of the same job.
func (a *Audit) judgeHandover(history ledger.History, earlier, claim ledger.Entry) {
	if earlier.Holder == claim.Holder && earlier.Op != ledger.Claim {
		return // the same lease
	}
	gaveUp := slices.ContainsFunc(history, func(e ledger.Entry) bool {
		return e.Holder == earlier.Holder && e.Stage != ledger.Refused && (e.Op == ledger.Retry || e.Op == ledger.Release)
	})
	switch {
	case earlier.Op == ledger.Ack || earlier.Op == ledger.Bury || earlier.Op == ledger.Move:
		a.report(Revived, claim.Job, "claimed by %s after the %s by %s", claim.Call, earlier.Op, earlier.Call)
	case earlier.Generation >= claim.Generation:
		a.report(TwoHolders, claim.Job, "the %s by %s succeeded after the claim by %s", earlier.Op, earlier.Call, claim.Call)
	case claim.At < earlier.Until && !gaveUp:
		a.report(TwoHolders, claim.Job, "claimed by %s at %v, but leased by %s until %v", claim.Call, claim.At, earlier.Call, earlier.Until)
	}
}

// judgeDisk compares the disk with the promises. Of two names it takes the one that recovery must keep.
func (a *Audit) judgeDisk(found snapshot) {
	for _, tag := range slices.Sorted(maps.Keys(a.jobs)) {
		if history := a.jobs[tag]; found[tag] == nil && (history.Promised(ledger.Put) || history.Promised(ledger.Claim)) {
			a.missing(tag, "no intact file")
		}
	}
	for _, tag := range slices.Sorted(maps.Keys(found)) {
		a.judgeJob(tag, newest(found[tag]))
	}
	a.judgeOther(found)
	a.judgeDuplicates(found)
	a.judgeFollowers(found)
}

// missing reports a job that should be there and is not.
func (a *Audit) missing(tag ledger.Tag, why string) {
	if history := a.jobs[tag]; history.Tried(ledger.Remove) || history.Tried(ledger.Requeue) {
		return // judgeRequeues looks for the copy
	} else if a.excused[tag] {
		a.Stranded = true
	} else {
		a.report(Lost, tag, "%s", why)
	}
}

func (a *Audit) judgeJob(tag ledger.Tag, f file) {
	history := a.jobs[tag]
	buried := f.State == names.Dead && f.Reason != names.AttemptsExhausted
	switch {
	case !history.Tried(ledger.Put):
		a.report(Phantom, tag, "never put, or refused, but at %s", f.path)
	case f.State == names.Receipt && !f.moved && !history.Allows(ledger.Ack, f.Generation),
		buried && !history.Allows(ledger.Bury, f.Generation),
		f.State == names.Dead && !buried && f.Attempt < f.MaxAttempts:
		a.report(Phantom, tag, "no call can have ended it at %s", f.path)
	case (history.Promised(ledger.Ack) || history.Promised(ledger.Pop)) && f.State != names.Receipt,
		history.Promised(ledger.Bury) && !buried && !f.moved:
		a.report(Revived, tag, "acked or buried, but at %s", f.path)
	case history.Promised(ledger.Remove), history.Promised(ledger.Requeue):
		a.report(Revived, tag, "removed or replaced, but at %s", f.path)
	}
	for _, e := range history {
		if e.Stage != ledger.Committed {
			continue
		}
		if e.ID != "" && e.ID != f.ID.String() {
			a.report(Altered, tag, "had the id %s, but is at %s", e.ID, f.path)
		}
		if e.Generation > f.Generation {
			a.report(Undone, tag, "the %s by %s made generation %d, but it is at %s", e.Op, e.Call, e.Generation, f.path)
		}
	}
}

// judgeRecovery checks that each job came through recovery, with one name and no step back.
func (a *Audit) judgeRecovery(before, after snapshot) {
	for _, tag := range slices.Sorted(maps.Keys(before)) {
		was, now := newest(before[tag]), after[tag]
		switch {
		case len(now) == 0 && a.jobs[tag].Tried(ledger.Requeue): // recovery finishes that
		case len(now) == 0:
			a.report(Lost, tag, "was intact at %s before recovery", was.path)
		case len(now) > 1:
			a.report(TwoStates, tag, "at %s and %s", now[0].path, now[1].path)
		case now[0].Generation < was.Generation, ended(was) && now[0].State != was.State:
			a.report(Undone, tag, "recovery took it from %s to %s", was.path, now[0].path)
		}
	}
}

// judgeRequeues runs after recovery, when a dead job that was being requeued is there or its copy is.
func (a *Audit) judgeRequeues(recovered snapshot) {
	for _, tag := range slices.Sorted(maps.Keys(a.jobs)) {
		history, old, replacement := a.jobs[tag], recovered[tag], recovered[tag.Copy()]
		switch {
		case !history.Tried(ledger.Requeue):
		case old != nil && replacement != nil:
			a.report(TwoStates, tag, "at %s, and requeued at %s", old[0].path, replacement[0].path)
		case old == nil && replacement == nil && a.excused[tag]:
			a.Stranded = true
		case old == nil && replacement == nil && !history.Tried(ledger.Remove):
			a.missing(tag.Copy(), "and so is the job that it was to replace")
		}
	}
}

func ended(f file) bool { return f.State == names.Receipt || f.State == names.Dead }

func newest(files []file) file {
	return slices.MaxFunc(files, func(a, b file) int { return cmp.Compare(a.Generation, b.Generation) })
}
