package interleave_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/interleave"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

type size uint8

const (
	small  size = iota // runs even with -short
	medium             // runs by default on the weak profile
	large              // runs in a soak
)

type scenario struct {
	name   string
	size   size
	setup  func(stage)
	isStep func(*hook.Call) bool
	check  func(*simfs.Machine) error
	other  string // the queue that setup makes for a move
	// outcomes lists all that the actors may return. Each must happen.
	outcomes []string
}

var scenarios = []scenario{
	{name: "claim against claim", setup: func(s stage) {
		s.put("job", nil)
		s.open().goLease()
		s.open().goLease()
	}, outcomes: []string{"empty, leased", "leased, empty"}},

	{name: "three claims on two jobs", size: large, setup: func(s stage) {
		s.put("first", nil)
		s.put("second", nil)
		s.open().goLease()
		s.open().goLease()
		s.open().goLease()
	}, outcomes: []string{"empty, leased, leased", "leased, empty, leased", "leased, leased, empty"}},

	{name: "put against claim", setup: func(s stage) {
		s.open().goPut("job")
		s.open().goLease()
	}, outcomes: []string{"done, empty", "done, leased"}},

	{name: "put against a waiting claim", setup: func(s stage) {
		s.open().goPut("job")
		waiter := s.open()
		waiter.Go(func() string {
			lease, err := waiter.Lease(ctx, time.Minute)
			if err == nil {
				_, err = s.Ledger.Delivered(waiter.System, lease)
			}
			return describe(err)
		})
	}, outcomes: []string{"done, done"}},

	{name: "inspect against claim and ack", size: medium, setup: func(s stage) {
		id := s.put("job", nil)
		s.open().goConsume()
		inspector := s.open()
		inspector.Go(func() string {
			job, err := inspector.Inspect(ctx, id)
			if err != nil {
				return describe(err)
			}
			return job.State.String()
		})
	}, outcomes: []string{"done, leased", "done, ready", "done, receipt"}},

	{name: "first claims after a cut", size: large, setup: func(s stage) {
		holder, held := s.expiredLease(3)
		held.Begin(ledger.Retry)
		must(holder.Batch().Retry(held.Lease))
		s.cutWithMostNames()
		s.open().goLease()
		s.open().goLease()
	}, outcomes: []string{"empty, leased", "leased, empty"}},

	{name: "ack against reap", size: medium, setup: func(s stage) {
		holder, held := s.expiredLease(3)
		holder.goDo(held, ledger.Ack, held.Lease.Ack)
		s.open().goRecover()
	}, outcomes: []string{"done, moved 0", "lost, moved 1"}},

	{name: "ack against the reap of a last attempt", size: medium, setup: func(s stage) {
		holder, held := s.expiredLease(1)
		holder.goDo(held, ledger.Ack, held.Lease.Ack)
		s.open().goLease()
	}, outcomes: []string{"done, empty", "lost, empty"}},

	{name: "renew against reap", setup: func(s stage) {
		holder, held := s.expiredLease(3)
		holder.goDo(held, ledger.Renew, func() error { return held.Lease.Renew(time.Minute) })
		s.open().goLease()
	}, outcomes: []string{"done, empty", "lost, leased"}},

	{name: "ack against reap against claim", size: large, setup: func(s stage) {
		holder, held := s.expiredLease(3)
		holder.goDo(held, ledger.Ack, held.Lease.Ack)
		s.open().goRecover()
		s.open().goLease()
	}, isStep: changesOrLooksInReady,
		outcomes: []string{"done, moved 0, empty", "lost, moved 0, leased", "lost, moved 1, leased"}},

	{name: "ack against its repeat", size: large, setup: func(s stage) {
		holder, held := s.expiredLease(3)
		holder.goDo(held, ledger.Ack, held.Lease.Ack)
		other := s.open()
		other.goDo(held, ledger.Ack, must(other.Attach(must(held.Lease.Handle()))).Ack)
	}, outcomes: []string{"done, done"}},

	{name: "promote against directory removal", size: medium, setup: func(s stage) {
		s.put("job", &core.JobOptions{Delay: time.Second})
		s.pass(5 * time.Minute)
		s.open().goLease()
		s.open().goRecover()
	}, outcomes: []string{"leased, moved 0", "leased, moved 1"}},

	{name: "late put against directory removal", size: large, setup: func(s stage) {
		// The producer's clock reading is so old that its bucket is one of the past.
		producer := s.open(skewed(-5 * time.Minute))
		s.Machine.Advance(5 * time.Minute)
		pending := producer.Batch()
		end := s.Ledger.BeginPut(ledger.Job{Payload: []byte("job")})
		must(pending.Enqueue(ctx, []byte("job"), &core.JobOptions{Delay: time.Second}))
		s.pass(0)
		producer.Go(func() string {
			results, err := pending.Commit()
			end(results[0].ID, err)
			return describe(err)
		})
		s.open().goRecover()
	}, outcomes: []string{"done, moved 0", "done, moved 1"}},

	{name: "watermark advance", size: medium, setup: func(s stage) {
		s.open(skewed(time.Minute)).goPut("earlier")
		s.open(skewed(time.Hour)).goPut("later")
	}, isStep: touchesWatermark, check: watermarkCoversJobs, outcomes: []string{"done, done"}},

	{name: "shared barrier of two puts", setup: func(s stage) {
		u := s.open()
		must(s.Ledger.Enqueue(ctx, u.Queue, []byte("warm"), nil)) // opens the directories
		u.goPut("first")
		u.goPut("second")
	}, isStep: renameOrBarrier, outcomes: []string{"done, done"}},

	{name: "shared barrier of three puts", size: large, setup: func(s stage) {
		u := s.open()
		must(s.Ledger.Enqueue(ctx, u.Queue, []byte("warm"), nil))
		for _, payload := range []string{"first", "second", "third"} {
			u.goPut(payload)
		}
	}, isStep: renameOrBarrier, outcomes: []string{"done, done, done"}},

	{name: "shared barriers of two acks", size: medium, setup: func(s stage) {
		u := s.open()
		for _, payload := range []string{"warm", "first", "second"} {
			s.put(payload, nil)
			held := must(u.lease(time.Minute))
			if payload == "warm" { // opens the directories
				check(held.Do(ledger.Ack, held.Lease.Ack))
			} else {
				u.goDo(held, ledger.Ack, held.Lease.Ack)
			}
		}
	}, isStep: renameOrBarrier, outcomes: []string{"done, done"}},

	{name: "shared barrier of three renewals", size: medium, setup: func(s stage) {
		u := s.open()
		for _, payload := range []string{"first", "second", "third"} {
			s.put(payload, nil)
			held := must(u.lease(time.Minute))
			u.goDo(held, ledger.Renew, func() error { return held.Lease.Renew(time.Hour) })
		}
	}, isStep: renameOrBarrier, outcomes: []string{"done, done, done"}},
}

