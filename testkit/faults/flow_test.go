package faults

import (
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/judge"
)

// The first in line is marked. The second is a follower, and more urgent, so that a claim meets it first.
var (
	putFirst  = put(&core.JobOptions{OrderKey: "account", MaxAttempts: marked})
	putSecond = put(&core.JobOptions{OrderKey: "account", MaxAttempts: follower, Priority: -1})
	twoInLine = steps(putFirst, putSecond)
)

// keepsItsOrder acks what it can get. The followers come last, and one at a time.
func keepsItsOrder(w *world) {
	w.machine.Advance(2 * leaseTime)
	w.open()
	for taken := w.claimAll(); len(taken) > 0; taken = w.claimAll() {
		first := slices.DeleteFunc(w.jobs(marked), func(f judge.File) bool { return f.State == names.Receipt })
		leased := slices.DeleteFunc(w.jobs(follower), func(f judge.File) bool { return f.State != names.Leased })
		if len(first) > 0 && len(leased) > 0 || len(leased) > 1 {
			failf("%v is leased out of turn, beside %v", leased, first)
		}
		for _, held := range taken {
			w.ack(held)
		}
		w.machine.Advance(time.Second)
	}
	if slices.ContainsFunc(w.jobs(follower), judge.File.Parked) {
		failf("%v was forgotten", w.jobs(follower))
	}
	putSecond(w)
	if len(w.claimAll()) == 0 {
		failf("%v waits behind a place that has no job", w.jobs(follower))
	}
}

// putDeadFirst leaves a dead job with another parked behind it.
func putDeadFirst(w *world) {
	w.putOutsider(core.JobOptions{OrderKey: "account"})
	buryOutsider(w)
	putSecond(w)
	claimNothing(w)
}

// waitsForOutsider requires that the follower is held for as long as the outsider, or its copy, is there.
func waitsForOutsider(w *world) {
	jobs := w.useQueue()
	w.checkFollower(len(jobs) > 0)
	if len(jobs) > 0 {
		must(w.q.Remove(ctx, jobs[0].ID))
		w.checkFollower(false)
	}
}

var orders = []scenario{
	{name: "order-first", act: putFirst, verify: keepsItsOrder},
	{name: "order-put", prepare: putFirst, act: putSecond, verify: keepsItsOrder},
	{name: "order-claim", housekeeping: true, prepare: twoInLine, act: claim, verify: keepsItsOrder,
		excuses: []error{core.ErrEmpty}},
	{name: "order-ack", housekeeping: true, prepare: steps(twoInLine, claim), act: ack, verify: keepsItsOrder},
	{name: "order-requeue", housekeeping: true, prepare: putDeadFirst, act: requeue, verify: waitsForOutsider,
		tidy: dismiss, excuses: []error{core.ErrNotFound}},
	{name: "order-remove", housekeeping: true, prepare: putDeadFirst, act: remove, verify: waitsForOutsider,
		tidy: dismiss},
}

// twoInTenMinutes has a window that outlasts the leases, and is slow enough to sync every claim.
var twoInTenMinutes = core.Rate{Count: 2, Per: 10 * time.Minute}

func rateOfQueue(rate core.Rate) func(*world) {
	return having(func(q *core.Queue) error { return q.Configure(ctx, func(c *core.Config) { c.Rate = rate }) })
}

// keepsItsRate takes what it can. Every claim so far is in one window, and shows as an attempt.
func keepsItsRate(w *world) {
	if w.movedOn { // the rate has been lifted
		return
	}
	w.open()
	w.claimAll()
	claims := 0
	for _, file := range w.jobs(marked) {
		claims += int(file.Attempt)
	}
	if claims > twoInTenMinutes.Count {
		failf("the rate is %v, but the jobs are %v", twoInTenMinutes, w.jobs(marked))
	}
}

func rated(name string, prepare, act func(*world)) scenario {
	return scenario{
		name: name, housekeeping: true, prepare: prepare, act: act, verify: keepsItsRate,
		excuses: []error{core.ErrEmpty}, // a claim that failed may count
		resume:  steps(open, rateOfQueue(core.Rate{})),
	}
}

var (
	putRated   = put(&core.JobOptions{RateKey: "host", Rate: twoInTenMinutes, MaxAttempts: marked})
	putMarked  = put(&core.JobOptions{MaxAttempts: marked})
	threeRated = steps(putRated, putRated, putRated)
)

var rates = []scenario{
	rated("rate-claim", steps(threeRated, claim), claim),
	rated("rate-blocked", steps(threeRated, claim, claim), claimNothing),
	rated("rate-of-queue", steps(rateOfQueue(twoInTenMinutes), putMarked, putMarked, putMarked, claim), claim),
}

// neverStarts requires that the outsider, which has expired, dies without an attempt.
func neverStarts(w *world) {
	w.open()
	_, err := w.q.LeaseID(ctx, w.ids["job"], leaseTime)
	if !errors.Is(err, core.ErrInvalid) && !errors.Is(err, core.ErrEmpty) {
		failf("the claim of an expired job gave %v", err)
	}
	if jobs := w.useQueue(); len(jobs) != 1 || jobs[0].Reason != core.Expired || jobs[0].Attempt != 0 {
		failf("the expired job is at %v", jobs)
	}
}

func putExpired(options core.JobOptions) func(*world) {
	options.Expire = time.Second
	return func(w *world) {
		w.putOutsider(options)
		w.machine.Advance(2 * time.Second)
	}
}

var expiries = []scenario{
	{name: "expire-claim", housekeeping: true, prepare: steps(putExpired(core.JobOptions{}), put(nil)), act: claim,
		verify: neverStarts},
	{name: "expire-parked", housekeeping: true, act: recoverAll, verify: neverStarts,
		prepare: steps(putMember, putExpired(core.JobOptions{After: "group"}))},
}

var untilLeased = &core.JobOptions{Key: "key", KeyUntil: core.KeyUntilLeased}

func putRunning(w *world) {
	w.putOutsider(*untilLeased)
	leaseOutsider(w)
}

// The put during the run is repeated blindly, and makes one job.
var keysUntilLeased = []scenario{
	{name: "key-until-leased", prepare: putRunning, act: putKeyed, resume: repeatKeyed},
}
