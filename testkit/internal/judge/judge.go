// Package judge holds a queue to the promises in a ledger, on the simulator and on a real disk alike.
//
// A trial reads every byte as the crash left it, recovers, runs the deep check, puts each key again, and
// leases and acks all that is left. It enters its own calls in a copy of the ledger, and applies every
// rule again after each of those stages. The rules are in four files: calls.go for what callers were
// told, files.go for what is on disk, results.go, and coordination.go for keys, limits, groups and atomic batches.
package judge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// Options adjust a trial. The zero value is the strictest.
type Options struct {
	// Other is the queue that jobs are moved to, if there is one.
	Other string
	// SkipRecovery goes straight to leasing, as a user does who never runs Recover.
	SkipRecovery bool
	// MidRecovery first lets a round of recovery finish that was begun before the clock jumped.
	MidRecovery bool
	// ReceiptsExpire allows an acknowledged job to be gone, for a test that passes the retention.
	ReceiptsExpire bool
	// Unchecked is for a filesystem without a journal on which e2fsck has not run. Recovery and
	// leasing may then fail and leave two names, but must make nothing worse.
	Unchecked bool
	// AllowWarnings lets the deep check warn, as it may of what a failed call could not clear away.
	AllowWarnings bool
	// Repair starts with a repair, and allows files in quarantine. A job that is nowhere else is still lost.
	Repair bool
	// LostAndFound is a directory in which a job may be, if it is whole. See [Verdict].Stranded.
	LostAndFound string
}

// Queue returns the promises that the queue in dir breaks, and the ledger with them. See [Run].
func Queue(l *ledger.Ledger, sys fslinux.System, dir string, options Options) error {
	if err := Run(context.Background(), l, sys, dir, options).Err(); err != nil {
		return fmt.Errorf("%w\nledger:\n%s", err, l)
	}
	return nil
}

// Calls returns the promises that the recorded outcomes break among themselves.
func Calls(l *ledger.Ledger) error {
	t := &trial{ledger: l}
	t.readLedger()
	t.checkCalls()
	return t.Err()
}

// Run tries the queue in dir. It uses the queue up, and sets its clocks forward to do so. Nobody else
// may be using the queue. The ledger does not change.
func Run(ctx context.Context, l *ledger.Ledger, sys fslinux.System, dir string, options Options) *Verdict {
	t := &trial{Options: options, ledger: l.Clone(), sys: &fastForward{System: sys}, dirs: []string{dir}}
	if options.Other != "" {
		t.dirs = append(t.dirs, options.Other)
	}
	t.readLedger()
	t.run(ctx)
	return &t.Verdict
}

type trial struct {
	Options
	Verdict
	ledger *ledger.Ledger
	sys    *fastForward
	dirs   []string

	jobs     map[ledger.Tag]ledger.History
	tags     []ledger.Tag   // of those, in order
	puts     []ledger.Entry // that can have made a job, in order of tag
	byID     map[names.JobID]ledger.Tag
	stranded map[ledger.Tag]bool

	found   snapshot // at the latest look
	boot    string
	settled bool // the queue has been used, which finishes whatever a crash left half done
}

// fastForward is a System whose clocks can be set forward. No crash follows, so it skips the barriers.
type fastForward struct {
	fslinux.System
	ahead atomic.Int64
}

func (f *fastForward) skipped() time.Duration        { return time.Duration(f.ahead.Load()) }
func (f *fastForward) Now() time.Time                { return f.System.Now().Add(f.skipped()) }
func (f *fastForward) Boottime() time.Duration       { return f.System.Boottime() + f.skipped() }
func (*fastForward) Sync(fslinux.FD) error           { return nil }
func (*fastForward) StartWriteback(fslinux.FD) error { return nil }
func (*fastForward) AwaitWriteback(fslinux.FD) error { return nil }

