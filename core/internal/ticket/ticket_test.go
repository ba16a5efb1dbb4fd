package ticket

import (
	"errors"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/names"
)

func samples() []Ticket {
	ready := names.Name{State: names.Ready, ID: names.JobID{1}, MaxAttempts: 3}
	leased := Next(ready, names.Leased)
	leased.Attempt, leased.Token, leased.Boot = 1, names.Token{2}, names.BootID{3}
	leased.BootDeadline, leased.WallDeadline = 4, 1<<63+5
	renewed, receipt, delayed, dead, fresh := leased, Next(leased, names.Receipt), Next(leased,
		names.Delayed), Next(leased, names.Dead), Next(leased, names.Ready)
	renewed.Generation, receipt.Token, receipt.Bucket, delayed.NotBefore, fresh.Attempt = 2, leased.Token, 6, 7, 0
	var tickets []Ticket
	for _, t := range []Transition{
		{Operation: Enqueue, To: ready}, {Operation: Claim, From: ready, To: leased}, {Operation: Renew, From: leased,
			To: renewed},
		{Operation: Acknowledge, From: leased, To: receipt}, {Operation: RetryLater, From: leased, To: delayed},
		{Operation: RetryNow, From: leased, To: Next(leased, names.Ready)}, {Operation: Bury, From: leased, To: dead},
		{Operation: Release, From: leased, To: fresh}, {Operation: Remove, From: dead}, {Operation: Move, From: leased,
			To: fresh},
	} {
		t.Envelope[0], t.PayloadLength = 8, 9
		tickets = append(tickets, Ticket{Transition: t, Queue: names.QueueID{10}, Phase: Linearized})
	}
	tickets[len(tickets)-1].Target = Target{names.QueueID{11}, []byte("/q\xff")}
	return tickets
}

func checkRoundTrip(t *testing.T, want Ticket) {
	t.Helper()
	data, err := want.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	got, err := Parse(data)
	if err != nil || got.Transition != want.Transition || got.Queue != want.Queue ||
		string(got.Target.Root) != string(want.Target.Root) {
		t.Errorf("%s came back as %+v, %v", data, got, err)
	}
}

func TestRoundTrip(t *testing.T) {
	for _, sample := range samples() {
		checkRoundTrip(t, sample)
	}
}

func TestParseRefuses(t *testing.T) {
	data, _ := samples()[3].MarshalJSON()
	for _, edit := range [][2]string{
		{`"version":2`, `"version":3`}, {`"version":2`, `"version":2,"extra":1`}, {"linearized", "done"}, {"acknowledge",
			"claim"},
		{"acknowledge", "explode"}, {`,"terminal_bucket":6`, ""}, {`"attempt":1`, `"attempt":4`}, {"}}", "}} x"}, {"}}", ""},
	} {
		if _, err := Parse([]byte(strings.Replace(string(data), edit[0], edit[1], 1))); !errors.Is(err, errs.ErrInvalid) {
			t.Errorf("%q for %q: got %v", edit[1], edit[0], err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples() {
		data, _ := sample.MarshalJSON()
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if parsed, err := Parse(data); err == nil {
			checkRoundTrip(t, parsed)
		}
	})
}
