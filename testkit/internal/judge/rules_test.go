package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

func call(name string, op ledger.Op, outcome ledger.Outcome, generation, holder uint64) ledger.Entry {
	return ledger.Entry{Op: op, Outcome: outcome, Call: name, Job: "job", Generation: generation, Holder: holder,
		Exact: true}
}

func at(state names.State, generation uint64) File {
	return File{Name: names.Name{ID: id, State: state, Generation: generation, MaxAttempts: 3}}
}

var id = names.JobID{7}

// try applies every rule to a disk that has been recovered, on which "job" has that id.
func try(entries []ledger.Entry, found snapshot) Verdict {
	t := &trial{ledger: ledger.Of(entries...), dirs: []string{""}, byID: map[names.JobID]ledger.Tag{id: "job"}}
	t.readLedger()
	t.check(found)
	t.checkSettled()
	t.checkSingleNames()
	return t.Verdict
}

func TestEachRuleCanFail(t *testing.T) {
	put := call("put", ledger.Put, ledger.Committed, 0, 0)
	claim := call("claim", ledger.Claim, ledger.Committed, 1, 1)
	claim.Until = time.Second
	second := call("second", ledger.Claim, ledger.Committed, 3, 3)
	late := second
	late.Time = time.Minute
	ack := func(outcome ledger.Outcome) ledger.Entry { return call("ack", ledger.Ack, outcome, 2, 1) }
	otherID := put
	otherID.ID = names.JobID{1}
	identified, otherPayload, nextBoot := claim, claim, claim
	identified.ID, otherPayload.Payload, nextBoot.Boot = id, format.Digest{1}, names.BootID{1}
	retry := call("retry", ledger.Retry, ledger.Committed, 2, 1)
	type entries = []ledger.Entry

	for name, c := range map[string]struct {
		entries entries
		files   []File
		want    Kind
	}{
		"unfinished put, absent": {entries{call("put", ledger.Put, ledger.Unknown, 0, 0)}, nil, ""},
		"unfinished ack, undone": {entries{put, claim, ack(ledger.Unknown)}, []File{at(names.Leased, 1)}, ""},
		"unfinished ack, done":   {entries{put, claim, ack(ledger.Unknown)}, []File{at(names.Receipt, 2)}, ""},
		"claimed after expiry":   {entries{put, claim, late}, []File{at(names.Leased, 3)}, ""},
		"missing":                {entries{put}, nil, Lost},
		"another id":             {entries{otherID}, []File{at(names.Ready, 0)}, Altered},
		"never put":              {nil, []File{at(names.Ready, 0)}, Phantom},
		"refused ack, done": {entries{put, claim, ack(ledger.Unknown), ack(ledger.NotCommitted)},
			[]File{at(names.Receipt, 2)}, Phantom},
		"dead for no reason":    {entries{put, claim}, []File{at(names.Dead, 2)}, Phantom},
		"claim rolled back":     {entries{put, claim}, []File{at(names.Ready, 0)}, Undone},
		"acked, then ready":     {entries{put, claim, ack(ledger.Committed)}, []File{at(names.Ready, 2)}, Revived},
		"acked, then claimed":   {entries{put, claim, ack(ledger.Committed), late}, []File{at(names.Receipt, 2)}, Revived},
		"claimed before expiry": {entries{put, claim, second}, []File{at(names.Leased, 3)}, TwoHolders},
		"stale renewal succeeded": {entries{put, claim, late, call("renew", ledger.Renew, ledger.Committed, 4, 1)},
			[]File{at(names.Leased, 4)}, TwoHolders},
		"removed, then there": {entries{put, call("remove", ledger.Remove, ledger.Committed, 0, 0)},
			[]File{at(names.Ready, 0)}, Revived},
		"unfinished removal, done": {entries{put, call("remove", ledger.Remove, ledger.Unknown, 0, 0)}, nil, ""},
		"requeued, with no copy":   {entries{put, call("requeue", ledger.Requeue, ledger.Unknown, 0, 0)}, nil, Lost},
		"two ids":                  {entries{otherID, identified}, nil, Altered},
		"another payload":          {entries{put, otherPayload}, []File{at(names.Leased, 1)}, Altered},
		"back after a boot":        {entries{put, late, nextBoot}, []File{at(names.Leased, 3)}, Undone},
		"settled twice": {entries{put, claim, retry, ack(ledger.Committed)}, []File{at(names.Receipt, 2)},
			TwoHolders},
		"acked twice over": {entries{put, claim, ack(ledger.Committed)}, []File{at(names.Receipt, 3)}, Phantom},
		"two names stay":   {entries{put}, []File{at(names.Leased, 1), at(names.Ready, 0)}, TwoStates},
	} {
		t.Run(name, func(t *testing.T) {
			found := snapshot{}
			if c.files != nil {
				found["job"] = c.files
			}
			v := try(c.entries, found)
			caught := slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Kind == c.want })
			if c.want == "" && len(v.Findings) > 0 || c.want != "" && !caught {
				t.Errorf("findings %v, want kind %q", v.Findings, c.want)
			}
		})
	}
}