func (t *trial) run(ctx context.Context) {
	t.boot, _ = t.sys.BootID() // if this fails, so will the opening
	if t.Repair {
		t.repair(ctx)
	}
	if t.LostAndFound != "" {
		t.findStranded()
	}
	t.look("before recovery") // reaping raises generations, and so could hide a rollback
	t.Jobs = len(t.found)
	for _, files := range t.found {
		t.TwoNames += min(len(files)-1, 1)
	}

	var queues []*core.Queue
	for _, dir := range t.dirs {
		q, err := core.Open(dir, &core.OpenOptions{System: t.sys, AllowUnsupportedFS: true})
		if t.failed("open", err) {
			return
		}
		defer func() { t.failed("close", q.Close()) }()
		queues = append(queues, q)
	}
	if !t.SkipRecovery && !t.recover(ctx, queues) {
		return
	}
	t.drain(ctx, queues, t.repeatKeys(ctx, queues[0]))
}

// failed reports whether a step has failed, which is a finding unless the options allow it.
func (t *trial) failed(step string, err error) bool {
	if err != nil && (!t.Unchecked || !errors.Is(err, core.ErrCorrupt)) {
		t.report(Unusable, "", "%s: %v", step, err)
	}
	return err != nil
}

func (t *trial) readLedger() {
	entries := t.ledger.Entries()
	t.jobs = ledger.Histories(entries)
	t.tags, t.puts = slices.Sorted(maps.Keys(t.jobs)), nil
	for _, tag := range t.tags {
		if put := t.jobs[tag].Put(); put.Possible() {
			t.puts = append(t.puts, put)
		}
	}
	if t.byID == nil {
		t.byID = map[names.JobID]ledger.Tag{}
	}
	for _, e := range entries {
		if e.Outcome == ledger.Committed && e.ID != ledger.NoID {
			t.byID[e.ID] = e.Job
		}
	}
}

// look reads the disk, and applies every rule that holds at any time.
func (t *trial) look(stage string) {
	t.stage = stage
	t.readLedger()
	t.check(t.scan())
}

func (t *trial) check(found snapshot) {
	before := t.found
	t.found = found
	t.checkCalls()
	t.checkFiles()
	t.checkProgress(before)
	t.checkCoordination()
	t.checkResults()
}

// checkSettled applies the rules that hold once the queue has been used.
func (t *trial) checkSettled() {
	t.settled = !t.Unchecked
	if t.settled {
		t.checkAtomicBatches()
		t.checkRequeues()
	}
}

func (t *trial) repair(ctx context.Context) {
	for _, dir := range t.dirs {
		_, err := core.Fsck(ctx, dir, &core.FsckOptions{Repair: true, System: t.sys})
		t.failed("repair", err)
	}
}

// recover reports whether the trial can go on.
func (t *trial) recover(ctx context.Context, queues []*core.Queue) bool {
	if t.MidRecovery {
		queues = slices.Repeat(queues, 2)
	}
	for _, q := range queues {
		if t.failed("recover", Recover(ctx, q)) && !t.Unchecked {
			return false
		}
	}
	t.look("after recovery")
	t.checkSettled()
	if t.settled {
		t.checkSingleNames()
		t.deepCheck(ctx)
	}
	return true
}

// Recover repeats passes of recovery until one has done all.
func Recover(ctx context.Context, q *core.Queue) error {
	const passes = 1000
	for range passes {
		report, err := q.Recover(ctx, &core.RecoverOptions{MaxOps: 10_000, MaxTime: time.Minute})
		if err != nil || !report.Exhausted {
			return err
		}
	}
	return fmt.Errorf("recovery has not finished after %d passes", passes)
}

// deepCheck asks core's own check, which users will run after a crash.
func (t *trial) deepCheck(ctx context.Context) {
	found := func(f core.Finding) {
		if f.Warning && t.AllowWarnings {
			return
		}
		kind := Unclean
		if f.Kind == "stray_file" {
			kind = Stray
		}
		t.report(kind, "", "deep check: %s: %s (%s)", f.Path, f.Kind, f.Detail)
	}
	for _, dir := range t.dirs {
		if _, err := core.Fsck(ctx, dir, &core.FsckOptions{Deep: true, System: t.sys, Found: found}); err != nil {
			t.report(Unclean, "", "deep check: %v", err)
		}
	}
}
