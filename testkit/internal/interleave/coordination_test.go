package interleave_test

import (
	"fmt"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/interleave"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

const otherDir = "/other"

var (
	keyed   = &core.JobOptions{Key: "key", KeyTTL: ledger.LastingKey}
	limited = &core.JobOptions{LimitKey: "limit"}
)

var coordination = []scenario{
	{name: "key against key", size: large, setup: func(s stage) {
		s.open().goPutWith("first", keyed)
		s.open().goPutWith("second", keyed)
	}, isStep: changesOrLooksInReady, outcomes: []string{"done, done"}},

	{name: "unique against unique", size: large, setup: func(s stage) {
		unique := &core.JobOptions{Unique: true, KeyTTL: ledger.LastingKey}
		s.open().goPutWith("same", unique)
		s.open().goPutWith("same", unique)
	}, isStep: changesOrLooksInReady, outcomes: []string{"done, done"}},

	{name: "key against the ack that frees it", size: large, setup: func(s stage) {
		brief := &core.JobOptions{Key: "key", KeyTTL: -1}
		s.put("first", brief)
		holder := s.open()
		held := must(holder.lease(time.Minute))
		s.Machine.SyncAll()
		holder.goDo(held, ledger.Ack, held.Lease.Ack)
		s.open().goPutWith("second", brief)
	}, outcomes: []string{"done, done"}},

	{name: "pop against pop", size: medium, setup: func(s stage) {
		id := s.put("job", nil)
		s.open().goPop(id)
		s.open().goPop(id)
	}, outcomes: []string{"done, empty", "empty, done"}},

	{name: "two leases at once against claim", size: medium, setup: func(s stage) {
		s.put("first", nil)
		s.put("second", nil)
		taker := s.open()
		taker.Go(func() string {
			leases, err := taker.TryLeaseMany(ctx, 2, time.Minute)
			for _, lease := range leases {
				must(s.Ledger.Delivered(taker.System, lease))
			}
			return fmt.Sprint(describe(err), " ", len(leases))
		})
		s.open().goLease()
	}, outcomes: []string{"done 1, leased", "done 2, empty"}},

	{name: "limited claim against claim", size: medium, setup: func(s stage) {
		s.put("first", limited)
		s.put("second", limited)
		s.Machine.SyncAll()
		s.open().goLease()
		s.open().goLease()
	}, outcomes: []string{"empty, leased", "leased, empty"}},

	{name: "limited claim against renew", size: large, setup: func(s stage) {
		s.put("first", limited)
		s.put("second", limited)
		holder := s.open()
		held := must(holder.lease(time.Minute))
		s.Machine.SyncAll()
		holder.goDo(held, ledger.Renew, func() error { return held.Lease.Renew(time.Hour) })
		s.open().goLease()
	}, isStep: changesOrLooksInReady, outcomes: []string{"done, empty"}},

	{name: "member ack against follower", size: large, setup: func(s stage) {
		s.put("member", &core.JobOptions{Group: "group"})
		s.put("follower", &core.JobOptions{After: "group"})
		holder := s.open()
		held := must(holder.lease(time.Minute))
		s.Machine.SyncAll()
		holder.goDo(held, ledger.Ack, held.Lease.Ack)
		s.open().goLease()
	}, isStep: changesOrLooksInReady, outcomes: []string{"done, empty", "done, leased"}},

	{name: "atomic commit against claim", size: medium, setup: func(s stage) {
		producer := s.open()
		batch, puts := producer.Atomic(), []ledger.Job{{Payload: []byte("first")}, {Payload: []byte("second")}}
		ends := s.Ledger.BeginAtomic(puts...)
		for _, put := range puts {
			must(batch.Enqueue(ctx, put.Payload, nil))
		}
		s.Machine.SyncAll()
		producer.Go(func() string {
			results, err := batch.Commit()
			for i, r := range results {
				ends[i](r.ID, r.Err)
			}
			return describe(err)
		})
		s.open().goLease()
	}, outcomes: []string{"done, empty", "done, leased"}},

	{name: "move against reap", size: large, setup: func(s stage) {
		holder, held := s.expiredLease(3)
		other := must(core.Init(otherDir, &core.InitOptions{System: holder.System, Shards: 1}))
		s.Machine.SyncAll()
		holder.goDo(held, ledger.Move, func() error { return held.Lease.Move(other) })
		s.open().goLease()
	}, isStep: changesOrLooksInReady, other: otherDir, check: inExactlyOneQueue,
		outcomes: []string{"done, empty", "lost, leased"}},
}

// inExactlyOneQueue recovers both queues, in either order, and counts the one job's names.
func inExactlyOneQueue(crashed *simfs.Machine) error {
	for _, order := range [][]string{{interleave.Dir, otherDir}, {otherDir, interleave.Dir}} {
		sys := crashed.Clone().Start()
		for _, dir := range order {
			q, err := core.Open(dir, &core.OpenOptions{System: sys})
			if err == nil {
				_, err = q.Recover(ctx, nil)
			}
			if err != nil {
				return err
			}
		}
		here, there := must(judge.Survey(sys, interleave.Dir)).Files, must(judge.Survey(sys, otherDir)).Files
		if len(here)+len(there) != 1 {
			return fmt.Errorf("after recovering %v the job has %d names in its old queue and %d in the new",
				order, len(here), len(there))
		}
	}
	return nil
}
