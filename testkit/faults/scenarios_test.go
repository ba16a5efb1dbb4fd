package faults

import (
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

func scenarios() []scenario {
	return slices.Concat(opening, putting, claiming, settling, batching, recovering, resolving, inheriting, receipts,
		results,
		keys, groups, limits, atomics, moves, takings, removals, requeues, interruptions, settings, repairs,
		schedules, caps, orders, rates, expiries, keysUntilLeased, sequencing)
}

// steps runs one after another.
func steps(list ...func(*world)) func(*world) {
	return func(w *world) {
		for _, step := range list {
			step(w)
		}
	}
}

var (
	warm      = (*world).warm
	open      = (*world).open
	reboot    = (*world).reboot
	stabilize = (*world).stabilize
	later     = &core.JobOptions{Delay: 30 * time.Second}
	oneTry    = &core.JobOptions{MaxAttempts: 1}
	lease     = steps(put(nil), claim)
)

// large is beyond the size that is read in one call.
const large = 9 << 10

// long is beyond the size that is written in one call.
const long = 513 << 10

func put(options *core.JobOptions) func(*world) { return func(w *world) { w.put(options) } }
func putLarge(w *world)                         { w.putSized(large, nil) }
func claim(w *world)                            { w.claim() }
func ack(w *world)                              { w.ack(w.leases[0]) }
func recoverAll(w *world)                       { w.recover(nil) }
func wait(d time.Duration) func(*world)         { return func(w *world) { w.machine.Advance(d) } }

func settle(action ledger.Op, call func(*core.Lease) error) func(*world) {
	return func(w *world) { w.settle(w.leases[0], action, nil, call) }
}

func failing(prefix string, step func(*world)) func(*world) {
	return func(w *world) { w.failing(prefix, step) }
}

// ifOpen skips a step when a fault has left no handle.
func ifOpen(step func(*world)) func(*world) {
	return func(w *world) {
		if w.q != nil {
			step(w)
		}
	}
}

func initialize(name string, options core.InitOptions) scenario {
	create := func(w *world) { w.create(options) }
	return scenario{name: name, bare: true, act: steps(create, ifOpen(put(nil))), resume: create}
}

var opening = []scenario{
	initialize("init", core.InitOptions{}),
	initialize("init-shared", core.InitOptions{Shared: true}),
	{name: "open", prepare: steps(put(nil), (*world).close), act: open},
}

// unjournaled turns on the care that core takes on ext4 without a journal.
func unjournaled(w *world) {
	w.unjournaled = true
	w.open()
}

var putting = []scenario{
	{name: "put-unjournaled", prepare: steps(unjournaled, warm, wait(time.Minute)), act: put(nil)},
	{name: "put", prepare: warm, act: put(nil)},
	{name: "put-first", prepare: steps(reboot, open), act: put(nil)},
	{name: "put-long", prepare: warm, act: func(w *world) { w.putSized(long, nil) }},
	{name: "put-delayed", act: put(later)},
	{name: "put-advancing-watermark", prepare: steps(warm, wait(time.Minute)), act: put(nil)},
}

// putCorrupt adds a job, unknown to the ledger, whose payload does not match its digest.
func putCorrupt(w *world) {
	w.damage(value(w.q.Inspect(ctx, value(w.q.Enqueue(ctx, w.payload(0), nil)))).Path)
}

func (w *world) damage(file string) {
	data := w.read(file)
	data[len(data)-1] ^= 1
	w.write(file, data)
	w.damaged = append(w.damaged, string(data))
}

var claiming = []scenario{
	{name: "claim", prepare: steps(warm, put(nil)), act: claim},
	{name: "claim-first", prepare: steps(put(nil), open), act: claim},
	{name: "claim-large", prepare: putLarge, act: claim},
	{name: "claim-empty", prepare: warm, act: claimNothing},
	{name: "claim-waiting", prepare: put(nil), act: func(w *world) {
		w.put(nil)
		w.claimBy(nil, func() (*core.Lease, error) { return w.q.Lease(ctx, leaseTime) })
	}},
	{name: "claim-by-id", prepare: func(w *world) { w.ids["job"] = w.put(nil) }, act: func(w *world) {
		w.claimBy(nil, func() (*core.Lease, error) { return w.q.LeaseID(ctx, w.ids["job"], leaseTime) })
	}},
	{name: "claim-reaping", housekeeping: true, prepare: steps(lease, wait(2*leaseTime)), act: claim},
	{name: "claim-promoting", housekeeping: true, prepare: steps(put(later), wait(time.Minute)), act: claim},
	{name: "claim-past-corrupt", housekeeping: true, prepare: steps(putCorrupt, put(nil)), act: claim},
}

// attach replaces the lease with one that a new handle has read from JSON.
func attach(w *world) {
	handle := value(w.leases[0].Lease.Handle())
	w.open()
	w.leases[0].Lease = value(w.q.Attach(handle))
}

// overtake leases the job anew on the same attempt, so that only the token tells the two apart.
var overtake = steps(lease, settle(ledger.Release, (*core.Lease).Release), claim)

func stale(action ledger.Op, call func(*core.Lease) error) func(*world) {
	return func(w *world) { w.settle(w.leases[0], action, core.ErrLeaseLost, call) }
}

func renew(l *core.Lease) error { return l.Renew(2 * leaseTime) }

var settling = []scenario{
	{name: "ack", prepare: steps(warm, lease), act: ack},
	{name: "ack-first", prepare: steps(lease, attach), act: ack},
	{name: "ack-large", prepare: steps(putLarge, claim), act: ack},
	{name: "ack-repeated", prepare: steps(lease, ack), act: ack},
	{name: "ack-after-unknown", act: ack,
		prepare: steps(lease, failing("ready/", ack), func(w *world) { must(w.q.Reopen()) })},
	{name: "ack-stale", prepare: overtake, act: stale(ledger.Ack, (*core.Lease).Ack)},
	{name: "renew", prepare: steps(warm, lease), act: settle(ledger.Renew, renew)},
	{name: "renew-stale", prepare: overtake, act: stale(ledger.Renew, renew)},
	{name: "retry", prepare: steps(warm, lease), act: settle(ledger.Retry, (*core.Lease).Retry)},
	{name: "retry-later", prepare: lease,
		act: settle(ledger.Retry, func(l *core.Lease) error { return l.RetryAfter(time.Minute) })},
	{name: "retry-exhausted", prepare: steps(put(oneTry), claim), act: settle(ledger.Retry, (*core.Lease).Retry)},
	{name: "release", prepare: steps(warm, lease), act: settle(ledger.Release, (*core.Lease).Release)},
	{name: "snooze", prepare: lease,
		act: settle(ledger.Release, func(l *core.Lease) error { return l.Snooze(time.Minute) })},
	{name: "bury", prepare: lease, act: settle(ledger.Bury, bury)},
}

func puts(begin func(*core.Queue) *core.Batch) func(*world) {
	return func(w *world) {
		b := w.batch(begin(w.q))
		b.put(nil)
		b.put(nil)
		b.put(nil)
		b.commit()
	}
}

func mixed(begin func(*core.Queue) *core.Batch) func(*world) {
	return func(w *world) {
		b := w.batch(begin(w.q))
		b.settle(w.leases[0], ledger.Ack, (*core.Batch).Ack)
		b.claim()
		b.settle(w.leases[1], ledger.Retry, (*core.Batch).Retry)
		b.put(later)
		b.commit()
	}
}

var batching = []scenario{
	{name: "batch-put", prepare: warm, act: puts((*core.Queue).Batch)},
	{name: "batch-mixed", prepare: steps(lease, lease, put(nil)), act: mixed((*core.Queue).Batch)},
	{name: "deferred-put", prepare: warm, act: puts((*core.Queue).Deferred)},
	{name: "deferred-mixed", prepare: steps(lease, lease, put(nil)), act: mixed((*core.Queue).Deferred)},
}
