package audit

import (
	"context"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/workload"
)

// puts returns, in order of tag, the puts that can have made a job and that match.
func (a *Audit) puts(match func(ledger.Entry) bool) (puts []ledger.Entry) {
	for _, put := range a.allPuts {
		if put.Possible() && match(put) {
			puts = append(puts, put)
		}
	}
	return puts
}

// acked reports whether a job has succeeded in the queue where it was put.
func (s snapshot) acked(tag ledger.Tag) bool {
	return slices.ContainsFunc(s[tag], func(f file) bool { return f.State == names.Receipt && !f.moved })
}

func (a *Audit) judgePops(tag ledger.Tag) {
	pops := slices.DeleteFunc(slices.Clone(a.jobs[tag]), func(e ledger.Entry) bool { return e.Op != ledger.Pop })
	if tag != "" && len(pops) > 1 {
		a.report(Revived, tag, "popped by %s and by %s", pops[0].Call, pops[1].Call)
	}
}

// judgeOther checks which queue each job is in. A pop that never returned may have taken any one job.
func (a *Audit) judgeOther(found snapshot) {
	unfinishedPops := 0
	for _, e := range a.jobs[""] {
		if e.Op == ledger.Pop && e.Stage == ledger.Begun {
			unfinishedPops++
		}
	}
	for _, tag := range slices.Sorted(maps.Keys(found)) {
		switch f, history := newest(found[tag]), a.jobs[tag]; {
		case f.moved && !history.Tried(ledger.Move):
			a.report(Phantom, tag, "never moved, but at %s", f.path)
		case !f.moved && history.Promised(ledger.Move):
			a.report(Undone, tag, "moved, but at %s", f.path)
		case f.moved && f.State == names.Receipt && !history.Promised(ledger.Pop):
			if unfinishedPops--; unfinishedPops < 0 {
				a.report(Phantom, tag, "never popped, but at %s", f.path)
			}
		}
	}
}

// judgeLimits counts, at each claim and renewal, the jobs that were certainly leased at that time.
func (a *Audit) judgeLimits() {
	limited := a.puts(func(put ledger.Entry) bool { return put.LimitKey != "" })
	for _, put := range limited {
		for _, e := range a.jobs[put.Job] {
			if e.Stage != ledger.Committed || e.At >= e.Until {
				continue
			}
			var holders []ledger.Tag
			for _, rival := range limited {
				if rival.LimitKey == put.LimitKey && a.jobs[rival.Job].LeasedAt(e.At) {
					holders = append(holders, rival.Job)
				}
			}
			if len(holders) > put.Limit {
				a.report(OverLimit, put.Job, "%q had the leases %v after the %s by %s", put.LimitKey, holders, e.Op, e.Call)
			}
		}
	}
}

// judgeFollowers checks that no job was released before its group's members were durably acked. Only
// the members that were there before the follower are sure to have counted.
func (a *Audit) judgeFollowers(found snapshot) {
	for _, follower := range a.puts(func(put ledger.Entry) bool { return put.After != "" }) {
		history := a.jobs[follower.Job]
		firstClaim := slices.IndexFunc(history, func(e ledger.Entry) bool { return e.Op == ledger.Claim })
		if files := found[follower.Job]; firstClaim < 0 && (files == nil || newest(files).Generation == 0) {
			continue
		}
		for _, member := range a.puts(func(put ledger.Entry) bool {
			return put.Group == follower.After && put.Stage == ledger.Committed && put.At < follower.Began && found[put.Job] != nil
		}) {
			ackedLater := firstClaim >= 0 && !slices.ContainsFunc(a.jobs[member.Job], func(e ledger.Entry) bool {
				return e.Op == ledger.Ack && e.Possible() && e.Began < history[firstClaim].At
			})
			if ackedLater || !found.acked(member.Job) {
				a.report(Early, follower.Job, "released before %s of %q was acked", member.Job, member.Group)
			}
		}
	}
}

// members returns the jobs that may be in the group that a job waits for.
func (a *Audit) members(follower ledger.Tag) (tags []ledger.Tag) {
	group := a.jobs[follower].Put().After
	for _, put := range a.puts(func(put ledger.Entry) bool { return group != "" && put.Group == group }) {
		tags = append(tags, put.Job)
	}
	return tags
}

