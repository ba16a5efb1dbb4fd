package interleave_test

import (
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

var (
	ordered = &core.JobOptions{OrderKey: "account"}
	slowly  = core.Rate{Count: 1, Per: 30 * time.Second} // the judge waits a minute for a job
)

// twoClaimsForOneTurn has two workers race for two jobs, of which the options allow one.
func twoClaimsForOneTurn(s stage, options *core.JobOptions) {
	s.put("first", options)
	s.put("second", options)
	s.Machine.SyncAll()
	s.open().goLease()
	s.open().goLease()
}

var oneOrTheOther = []string{"empty, leased", "leased, empty"}

var flowing = []scenario{
	{name: "ordered claim against claim", size: large, outcomes: oneOrTheOther,
		setup: func(s stage) { twoClaimsForOneTurn(s, ordered) }},

	{name: "ordered ack against claim", size: large, setup: func(s stage) {
		s.put("first", ordered)
		s.put("second", ordered)
		holder := s.open()
		held := must(holder.lease(time.Minute))
		s.Machine.SyncAll()
		holder.goDo(held, ledger.Ack, held.Lease.Ack)
		s.open().goLease()
	}, isStep: changesOrLooksInReady, outcomes: []string{"done, empty", "done, leased"}},

	{name: "rated claim against claim", size: large, outcomes: oneOrTheOther,
		setup: func(s stage) { twoClaimsForOneTurn(s, &core.JobOptions{RateKey: "host", Rate: slowly}) }},

	{name: "claim against claim at the queue's rate", size: medium, outcomes: oneOrTheOther, setup: func(s stage) {
		check(s.admin.Configure(ctx, func(c *core.Config) { c.Rate = slowly }))
		twoClaimsForOneTurn(s, nil)
	}},

	{name: "put against the claim that frees its key", size: large, setup: func(s stage) {
		untilLeased := &core.JobOptions{Key: "key", KeyUntil: core.KeyUntilLeased}
		first := s.put("first", untilLeased)
		s.Machine.SyncAll()
		s.open().goLease()
		producer := s.open()
		producer.Go(func() string {
			id, err := producer.ledger.Enqueue(ctx, producer.Queue, []byte("second"), untilLeased)
			if id == first {
				return "duplicate"
			}
			return describe(err)
		})
	}, outcomes: []string{"leased, done", "leased, duplicate"}},
}
