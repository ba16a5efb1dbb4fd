package interleave_test

import (
	"errors"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

var capping = []scenario{
	{name: "put against put at the cap", size: medium, setup: func(s stage) {
		check(s.admin.Configure(ctx, func(c *core.Config) { c.MaxJobs = 2 }))
		s.put("first", nil)
		s.open().goPutIfRoom("a")
		s.open().goPutIfRoom("b")
	}, isStep: changesOrLooksInReady, outcomes: []string{"done, full", "full, done"}},

	{name: "put against retry at the cap", size: medium, setup: func(s stage) {
		check(s.admin.Configure(ctx, func(c *core.Config) { c.MaxJobs = 1 }))
		s.put("first", nil)
		holder := s.open()
		held := must(holder.lease(time.Minute))
		s.Machine.SyncAll()
		s.open().goPutIfRoom("over")
		holder.goDo(held, ledger.Retry, func() error { return held.Lease.RetryAfter(time.Minute) })
	}, outcomes: []string{"full, done"}},
}

func (u *user) goPutIfRoom(payload string) {
	u.Go(func() string {
		_, err := u.ledger.Enqueue(ctx, u.Queue, []byte(payload), nil)
		if errors.Is(err, core.ErrFull) {
			return "full"
		}
		return describe(err)
	})
}
