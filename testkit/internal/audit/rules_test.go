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
		"unfinished put, absent":  {entries{call("put", ledger.Put, ledger.Begun, 0, 0)}, nil, ""},
		"unfinished ack, undone":  {entries{put, claim, ack(ledger.Begun)}, []file{at(names.Leased, 1)}, ""},
		"unfinished ack, done":    {entries{put, claim, ack(ledger.Begun)}, []file{at(names.Receipt, 2)}, ""},
		"claimed after expiry":    {entries{put, claim, late}, []file{at(names.Leased, 3)}, ""},
		"missing":                 {entries{put}, nil, Lost},
		"another id":              {entries{otherID}, []file{at(names.Ready, 0)}, Altered},
		"never put":               {nil, []file{at(names.Ready, 0)}, Phantom},
		"refused ack, done":       {entries{put, claim, ack(ledger.Begun), ack(ledger.Refused)}, []file{at(names.Receipt, 2)}, Phantom},
		"dead for no reason":      {entries{put, claim}, []file{at(names.Dead, 2)}, Phantom},
		"claim rolled back":       {entries{put, claim}, []file{at(names.Ready, 0)}, Undone},
		"acked, then ready":       {entries{put, claim, ack(ledger.Committed)}, []file{at(names.Ready, 2)}, Revived},
		"acked, then claimed":     {entries{put, claim, ack(ledger.Committed), late}, []file{at(names.Receipt, 2)}, Revived},
		"claimed before expiry":   {entries{put, claim, second}, []file{at(names.Leased, 3)}, TwoHolders},
		"stale renewal succeeded": {entries{put, claim, late, call("renew", ledger.Renew, ledger.Committed, 4, 1)}, []file{at(names.Leased, 4)}, TwoHolders},
		"two names stay":          {entries{put}, []file{at(names.Ready, 0), at(names.Leased, 1)}, TwoStates},
	} {
		t.Run(name, func(t *testing.T) {
			a, found := New("", c.entries), snapshot{}
			if c.files != nil {
				found["job"] = c.files
			}
			a.judgeLedger()
			a.judgeDisk(found)
			a.judgeRecovery(found, found)
			caught := slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Kind == c.want })
			if c.want == "" && len(a.Findings) > 0 || c.want != "" && !caught {
				t.Errorf("findings %v, want kind %q", a.Findings, c.want)
			}
		})
	}
}
