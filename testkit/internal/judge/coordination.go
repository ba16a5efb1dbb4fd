package judge

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// checkCoordination compares the disk with what keys, limits and groups promise.
func (t *trial) checkCoordination() {
	leased := map[string]int{}
	for _, put := range t.puts {
		f, exists := t.found.latest(put.Job)
		if !exists || f.moved {
			continue
		}
		if holder, held := t.keyHolder(put.Rules); held && t.holdsKey(put) && holder.Job.Original() != put.Job.Original() {
			t.report(WrongKey, put.Job, "is at %s: key %q has made a second job beside %s", f.Path, put.Key, holder.Job)
		}
		if put.LimitKey != "" && f.State == names.Leased && f.Boot.String() == t.boot {
			leased[put.LimitKey]++
			if leased[put.LimitKey] > put.Limit {
				t.report(OverLimit, put.Job, "is at %s: limit %q is exceeded", f.Path, put.LimitKey)
			}
		}
	}
	t.checkAnswers()
	t.checkFollowers()
}

// holdsKey reports whether a job certainly has its key.
func (t *trial) holdsKey(put ledger.Entry) bool {
	f, exists := t.found.latest(put.Job)
	return exists && !f.moved && put.KeyUntil == "" && (f.State != names.Receipt || put.KeyTTL == ledger.LastingKey)
}

func (t *trial) keyHolder(key ledger.Rules) (holder ledger.Entry, held bool) {
	for _, put := range t.puts {
		if put.SameKey(key) && t.holdsKey(put) {
			return put, true
		}
	}
	return ledger.Entry{}, false
}

// answered returns the puts that gave an id which may be, or is, another job's.
func (t *trial) answered() (puts []ledger.Entry) {
	for _, tag := range t.tags {
		for _, e := range t.jobs[tag] {
			if e.Answer != ledger.NoID {
				puts = append(puts, e)
			}
		}
	}
	return puts
}

// checkAnswers checks that a put with a key named a job that is there, and has that key.
func (t *trial) checkAnswers() {
	for _, put := range t.answered() {
		holder, known := t.byID[put.Answer]
		switch {
		case !known:
			t.report(Lost, put.Job, "was answered with %s, which is lost", put.Answer)
		case t.found[holder] == nil:
			t.missing(holder, "it was reported to have the key of "+string(put.Job))
		case !t.jobs[holder].Put().SameKey(put.Rules):
			t.report(WrongKey, put.Job, "was called a duplicate of %s, which has another key", holder)
		}
	}
}

// checkKeyExpiry checks that no key was free before its time, nor held by an acked job after it.
func (t *trial) checkKeyExpiry() {
	for _, first := range t.puts {
		history := t.jobs[first.Job]
		if !first.Timed || first.Outcome != ledger.Committed || history.Tried(ledger.Remove, ledger.Move, ledger.Requeue) {
			continue
		}
		for _, tag := range t.tags {
			put := t.jobs[tag].Put()
			expired := func(e ledger.Entry) bool {
				return e.Op == ledger.Ack && e.Outcome == ledger.Committed && e.At < put.Began &&
					e.Time+max(first.KeyTTL, 0) < put.BeganTime
			}
			switch {
			case !put.Timed || !put.SameKey(first.Rules) || put.Began <= first.At:
			case put.Outcome == ledger.Committed && put.Time < put.KeyTTL:
				t.report(WrongKey, put.Job, "took %q from %s before it had expired", put.Key, first.Job)
			case put.Answer == first.ID && history.Has(expired):
				t.report(WrongKey, put.Job, "was called a duplicate of %s, whose key had expired", first.Job)
			}
		}
	}
}

// repeatKeys puts every key again, as a producer does that cannot know what became of its put. The old
// job must hold the key if there is one, and otherwise the new. It returns the jobs that it added.
func (t *trial) repeatKeys(ctx context.Context, q *core.Queue) (added []ledger.Tag) {
	t.stage = "repeating the keys"
	var repeats []ledger.Entry
	batch := q.Batch()
	defer batch.Discard()
	for _, put := range t.puts {
		if put.Key == "" || slices.ContainsFunc(repeats, func(e ledger.Entry) bool { return e.SameKey(put.Rules) }) {
			continue
		}
		payload := []byte(put.Key)
		again := t.ledger.Append(ledger.Entry{
			Op: ledger.Put, Outcome: ledger.Unknown, Job: "repeat of " + put.Job.Original(), Payload: sha256.Sum256(payload),
			Rules: ledger.Rules{Key: put.Key, Unique: put.Unique, KeyTTL: put.KeyTTL},
		})
		options := again.JobOptions()
		options.ProducerID = string(again.Job)
		if _, err := batch.Enqueue(ctx, payload, options); t.failed("put a key again", err) {
			return nil
		}
		repeats = append(repeats, again)
	}
	results, err := batch.Commit()
	if t.failed("put the keys again", err) {
		return nil
	}
	for i, r := range results {
		again := repeats[i]
		t.checkRepeat(again, r)
		if r.Duplicate {
			again.Outcome, again.Answer = ledger.NotCommitted, r.ID
		} else {
			again.Outcome, again.ID = ledger.Committed, r.ID
			added = append(added, again.Job)
		}
		t.ledger.Append(again)
	}
	return added
}

