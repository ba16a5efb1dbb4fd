package limits_test

import (
	"testing"
	"testing/synctest"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/rules/limits"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/names"
)

var one = limits.Options{Key: "k"}

func TestJobsWaitInLineAndAreWokenByTheSettlement(t *testing.T) {
	q := simtest.New(t)
	two := limits.Options{Key: "k", Limit: 2}
	a, b, c, d := q.Add("a", two), q.Add("b", two), q.Add("c", two), q.Add("d", two)
	first := q.Claim(a)
	q.OK(q.Another().Claim(b).Settle(engine.Settlement{Kind: engine.Renew}).Err)
	q.Empty()
	q.Settle(first, engine.Bury)
	q.Want(c, names.Ready)
	q.Want(d, names.Delayed)
	if attempt := q.Claim(c).Snapshot().Name.Attempt; attempt != 1 {
		t.Errorf("waiting cost an attempt: this is %d", attempt)
	}
	q.Empty()
}

func TestNoSlotIsKeptForAJobThatIsFarBack(t *testing.T) {
	q := simtest.New(t)
	a, b := q.Add("a", one, simtest.Priority(9)), q.Add("b", one, simtest.Priority(9))
	lease := q.Claim(a)
	q.Empty()
	q.Settle(lease, engine.Ack)
	plain := q.Add("plain")
	q.Finish(q.Add("urgent", one, simtest.Priority(-9)), plain, b)
}

func TestAJobThatNobodyWantsHoldsUpNoneThatSomebodyDoes(t *testing.T) {
	q := simtest.New(t)
	a, _, wanted := q.Add("cpu", one), q.Add("cpu", one), q.Add("gpu", one)
	lease := q.Claim(a)
	q.Empty()
	q.Settle(lease, engine.Ack)
	gpu := q.NewConsumer(engine.Selection{Filter: engine.Filter{Contains: "gpu"}})
	lease, err := gpu.Lease(t.Context(), 0, engine.NoWait)
	if err != nil || lease.Snapshot().Name.ID != wanted {
		t.Errorf("got %v", err)
	}
}

func TestAConsumerPassesALockedLimitAndComesBackToIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := simtest.New(t)
		limited, plain := q.Add("limited", one), q.Add("plain")
		stranger := q.Another()
		_, err := rule.NewLocker(stranger.Dir).Lock(t.Context(), limits.Kind.Of(one.Key))
		q.OK(err)
		q.Claim(plain)
		q.Empty()
		stranger.Process.Kill()
		q.Claim(limited)
	})
}
