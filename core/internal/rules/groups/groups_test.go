package groups_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

var member, follower = groups.Options{Group: "g"}, groups.Options{After: "g"}

func TestTheLastAckWakesTheFollowersWithNoPoll(t *testing.T) {
	q := simtest.New(t)
	a, b, next := q.Add("a", member), q.Add("b", member), q.Add("next", follower)
	first, second := q.Claim(a), q.Claim(b)
	q.Settle(second, engine.Ack)
	q.Want(next, names.Delayed)
	q.Settle(first, engine.Ack)
	q.Want(next, names.Ready)
	if left := q.Files(rule.WaitsDir); len(left) > 0 {
		t.Errorf("markers are left: %v", left)
	}
}

func TestAPollFindsAnAckThatNobodyToldOf(t *testing.T) {
	q := simtest.New(t)
	a, next := q.Add("a", member), q.Add("next", follower)
	held := q.Claim(a).Snapshot()
	q.Empty()
	receipt := ticket.Next(held.Name, names.Receipt)
	receipt.Token = held.Name.Token
	q.OK(q.Store.Apply(t.Context(), held.Path, held.Transition(ticket.Acknowledge, receipt)))
	q.Claim(next)
}

func TestADeadOrAbsentMemberHoldsItsFollowers(t *testing.T) {
	q := simtest.New(t)
	a, next := q.Add("a", member), q.Add("next", follower)
	q.Settle(q.Claim(a), engine.Bury)
	q.Empty()
	q.OK(q.Disk.Unlink(q.Find(a).Path))
	q.Machine.Advance(time.Hour)
	q.Empty()
	if dropped, err := q.Rules.DropMissing(t.Context(), a); !dropped || err != nil {
		t.Fatalf("dropped %v: %v", dropped, err)
	}
	q.Claim(next)
}

func link(i int) groups.Options {
	return groups.Options{Group: strconv.Itoa(i), After: strconv.Itoa(i - 1)}
}

func TestACycleIsRefusedWhereverItCloses(t *testing.T) {
	q := simtest.New(t)
	q.Add("head", groups.Options{Group: "0"})
	for i := 1; i < 5; i++ {
		q.Add("link", link(i))
	}
	for _, after := range []string{"1", "2", "4"} {
		if put := q.Try("loop", groups.Options{Group: "1", After: after}); !errors.Is(put.Err, errs.ErrInvalid) {
			t.Errorf("after %s: %v", after, put.Err)
		}
	}
}

// counted counts the calls that look at a name.
type counted struct {
	fslinux.System
	calls *int
}

func (s counted) OpenDir(dir fslinux.FD, name string) (fslinux.FD, error) {
	*s.calls++
	return s.System.OpenDir(dir, name)
}

func (s counted) Stat(dir fslinux.FD, name string) (fslinux.Info, error) {
	*s.calls++
	return s.System.Stat(dir, name)
}

func TestALinkOfAChainCostsTheSameHoweverLongTheChain(t *testing.T) {
	cost := func(links int) (calls int) {
		q := simtest.New(t).Through(func(sys fslinux.System) fslinux.System { return counted{sys, &calls} })
		ids := []names.JobID{q.Add("head", groups.Options{Group: "0"})}
		for i := 1; i < links; i++ {
			ids = append(ids, q.Add("link", link(i)))
		}
		q.Finish(ids[:5]...)
		calls = 0
		q.Finish(ids[5:15]...)
		q.Add("link", link(links))
		return calls
	}
	if short, long := cost(200), cost(600); long > short*11/10 {
		t.Errorf("%d calls with 200 links, and %d with 600", short, long)
	}
}

func TestAFilteredConsumerWaitsForAFollowerUnlessAnOperatorIsNeeded(t *testing.T) {
	q := simtest.New(t)
	a := q.Add("gpu", groups.Options{Group: "0"})
	q.Add("gpu", link(1))
	q.Add("cpu", link(2))
	cpu := q.NewConsumer(engine.Selection{Filter: engine.Filter{Contains: "cpu"}})
	if alone, err := cpu.HasWork(t.Context()); alone || err != nil {
		t.Errorf("it waits for a member that nobody is going to take (%v)", err)
	}
	lease := q.Claim(a)
	running, err := cpu.HasWork(t.Context())
	q.OK(err)
	q.Settle(lease, engine.Bury)
	if dead, err := cpu.HasWork(t.Context()); !running || dead || err != nil {
		t.Errorf("has work: %v while the member runs, %v once it is dead (%v)", running, dead, err)
	}
}