func TestAJobMayNotStepBackDuringATrial(t *testing.T) {
	for want, now := range map[Kind][]File{Lost: nil, Undone: {at(names.Ready, 0)}} {
		trial := &trial{found: snapshot{"job": now}}
		trial.checkProgress(snapshot{"job": {at(names.Leased, 1)}})
		if len(trial.Findings) != 1 || trial.Findings[0].Kind != want {
			t.Errorf("findings %v, want kind %q", trial.Findings, want)
		}
	}
}

func TestEachCoordinationRuleCanFail(t *testing.T) {
	put := func(job ledger.Tag, outcome ledger.Outcome, rules ledger.Rules) ledger.Entry {
		e := ledger.Entry{Op: ledger.Put, Outcome: outcome, Call: "put", Job: job, Rules: rules}
		if job == "job" {
			e.ID = id
		}
		return e
	}
	claim := func(job ledger.Tag) ledger.Entry {
		return ledger.Entry{Op: ledger.Claim, Outcome: ledger.Committed, Call: "claim", Job: job, Generation: 1, Holder: 1,
			Until: time.Hour}
	}
	plain := put("job", ledger.Committed, ledger.Rules{})
	limited, batch := ledger.Rules{LimitKey: "l", Limit: 1}, ledger.Rules{Atomic: "b"}
	duplicate := put("b", ledger.NotCommitted, ledger.Rules{Key: "k", KeyTTL: -1, Timed: true})
	duplicate.Answer = id
	move := call("move", ledger.Move, ledger.Committed, 0, 0)
	ack, lasting := call("ack", ledger.Ack, ledger.Committed, 2, 1), ledger.Rules{Key: "k", KeyTTL: time.Hour, Timed: true}
	ready, leased, moved, popped := at(names.Ready, 0), at(names.Leased, 1), at(names.Ready, 1), at(names.Receipt, 3)
	moved.moved, popped.moved = true, true
	type entries = []ledger.Entry

	for name, c := range map[string]struct {
		entries entries
		found   snapshot
		want    Kind
	}{
		"two leases under a limit of one": {
			entries{put("a", ledger.Committed, limited), put("b", ledger.Committed, limited), claim("a"), claim("b")},
			snapshot{"a": {leased}, "b": {leased}}, OverLimit},
		"follower released": {
			entries{put("a", ledger.Committed, ledger.Rules{Group: "g"}), put("b", ledger.Committed, ledger.Rules{After: "g"})},
			snapshot{"a": {ready}, "b": {at(names.Ready, 1)}}, Early},
		"half a batch": {entries{put("a", ledger.Unknown, batch), put("b", ledger.Unknown, batch)},
			snapshot{"a": {ready}}, Lost},
		"duplicate of another key": {entries{plain, duplicate}, snapshot{"job": {ready}}, WrongKey},
		"duplicate that was added": {entries{duplicate}, snapshot{"b": {ready}}, Phantom},
		"key freed early": {
			entries{put("job", ledger.Committed, lasting), claim("job"), ack, put("b", ledger.Committed, lasting)},
			snapshot{"job": {at(names.Receipt, 2)}, "b": {ready}}, WrongKey},
		"key held too long": {
			entries{put("job", ledger.Committed, duplicate.Rules), claim("job"), ack, duplicate},
			snapshot{"job": {at(names.Receipt, 2)}}, WrongKey},
		"move rolled back": {entries{plain, move}, snapshot{"job": {ready}}, Undone},
		"moved unasked":    {entries{plain}, snapshot{"job": {moved}}, Phantom},
		"in both queues":   {entries{plain, move}, snapshot{"job": {moved, ready}}, TwoStates},
		"popped unasked":   {entries{plain, move}, snapshot{"job": {popped}}, Phantom},
		"popped twice": {
			entries{plain, move, call("1", ledger.Pop, ledger.Committed, 3, 0), call("2", ledger.Pop, ledger.Committed, 3, 0)},
			snapshot{"job": {popped}}, Revived},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range c.entries {
				c.entries[i].Time = time.Duration(i) * ledger.Tick
			}
			v := try(c.entries, c.found)
			if !slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Kind == c.want }) {
				t.Errorf("findings %v, want kind %q", v.Findings, c.want)
			}
		})
	}
}
