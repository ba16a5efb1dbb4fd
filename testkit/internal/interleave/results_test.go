package interleave_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// In each of these the judge demands, in every state, the result of the lease that has the receipt.
var answering = []scenario{
	{name: "result against a new holder's", size: medium, setup: func(s stage) {
		holder, held := s.expiredLease(3)
		holder.goAnswer(held)
		rival := s.open()
		rival.Go(func() string {
			taken, err := rival.lease(time.Minute)
			if err == nil {
				err = answer(taken)
			}
			return describe(err)
		})
	}, isStep: renames, outcomes: []string{"done, empty", "lost, done"}},

	{name: "result against its sweep", size: medium, setup: func(s stage) {
		holder, held := s.heldJob()
		holder.goAnswer(held)
		s.open().goRecover()
	}, isStep: renamesOrLists, outcomes: []string{"done, moved 0"}},

	{name: "result against a waiting reader", setup: func(s stage) {
		holder, held := s.heldJob()
		holder.goAnswer(held)
		reader := s.open()
		reader.Go(func() string { return describe(reader.awaitResult(held.Lease)) })
	}, isStep: renamesOrLists, outcomes: []string{"done, done"}},
}

func (s stage) heldJob() (*user, *ledger.Held) {
	s.put("job", nil)
	holder := s.open()
	held := must(holder.lease(time.Minute))
	s.Machine.SyncAll()
	return holder, held
}

func answer(held *ledger.Held) error {
	held.PromiseResult()
	return held.Do(ledger.Ack, func() error { return ledger.Answer(held.Lease) })
}

func (u *user) goAnswer(held *ledger.Held) { u.Go(func() string { return describe(answer(held)) }) }

// awaitResult fails if it had to fall back on its timer, since time passes only when every actor waits.
func (u *user) awaitResult(lease *core.Lease) error {
	began := time.Now()
	result, err := u.WaitResult(ctx, lease.Job().ID)
	if err != nil {
		return err
	}
	defer result.Close()
	switch {
	case !bytes.Equal(must(io.ReadAll(result)), ledger.ResultFor(ledger.TokenOf(lease))):
		return errors.New("wrong result")
	case time.Since(began) > 0:
		return errors.New("not woken")
	}
	return nil
}

func renames(c *hook.Call) bool { return c.Op == hook.Rename && !strings.HasPrefix(c.To, "control/") }

// renamesOrLists adds the looks by which a job or its result could be missed.
func renamesOrLists(c *hook.Call) bool {
	looks := c.Op == hook.ReadDir || c.Op == hook.Stat || c.Op == hook.WatchAdd
	top, _, _ := strings.Cut(c.Path, "/")
	return renames(c) ||
		looks && (top == "ready" || top == "receipts" || strings.HasPrefix(c.Path, "ext/output"))
}