// renameOrBarrier suits goroutines of one process, whose schedules cannot be merged.
func renameOrBarrier(c *hook.Call) bool { return c.Op == hook.Rename || c.Op == hook.Sync && c.OnDir }

// changesOrLooksInReady leaves out most reads, where trying each order of them would take hours.
func changesOrLooksInReady(c *hook.Call) bool {
	return interleave.Interferes(c) &&
		(c.Mutates() && c.Op != hook.Create || c.Op == hook.Lock || strings.HasPrefix(c.Path, "ready/"))
}

// touchesWatermark picks the calls on the watermark and its drafts, and the listing that finds those.
func touchesWatermark(c *hook.Call) bool {
	named := strings.Contains(c.Path+c.To, "wall-watermark") && !strings.HasSuffix(c.Path, ".lock")
	return interleave.Interferes(c) && (named || c.Op == hook.ReadDir && c.Path == "ext")
}

// watermarkCoversJobs demands that no job is from a later bucket than the watermark.
func watermarkCoversJobs(crashed *simfs.Machine) error {
	disk, err := judge.Survey(crashed.Start(), interleave.Dir)
	if err != nil {
		return err
	}
	for _, f := range disk.Files {
		if _, micro, _ := f.ID.Order(); names.Bucket(micro*1000/disk.Layout.DelayedWidth) > disk.Watermark.Bucket {
			return fmt.Errorf("the watermark fell back to %s, behind %s", disk.Watermark.Bucket, f.Path)
		}
	}
	return nil
}
