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

var operating = []scenario{
	{name: "remove against claim", size: medium, setup: func(s stage) {
		id := s.put("job", nil)
		operator := s.open()
		operator.goDoTo(id, ledger.Remove, func() error { return operator.Remove(ctx, id) })
		s.open().goLease()
	}, isStep: changesOrLooksInReady, outcomes: []string{"done, empty", "refused, leased"}},

	{name: "release against ack", size: medium, setup: func(s stage) {
		id := s.put("job", nil)
		holder, operator := s.open(), s.open()
		held := must(holder.lease(time.Minute))
		s.Machine.SyncAll()
		holder.goDo(held, ledger.Ack, held.Lease.Ack)
		operator.goDo(held, ledger.Release, func() error { return operator.Release(ctx, id) })
	}, isStep: changesOrLooksInReady, outcomes: []string{"done, refused", "lost, done"}},

	{name: "requeue against requeue", size: large, setup: func(s stage) {
		id := s.deadJob()
		s.open().goRequeue(id)
		s.open().goRequeue(id)
	}, isStep: changesOrLooksInReady, check: jobsAfterRecovery(1, 1),
		outcomes: []string{"done, refused", "refused, done"}},

	{name: "requeue against remove", size: large, setup: func(s stage) {
		id := s.deadJob()
		s.open().goRequeue(id)
		operator := s.open()
		operator.goDoTo(id, ledger.Remove, func() error { return operator.Remove(ctx, id) })
	}, isStep: changesOrLooksInReady, check: jobsAfterRecovery(0, 1),
		outcomes: []string{"done, refused", "refused, done"}},
}

func (s stage) deadJob() core.JobID {
	id := s.put("job", nil)
	held := must(s.admin.lease(time.Minute))
	check(held.Do(ledger.Bury, func() error { return held.Lease.Bury(core.ConsumerRejected) }))
	s.Machine.SyncAll()
	return id
}

func (u *user) goRequeue(id core.JobID) {
	u.Go(func() string {
		_, err := u.ledger.Requeue(ctx, u.Queue, id)
		return describe(err)
	})
}

func jobsAfterRecovery(least, most int) func(*simfs.Machine) error {
	return func(crashed *simfs.Machine) error {
		sys := crashed.Clone().Start()
		must(must(core.Open(interleave.Dir, &core.OpenOptions{System: sys})).Recover(ctx, nil))
		disk, err := judge.Survey(sys, interleave.Dir)
		if err == nil && (len(disk.Files) < least || len(disk.Files) > most) {
			return fmt.Errorf("after recovery the jobs are %v", disk.Files)
		}
		return err
	}
}
