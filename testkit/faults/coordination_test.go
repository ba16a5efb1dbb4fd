package faults

import (
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

var errDuplicate = errors.New("another job has the key")

// putKeyed is a blind repeat of one keyed put. Its payload differs, so that the ledger sees which try won.
func putKeyed(w *world) {
	b := w.batch(w.q.Batch())
	payload := w.payload(0)
	end := w.beginPut(payload)
	pending, err := b.b.Enqueue(ctx, payload, &core.JobOptions{Key: "key", MaxAttempts: marked})
	b.add(func(r core.Result) {
		if r.Err == nil {
			if first, known := w.ids["key"]; known && first != r.ID {
				failf("one key gave the jobs %s and %s", first, r.ID)
			}
			w.ids["key"] = r.ID
		}
		if r.Duplicate && r.Err == nil {
			r.Err = errDuplicate
		}
		end(r.ID, r.Err)
	}, pending, err)
	b.commit()
}

func repeatKeyed(w *world) {
	id, promised := w.ids["key"]
	if promised && !slices.ContainsFunc(w.jobs(marked), func(f judge.File) bool { return f.ID == id }) {
		failf("job %s was reported for the key, but is not there", id)
	}
	w.open()
	putKeyed(w)
	if jobs := w.jobs(marked); len(jobs) != 1 || jobs[0].ID != w.ids["key"] {
		failf("the key stands for %s, but its jobs are %v", w.ids["key"], jobs)
	}
}

// putUnique puts one payload each time. The judge does so once more, and allows it one job.
func putUnique(w *world) {
	w.next()
	put := ledger.Job{Payload: []byte("unique"), Options: &core.JobOptions{Unique: true, KeyTTL: ledger.LastingKey}}
	end := w.begin(core.JobID{}, "", w.ledger.BeginPut(put))
	id, err := w.q.Enqueue(ctx, put.Payload, put.Options)
	end(id, err)
	w.report(err, nil)
}

func putKeyedOutsider(w *world) { w.putOutsider(core.JobOptions{Key: "key"}) }

func ackOutsider(w *world) { must(w.leases[0].Lease.Ack()) }

var keys = []scenario{
	{name: "key-first", act: putKeyed, resume: repeatKeyed},
	{name: "key", prepare: put(&core.JobOptions{Key: "another"}), act: putKeyed, resume: repeatKeyed},
	{name: "key-duplicate", prepare: putKeyed, act: putKeyed, resume: repeatKeyed},
	{name: "key-duplicate-of-acked", prepare: steps(putKeyed, claim, ack), act: putKeyed, resume: repeatKeyed},
	{name: "key-outlived", prepare: steps(putKeyedOutsider, leaseOutsider, ackOutsider, wait(10*time.Minute)),
		act: putKeyed, resume: repeatKeyed},
	{name: "key-swept", housekeeping: true, prepare: steps(putKeyedOutsider, leaseOutsider, ackOutsider, outliveReceipts),
		act: recoverAll, resume: repeatKeyed},
	{name: "key-unique", act: putUnique},
	{name: "key-duplicate-unique", prepare: steps(putUnique, claim), act: putUnique},
	// Whoever uses the feature, a plain job makes the calls that it always does.
	{name: "plain-beside-keys", prepare: steps(putKeyed, claim, ack, warm), act: plainLife},
	{name: "plain", prepare: warm, act: plainLife},
}

func plainLife(w *world) {
	w.put(nil)
	if ledger.OutcomeOf(w.reports[len(w.reports)-1]) != ledger.Committed {
		return
	}
	w.movedOn = true
	if held := w.claim(); held != nil {
		w.ack(held)
	}
}

// claimAll leases whatever can be had.
func (w *world) claimAll() (taken []*ledger.Held) {
	w.excuses = []error{core.ErrEmpty}
	defer func() { w.excuses = nil }()
	for held := w.claim(); held != nil; held = w.claim() {
		taken = append(taken, held)
	}
	return taken
}

// followsItsGroup acks one job at a time. The follower must wait for every member, and then run.
func followsItsGroup(w *world) {
	w.machine.Advance(2 * leaseTime)
	w.open()
	pending := func(f judge.File) bool { return f.State != names.Receipt }
	for taken := w.claimAll(); len(taken) > 0; taken = append(taken[1:], w.claimAll()...) {
		freed := slices.ContainsFunc(w.jobs(follower), func(f judge.File) bool { return f.State != names.Delayed })
		if freed && slices.ContainsFunc(w.jobs(marked), pending) {
			failf("the follower is free, but the members are %v", w.jobs(marked))
		}
		w.ack(taken[0])
		w.machine.Advance(time.Second)
	}
	if slices.ContainsFunc(w.jobs(follower), pending) {
		failf("the follower was forgotten: %v", w.jobs(follower))
	}
}

var (
	putMember   = put(&core.JobOptions{Group: "group", MaxAttempts: marked})
	putFollower = put(&core.JobOptions{After: "group", MaxAttempts: follower})
)

var groups = []scenario{
	{name: "group-join", prepare: steps(putMember, putFollower), act: putMember, verify: followsItsGroup},
	{name: "group-follow", prepare: putMember, act: putFollower, verify: followsItsGroup},
	{name: "group-ack-last", housekeeping: true, prepare: steps(putMember, putFollower, claim), act: ack,
		verify: followsItsGroup},
	{name: "group-claim-follower", housekeeping: true, prepare: steps(putMember, putFollower, claim, ack, open),
		act: claim, verify: followsItsGroup},
}

// keepsItsLimit takes what it can, beside any lease that has outlived the crash.
func keepsItsLimit(w *world) {
	w.open()
	w.claimAll()
	leased := slices.DeleteFunc(w.jobs(marked), func(f judge.File) bool { return f.State != names.Leased })
	if len(leased) > 1 {
		failf("the limit is 1, but these are leased: %v", leased)
	}
}

var (
	limited    = &core.JobOptions{LimitKey: "customer", MaxAttempts: marked}
	twoLimited = steps(put(limited), put(limited))
)

func claimNothing(w *world) { w.claimBy(core.ErrEmpty, w.tryLease) }

var limits = []scenario{
	{name: "limit-claim", housekeeping: true, prepare: twoLimited, act: claim, verify: keepsItsLimit},
	{name: "limit-blocked", housekeeping: true, prepare: steps(twoLimited, claim), act: claimNothing,
		verify: keepsItsLimit},
	{name: "limit-ack", housekeeping: true, prepare: steps(twoLimited, claim, claimNothing), act: ack,
		verify: keepsItsLimit},
	{name: "limit-claim-next", housekeeping: true, prepare: steps(twoLimited, claim, claimNothing, ack, open), act: claim,
		verify: keepsItsLimit},
}

const atomicSize, firstAtomic = 3, 100

// putAtomic gives the jobs of each try a maximum of attempts of their own.
func putAtomic(w *world) {
	b, mark := w.batch(w.q.Atomic()), uint32(firstAtomic+w.payloads)
	b.put(&core.JobOptions{MaxAttempts: mark})
	b.put(&core.JobOptions{MaxAttempts: mark, Delay: later.Delay})
	b.put(&core.JobOptions{MaxAttempts: mark})
	b.commit()
}

// allOrNone looks after a mere lease, since nobody has to run recovery.
func allOrNone(w *world) {
	w.open()
	w.claimAll()
	for _, file := range w.survey().Files {
		if jobs := w.jobs(file.MaxAttempts); file.MaxAttempts >= firstAtomic && len(jobs) != atomicSize {
			failf("of an atomic batch there are only %v", jobs)
		}
	}
}

var atomics = []scenario{
	{name: "atomic", act: putAtomic, verify: allOrNone},
}

func makeOther(w *world) {
	w.other = value(core.Init(otherRoot, &core.InitOptions{Shards: w.shards, System: w.sys}))
}

func putOutsider(w *world) { w.putOutsider(core.JobOptions{}) }

// inOneQueue uses just one of the two queues, and then the same on a copy with the other.
func inOneQueue(w *world) {
	for _, dir := range []string{root, otherRoot} {
		w := w.fork()
		value(value(core.Open(dir, &core.OpenOptions{System: w.sys})).Recover(ctx, nil))
		here, there := w.jobs(outsider), value(judge.Survey(w.process, otherRoot)).Files
		if len(here)+len(there) != 1 {
			failf("after using %s the job is at %v and %v", dir, here, there)
		}
		agree("the move", w.mutated(), len(there) == 1)
		if len(there) == 1 {
			w.checkForgotten()
		}
	}
}

// leaseOutsider keeps the lease out of the ledger too.
func leaseOutsider(w *world) {
	w.leases = append(w.leases, &ledger.Held{Lease: value(w.q.LeaseID(ctx, w.ids["job"], leaseTime))})
}

func move(w *world) { w.mutate(func(id core.JobID) error { return w.q.Move(ctx, id, w.other) }) }

var moves = []scenario{
	{name: "move", prepare: steps(makeOther, putOutsider), act: move, verify: inOneQueue},
	{name: "move-dead-member", prepare: steps(makeOther, putDeadMember), act: move, tidy: dismiss,
		verify: func(w *world) {
			inOneQueue(w)
			w.checkKey(w.useQueue())
			w.checkFollower(true)
		}},
	{name: "remove-moved-member", prepare: steps(makeOther, putDeadMember, move), act: removeUnticketed,
		excuses: []error{core.ErrNotFound}, tidy: dismiss, verify: func(w *world) {
			w.open()
			if w.told["remove"] != ledger.Unknown {
				w.checkFollower(w.told["remove"] == ledger.NotCommitted)
			}
		}},
	{name: "move-leased", prepare: steps(makeOther, putOutsider, leaseOutsider), verify: inOneQueue, act: func(w *world) {
		w.mutate(func(core.JobID) error { return w.leases[0].Lease.Move(w.other) })
	}},
}

func pop(w *world) {
	w.next()
	end := w.beginOnSubject("")
	_, payload, err := w.q.TryPop(ctx)
	end(w.ids["job"], err)
	if w.report(err, nil) {
		must(payload.Close())
	}
}

func poppedOnce(w *world) {
	jobs := w.jobs(outsider)
	if len(jobs) != 1 {
		failf("the job is at %v", jobs)
	}
	agree("the pop", w.mutated(), jobs[0].State == names.Receipt)
}

func leaseMany(w *world) {
	w.next()
	ends := []func(*core.Lease, error) *ledger.Held{w.beginClaim(), w.beginClaim()}
	leases, err := w.q.TryLeaseMany(ctx, len(ends), leaseTime)
	w.report(err, nil)
	for i, end := range ends {
		if i < len(leases) {
			end(leases[i], nil)
		} else if ledger.OutcomeOf(err) != ledger.Unknown {
			end(nil, core.ErrEmpty)
		} else if i == len(leases) { // the error has one ticket, and any other claim stays unknown
			end(nil, err)
		}
	}
}

var takings = []scenario{
	{name: "pop", prepare: putOutsider, act: pop, verify: poppedOnce, spareBarrier: true},
	{name: "lease-many", prepare: steps(warm, put(nil), put(nil)), act: leaseMany},
}
