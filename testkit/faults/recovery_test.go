package faults

import (
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
)

// twins cuts the power in the middle of step, at a moment that leaves a job both its names. A journal
// never does, and there the step is simply done.
func twins(step func(*world)) func(*world) {
	return func(w *world) {
		var found *world
		w.during(func(c *hook.Call) error {
			if found == nil && c.Op == hook.Sync {
				for state := range w.machine.CrashStates() {
					other := newWorld(state, w.clone())
					if slices.ContainsFunc(other.survey().Files, func(f judge.File) bool { return f.Links > 1 }) {
						found = other
						break
					}
				}
			}
			return c.Run()
		}, step)
		if found == nil {
			w.reboot()
		} else {
			w.promises = found.promises
			w.moveTo(found.machine)
		}
		w.open()
	}
}

// abandonTemp leaves the temporary file of a process that was killed.
func abandonTemp(w *world) {
	value(w.q.Batch().Enqueue(ctx, w.payload(0), nil))
	w.process.Kill()
	w.moveTo(w.machine)
	w.open()
}

var recovering = []scenario{
	{name: "recover-idle", housekeeping: true, act: recoverAll},
	{name: "recover-reap", housekeeping: true, prepare: steps(lease, put(oneTry), claim, wait(2*leaseTime)),
		act: recoverAll},
	{name: "recover-promote-and-prune", housekeeping: true, prepare: steps(put(later), wait(5*time.Minute)),
		act: recoverAll},
	{name: "recover-temp", housekeeping: true, prepare: abandonTemp, act: recoverAll},
	{name: "recover-after-reboot", housekeeping: true, prepare: steps(lease, reboot, open), act: recoverAll},
	{name: "recover-out-of-budget", housekeeping: true, prepare: steps(lease, lease, wait(2*leaseTime)),
		act: func(w *world) { w.recover(&core.RecoverOptions{MaxOps: 1}) }},
	{name: "merge-acked", housekeeping: true, prepare: steps(lease, twins(ack), put(nil)), act: claim},
	{name: "merge-claimed", housekeeping: true, prepare: steps(put(nil), twins(claim)), act: claim},
	{name: "merge-put", housekeeping: true, prepare: twins(put(nil)), act: recoverAll},
}

var resolving = []scenario{
	{name: "resolve-put", poisoned: true, prepare: failing("ready/", put(nil)), act: stabilize},
	{name: "resolve-claim", poisoned: true, prepare: steps(put(nil), failing("ready/", claim)), act: stabilize},
	{name: "resolve-ack", poisoned: true, prepare: steps(lease, failing("ready/", ack)), act: stabilize},
	{name: "resolve-ack-destination", poisoned: true, prepare: steps(warm, lease, failing("receipts/", ack)),
		act: stabilize},
}

// killedAt goes on in a new process from just before the first fsync of a path with this prefix.
func killedAt(prefix string, step func(*world)) func(*world) {
	return func(w *world) {
		var left *world
		wanted := w.fsyncOf(prefix)
		w.during(func(c *hook.Call) error {
			if left == nil && wanted(c) {
				left = w.fork()
			}
			return c.Run()
		}, step)
		if left == nil {
			failf("there was no fsync of %s", prefix)
		}
		w.promises, w.inherited = left.promises, true
		w.moveTo(left.machine)
		w.open()
	}
}

// What is visible need not be durable: these build on the unsynced work of a process that was killed.
var inheriting = []scenario{
	{name: "inherit-watermark", prepare: steps(warm, wait(time.Minute), killedAt("control", put(nil))), act: put(nil)},
	{name: "inherit-directory", prepare: killedAt("delayed", put(later)), act: put(later)},
	{name: "inherit-job", housekeeping: true, prepare: killedAt("ready/", put(nil)), act: claim},
	{name: "inherit-intent", housekeeping: true, prepare: killedAt("ready/", putKeyed), act: putKeyed,
		resume: repeatKeyed},
}

func compact(w *world) {
	w.next()
	_, err := w.q.CompactReceipts(ctx)
	w.report(err, nil)
}

func outliveReceipts(w *world) {
	w.machine.Advance(8 * 24 * time.Hour)
	w.receiptsExpire = true
}

// leaves requires that a step which ends well leaves this many compact receipts, and nothing else.
func leaves(compacted int, step func(*world)) func(*world) {
	return func(w *world) {
		step(w)
		files := w.survey().Files
		rest := slices.DeleteFunc(slices.Clone(files), func(f judge.File) bool { return f.Compact })
		if w.excuses == nil && (len(rest) > 0 || len(files) != compacted) {
			failf("what is left is %v", files)
		}
	}
}

func expiredOnRecord(w *world) {
	if len(w.survey().Files) == 0 {
		w.checkForgotten()
	}
}

// fillDisk leaves no block and no inode free.
func fillDisk(w *world) {
	w.machine.SetLimits(w.machine.Usage())
	w.receiptsExpire = true
}

var receipts = []scenario{
	{name: "ack-on-a-full-disk", housekeeping: true, prepare: steps(lease, wait(time.Minute/2), fillDisk), act: ack,
		excuses: []error{core.ErrNoSpace}},
	{name: "receipt-compact", housekeeping: true, prepare: steps(lease, ack, wait(2*time.Minute)),
		act: leaves(1, compact)},
	{name: "receipt-compact-unjournaled", housekeeping: true, prepare: steps(unjournaled, lease, ack, wait(2*time.Minute)),
		act: leaves(1, compact)},
	{name: "receipt-expire", housekeeping: true, prepare: steps(lease, ack, outliveReceipts), act: leaves(0, recoverAll),
		verify: expiredOnRecord},
	{name: "receipt-expire-unsynced", housekeeping: true, prepare: steps(lease, killedAt("ready/", ack), outliveReceipts),
		act: leaves(0, recoverAll), verify: expiredOnRecord},
	{name: "receipt-expire-member", housekeeping: true,
		prepare: steps(putMember, putFollower, claim, ack, outliveReceipts), act: recoverAll, verify: followsItsGroup},
}