func (t *trial) checkRepeat(again ledger.Entry, r core.Result) {
	// An acked job may or may not still have its key, unless that is timed: the trial comes long after.
	// So may one that holds it only until its claim.
	mayLinger := func(put ledger.Entry) bool {
		return put.SameKey(again.Rules) && !put.Timed && (t.jobs[put.Job].Tried(ledger.Ack) || put.KeyUntil != "")
	}
	holder, held := t.keyHolder(again.Rules)
	switch {
	case held && (!r.Duplicate || r.ID != t.found[holder.Job][0].ID && t.settled):
		t.report(WrongKey, holder.Job, "holds %q, but a put gave %s (duplicate: %t)", again.Key, r.ID, r.Duplicate)
	case !held && r.Duplicate && t.settled && !slices.ContainsFunc(t.puts, mayLinger):
		t.report(WrongKey, "", "no job holds %q, but a put was called a duplicate of %s", again.Key, r.ID)
	}
}

// checkLeasesAgainstLimits counts, at each claim and renewal, the jobs that were certainly leased then.
func (t *trial) checkLeasesAgainstLimits() {
	for _, put := range t.puts {
		for _, grant := range t.jobs[put.Job] {
			if put.LimitKey == "" || grant.Outcome != ledger.Committed || grant.Time >= grant.Until {
				continue
			}
			var holders []ledger.Tag
			for _, rival := range t.puts {
				if rival.LimitKey == put.LimitKey && t.jobs[rival.Job].LeasedAt(grant) {
					holders = append(holders, rival.Job)
				}
			}
			if len(holders) > put.Limit {
				t.report(OverLimit, put.Job, "was one of %q at its %s (%s): limit %q is exceeded",
					holders, grant.Op, grant.Call, put.LimitKey)
			}
		}
	}
}

// members returns the puts of the jobs that may be in the group that a job waits for.
func (t *trial) members(follower ledger.Entry) (members []ledger.Entry) {
	for _, put := range t.puts {
		if follower.After != "" && put.Group == follower.After {
			members = append(members, put)
		}
	}
	return members
}

// awaited returns those of the members that were there before the follower, and so are sure to count.
func (t *trial) awaited(follower ledger.Entry) []ledger.Entry {
	return slices.DeleteFunc(t.members(follower), func(put ledger.Entry) bool {
		return put.Outcome != ledger.Committed || put.At > follower.Began
	})
}

// checkClaimsAgainstGroups checks that no job was delivered before its group's members were being acked.
func (t *trial) checkClaimsAgainstGroups() {
	for _, follower := range t.puts {
		for _, member := range t.awaited(follower) {
			tooEarly := func(e ledger.Entry) bool { return e.Op == ledger.Claim && !t.mayHaveLeft(member.Job, e.At) }
			if t.jobs[follower.Job].Has(tooEarly) {
				t.report(Early, follower.Job, "was delivered before %s was acknowledged", member.Job)
			}
		}
	}
}

// mayHaveLeft reports whether a member, or its copy, can have left its group by a place in the ledger.
func (t *trial) mayHaveLeft(member ledger.Tag, at int) bool {
	leaves := func(e ledger.Entry) bool {
		return (e.Op == ledger.Ack || e.Op == ledger.Remove) && e.Possible() && e.Began < at
	}
	return t.jobs[member].Has(leaves) || t.jobs[member.Copy()].Has(leaves)
}

// waitsForGroup reports whether a follower has yet to be released.
func (f File) waitsForGroup() bool { return f.Parked() && f.Generation == 0 }

// checkFollowers checks that no job was released before its group's members were durably acked.
func (t *trial) checkFollowers() {
	for _, follower := range t.puts {
		f, exists := t.found.latest(follower.Job)
		if !t.jobs[follower.Job].Promised(ledger.Claim) && (!exists || f.waitsForGroup()) {
			continue
		}
		for _, put := range t.awaited(follower) {
			if member, there := t.found.latest(put.Job); there && !member.acked() && !t.dismissed(put.Job) {
				t.report(Early, follower.Job, "was released early, with a member at %s", member.Path)
			}
		}
	}
}

// dismissed reports whether a member has been moved away, and may since have been taken out of its group.
func (t *trial) dismissed(member ledger.Tag) bool {
	f, _ := t.found.latest(member)
	return f.moved && t.jobs[member].Tried(ledger.Remove)
}

// checkAtomicBatches needs a settled queue: until then a committed batch may be half in place. A job
// with a key may be absent because it was a duplicate.
func (t *trial) checkAtomicBatches() {
	for _, absent := range t.puts {
		if absent.Atomic == "" || absent.Key != "" || t.found[absent.Job] != nil {
			continue
		}
		present := func(put ledger.Entry) bool { return put.Atomic == absent.Atomic && t.found[put.Job] != nil }
		if slices.ContainsFunc(t.puts, present) {
			t.missing(absent.Job, "only part of the atomic batch exists")
		}
	}
}
