package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestPutTellsOfADuplicate(t *testing.T) {
	r := newRig(t)
	first := must(r.q.Put(t.Context(), strings.NewReader("a"), &core.JobOptions{Key: "k"}))
	r.lease("a")
	second := must(r.q.Put(t.Context(), strings.NewReader("b"), &core.JobOptions{Key: "k"}))
	if first.Duplicate || !second.Duplicate || second.ID != first.ID || second.State != core.Leased {
		t.Errorf("got %+v and then %+v", first, second)
	}
}

func TestABatchRetriesLaterAndRenews(t *testing.T) {
	r := newRig(t)
	retried, renewed := r.put("a", core.JobOptions{}), r.put("b", core.JobOptions{})
	a, b, batch := r.lease("a"), r.lease("b"), r.q.Batch()
	must(batch.RetryAfter(a, time.Hour))
	must(batch.Renew(b, 3*time.Hour))
	must(batch.Commit())
	r.job(retried, core.Delayed)
	r.pass(2 * time.Hour)
	r.drain("a")
	r.job(renewed, core.Leased)
	r.ok(b.Ack())
}

func TestOnlyTheHolderRecordsAFailure(t *testing.T) {
	r := newRig(t)
	id := r.put("a", core.JobOptions{})
	lease := r.lease("a")
	r.ok(lease.RecordFailure("no route"))
	r.ok(lease.Retry())
	r.fails(lease.RecordFailure("too late"), core.ErrLeaseLost)
	got := must(r.q.Failures(id))
	if len(got) != 1 || got[0].Error != "no route" || got[0].Attempt != 1 || got[0].Kind != core.FailureError {
		t.Errorf("got %+v", got)
	}
}

func TestAnAckedJobRunsAgainWhileItsPayloadIsKept(t *testing.T) {
	r := newRig(t)
	old := r.put("a", core.JobOptions{Key: "k", Group: "g"})
	r.drain("a")
	again := must(r.q.Requeue(t.Context(), old, nil))
	if from := r.job(again, core.Ready).RequeuedFrom; from != old {
		t.Errorf("the copy is of %s", from)
	}
	if holder := r.put("duplicate", core.JobOptions{Key: "k"}); holder != again {
		t.Errorf("the key is held by %s, and not by the copy", holder)
	}
	r.put("follower", core.JobOptions{After: "g", Priority: -1})
	r.drain("a", "follower")

	r.pass(time.Hour)
	must(r.q.CompactReceipts(t.Context()))
	_, err := r.q.Requeue(t.Context(), again, nil)
	r.fails(err, core.ErrInvalid)
	r.job(again, core.Receipt)
}