// judgeDuplicates checks that a put which added nothing named a job that is there, and has its key.
func (a *Audit) judgeDuplicates(found snapshot) {
	for _, put := range a.allPuts {
		if put.Stage != ledger.Duplicate {
			continue
		}
		if original := a.tags[put.Original]; found[original] == nil {
			a.missing(original, put.Original+" was reported to have the key of "+string(put.Job))
		} else if a.jobs[original].Put().Key != put.Key {
			a.report(WrongKey, put.Job, "called a duplicate of %s, which has another key", original)
		}
	}
}

// judgeKeyExpiry checks that no key was free before its time, nor held by an acked job after it.
func (a *Audit) judgeKeyExpiry() {
	for _, first := range a.puts(func(put ledger.Entry) bool { return put.Key != "" && put.Stage == ledger.Committed }) {
		history := a.jobs[first.Job]
		if history.Tried(ledger.Remove) || history.Tried(ledger.Move) || history.Tried(ledger.Requeue) {
			continue
		}
		for _, put := range a.allPuts {
			acked := func(e ledger.Entry) bool {
				return e.Op == ledger.Ack && e.Stage == ledger.Committed && e.At < put.Began
			}
			switch {
			case put.Key != first.Key || put.Began <= first.At:
			case put.Stage == ledger.Committed && put.At < put.KeyUntil:
				a.report(WrongKey, put.Job, "took %q from %s before it had expired", put.Key, first.Job)
			case put.Original == first.ID && put.Began > put.KeyUntil && slices.ContainsFunc(history, acked):
				a.report(WrongKey, put.Job, "called a duplicate of %s, whose key had expired", first.Job)
			}
		}
	}
}

// judgeAtomic runs after recovery, which finishes a batch that had been committed.
func (a *Audit) judgeAtomic(recovered snapshot) {
	batched := a.puts(func(put ledger.Entry) bool { return put.Atomic != "" })
	for _, absent := range batched {
		i := slices.IndexFunc(batched, func(put ledger.Entry) bool { return put.Atomic == absent.Atomic && recovered[put.Job] != nil })
		if recovered[absent.Job] == nil && i >= 0 {
			a.missing(absent.Job, "though "+string(batched[i].Job)+" of its atomic batch exists")
		}
	}
}

// repeatKeyedPuts puts every key again, as a producer would after a crash. Exactly one job must hold
// each: the old one if there is one, and otherwise the new, which it returns.
func (a *Audit) repeatKeyedPuts(ctx context.Context, q *core.Queue, recovered snapshot) (added []ledger.Tag) {
	var repeats []ledger.Entry
	holders := map[string]names.JobID{}
	b := q.Batch()
	for _, put := range a.puts(func(put ledger.Entry) bool { return put.Key != "" }) {
		if !slices.ContainsFunc(repeats, func(e ledger.Entry) bool { return e.Key == put.Key }) {
			again := ledger.Entry{Job: "again " + put.Job, Ties: ledger.Ties{Key: put.Key, Unique: put.Unique, KeyUntil: put.KeyUntil}}
			if _, err := b.Enqueue(ctx, workload.Payload(again.Job), workload.Options(again)); err != nil {
				a.report(Unusable, again.Job, "%v", err)
			}
			repeats = append(repeats, again)
		}
		if files := recovered[put.Job]; files != nil && !files[0].moved && (put.KeyUntil > a.crashed+downtime || !recovered.acked(put.Job)) {
			if _, taken := holders[put.Key]; taken {
				a.report(WrongKey, put.Job, "is a second job with %q", put.Key)
			}
			holders[put.Key] = files[0].ID
		}
	}
	results, err := b.Commit()
	if err != nil {
		a.report(Unusable, "", "%v", err)
		return nil
	}
	for i, r := range results {
		if holder, held := holders[repeats[i].Key]; r.Duplicate != held || held && r.ID != holder {
			a.report(WrongKey, repeats[i].Job, "%q is held by %s, but a put gave %s (duplicate: %t)", repeats[i].Key, holder, r.ID, r.Duplicate)
		}
		if !r.Duplicate {
			added = append(added, repeats[i].Job)
		}
	}
	return added
}
