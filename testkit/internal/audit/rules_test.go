package audit

import (
	"slices"
	"testing"
	"time"

	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

func call(name string, op ledger.Op, stage ledger.Stage, generation, holder uint64) ledger.Entry {
	return ledger.Entry{Op: op, Stage: stage, Call: name, Job: "job", Generation: generation, Holder: holder}
}

func at(state names.State, generation uint64) file {
	return file{Name: names.Name{State: state, Generation: generation, MaxAttempts: 3}}
}

func TestEachRuleCanFail(t *testing.T) {
	put := call("put", ledger.Put, ledger.Committed, 0, 0)
	claim := call("claim", ledger.Claim, ledger.Committed, 1, 1)
	claim.Until = time.Second
	second := call("second", ledger.Claim, ledger.Committed, 3, 3)
	late := second
	late.At = time.Minute
	ack := func(stage ledger.Stage) ledger.Entry { return call("ack", ledger.Ack, stage, 2, 1) }
	otherID := put
	otherID.ID = "another"
	type entries = []ledger.Entry

	for name, c := range map[string]struct {
		entries entries
		files   []file
		want    Kind
	}{
		"unfinished put, absent":   {entries{call("put", ledger.Put, ledger.Begun, 0, 0)}, nil, ""},
		"unfinished ack, undone":   {entries{put, claim, ack(ledger.Begun)}, []file{at(names.Leased, 1)}, ""},
		"unfinished ack, done":     {entries{put, claim, ack(ledger.Begun)}, []file{at(names.Receipt, 2)}, ""},
		"claimed after expiry":     {entries{put, claim, late}, []file{at(names.Leased, 3)}, ""},
		"missing":                  {entries{put}, nil, Lost},
		"another id":               {entries{otherID}, []file{at(names.Ready, 0)}, Altered},
		"never put":                {nil, []file{at(names.Ready, 0)}, Phantom},
		"refused ack, done":        {entries{put, claim, ack(ledger.Begun), ack(ledger.Refused)}, []file{at(names.Receipt, 2)}, Phantom},
		"dead for no reason":       {entries{put, claim}, []file{at(names.Dead, 2)}, Phantom},
		"claim rolled back":        {entries{put, claim}, []file{at(names.Ready, 0)}, Undone},
		"acked, then ready":        {entries{put, claim, ack(ledger.Committed)}, []file{at(names.Ready, 2)}, Revived},
		"acked, then claimed":      {entries{put, claim, ack(ledger.Committed), late}, []file{at(names.Receipt, 2)}, Revived},
		"claimed before expiry":    {entries{put, claim, second}, []file{at(names.Leased, 3)}, TwoHolders},
		"stale renewal succeeded":  {entries{put, claim, late, call("renew", ledger.Renew, ledger.Committed, 4, 1)}, []file{at(names.Leased, 4)}, TwoHolders},
		"removed, then there":      {entries{put, call("remove", ledger.Remove, ledger.Committed, 0, 0)}, []file{at(names.Ready, 0)}, Revived},
		"unfinished removal, done": {entries{put, call("remove", ledger.Remove, ledger.Begun, 0, 0)}, nil, ""},
		"requeued, with no copy":   {entries{put, call("requeue", ledger.Requeue, ledger.Begun, 0, 0)}, nil, Lost},
		"two names stay":           {entries{put}, []file{at(names.Ready, 0), at(names.Leased, 1)}, TwoStates},
	} {
		t.Run(name, func(t *testing.T) {
			a, found := New("", c.entries), snapshot{}
			if c.files != nil {
				found["job"] = c.files
			}
			a.judgeLedger()
			a.judgeDisk(found)
			a.judgeRecovery(found, found)
			a.judgeRequeues(found)
			caught := slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Kind == c.want })
			if c.want == "" && len(a.Findings) > 0 || c.want != "" && !caught {
				t.Errorf("findings %v, want kind %q", a.Findings, c.want)
			}
		})
	}
}

func TestEachCoordinationRuleCanFail(t *testing.T) {
	put := func(job ledger.Tag, stage ledger.Stage, ties ledger.Ties) ledger.Entry {
		return ledger.Entry{Op: ledger.Put, Stage: stage, Call: "put", Job: job, ID: string(job), Ties: ties}
	}
	claim := func(job ledger.Tag) ledger.Entry {
		return ledger.Entry{Op: ledger.Claim, Stage: ledger.Committed, Call: "claim", Job: job, Generation: 1, Holder: 1, Until: time.Hour}
	}
	plain, limited, batch := put("job", ledger.Committed, ledger.Ties{}), ledger.Ties{LimitKey: "l", Limit: 1}, ledger.Ties{Atomic: "b"}
	duplicate := put("b", ledger.Duplicate, ledger.Ties{Key: "k"})
	duplicate.Original = "job"
	move := call("move", ledger.Move, ledger.Committed, 0, 0)
	ack, lasting := call("ack", ledger.Ack, ledger.Committed, 2, 1), ledger.Ties{Key: "k", KeyUntil: time.Hour}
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
			entries{put("a", ledger.Committed, ledger.Ties{Group: "g"}), put("b", ledger.Committed, ledger.Ties{After: "g"})},
			snapshot{"a": {ready}, "b": {at(names.Ready, 1)}}, Early},
		"half a batch":             {entries{put("a", ledger.Begun, batch), put("b", ledger.Begun, batch)}, snapshot{"a": {ready}}, Lost},
		"duplicate of another key": {entries{plain, duplicate}, snapshot{"job": {ready}}, WrongKey},
		"duplicate that was added": {entries{duplicate}, snapshot{"b": {ready}}, Phantom},
		"key freed early": {
			entries{put("job", ledger.Committed, lasting), claim("job"), ack, put("b", ledger.Committed, lasting)},
			snapshot{"job": {at(names.Receipt, 2)}, "b": {ready}}, WrongKey},
		"key held too long": {
			entries{put("job", ledger.Committed, duplicate.Ties), claim("job"), ack, duplicate},
			snapshot{"job": {at(names.Receipt, 2)}}, WrongKey},
		"move rolled back": {entries{plain, move}, snapshot{"job": {ready}}, Undone},
		"moved unasked":    {entries{plain}, snapshot{"job": {moved}}, Phantom},
		"in both queues":   {entries{plain, move}, snapshot{"job": {ready, moved}}, TwoStates},
		"popped unasked":   {entries{plain, move}, snapshot{"job": {popped}}, Phantom},
		"popped twice": {
			entries{plain, move, call("1", ledger.Pop, ledger.Committed, 3, 0), call("2", ledger.Pop, ledger.Committed, 3, 0)},
			snapshot{"job": {popped}}, Revived},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range c.entries {
				c.entries[i].At = time.Duration(i) * ledger.Tick
			}
			a := New("", c.entries)
			a.judgeLedger()
			a.judgeDisk(c.found)
			a.judgeRecovery(c.found, c.found)
			a.judgeAtomic(c.found)
			if !slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Kind == c.want }) {
				t.Errorf("findings %v, want kind %q", a.Findings, c.want)
			}
		})
	}
}
