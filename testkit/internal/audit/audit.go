// Package audit checks a queue that has crashed against the ledger of its workload.
package audit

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
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/workload"
)

// Kind is a way to break a promise.
type Kind string

// The kinds of finding.
const (
	Lost       Kind = "lost"        // a committed job has no intact file
	Altered    Kind = "altered"     // a job's name leads to something else than was put
	Undone     Kind = "undone"      // a committed transition was rolled back
	Revived    Kind = "revived"     // an acked or buried job came back
	Phantom    Kind = "phantom"     // what was refused or never asked for has happened
	TwoHolders Kind = "two holders" // leases on one job overlapped
	TwoStates  Kind = "two states"  // recovery left a job with two names
	WrongKey   Kind = "wrong key"   // a key has two jobs, or blocks with none behind it
	OverLimit  Kind = "over limit"  // more jobs were leased at once than their limit allows
	Early      Kind = "early"       // a job did not wait for its group
	Unclean    Kind = "unclean"     // the deep check complains
	Stray      Kind = "stray"       // there is a file that is not the queue's
	Unusable   Kind = "unusable"    // the queue does not open, recover or drain
)

// Finding is one broken promise.
type Finding struct {
	Kind   Kind
	Job    ledger.Tag // empty if it is not about one job
	Detail string
}

func (f Finding) String() string { return fmt.Sprintf("%s: %s %s", f.Kind, f.Job, f.Detail) }

// Audit is the check of one queue against one ledger.
type Audit struct {
	Findings []Finding
	Jobs     int  // intact on the disk before recovery
	TwoNames int  // of those, how many had two names
	Stranded bool // a job is missing, but was excused

	dir         string
	jobs        map[ledger.Tag]ledger.History
	tags        map[string]ledger.Tag // by job id
	allPuts     []ledger.Entry        // in order of tag
	excused     map[ledger.Tag]bool
	skipped     atomic.Int64 // ns that the clock has been put forward
	initialised bool
	repaired    bool
	crashed     time.Duration // by the ledger's clock
}

// New prepares to check the queue in dir, given the entries up to its crash.
func New(dir string, entries []ledger.Entry) *Audit {
	a := &Audit{dir: dir, jobs: ledger.Histories(entries), tags: map[string]ledger.Tag{}, crashed: time.Duration(len(entries)) * ledger.Tick}
	a.excused = map[ledger.Tag]bool{}
	for _, tag := range slices.Sorted(maps.Keys(a.jobs)) {
		a.allPuts = append(a.allPuts, a.jobs[tag].Put())
	}
	a.initialised = a.jobs[""].Promised(ledger.Init)
	for _, e := range entries {
		if e.ID != "" {
			a.tags[e.ID] = e.Job
		}
	}
	return a
}

func (a *Audit) report(kind Kind, job ledger.Tag, format string, args ...any) {
	if f := (Finding{kind, job, fmt.Sprintf(format, args...)}); !slices.Contains(a.Findings, f) {
		a.Findings = append(a.Findings, f)
	}
}

// Run makes every check. It recovers and drains the queue, which nothing else may be using.
func (a *Audit) Run(ctx context.Context, reboots int) {
	before := a.inspect()
	q, err := workload.Open(a.dir, a.Machine(reboots))
	if err != nil {
		a.report(Unusable, "", "%v", err)
		return
	}
	defer func() {
		if err := q.Close(); err != nil {
			a.report(Unusable, "", "%v", err)
		}
	}()
	if reboots == 0 { // first finish the round of recovery that the workload had begun
		err = recoverBoth(ctx, q)
	}
	if err = errors.Join(err, recoverBoth(ctx, q)); err != nil {
		a.report(Unusable, "", "%v", err)
		return
	}
	after := a.scan()
	a.judgeDisk(after)
	a.judgeRecovery(before, after)
	a.judgeAtomic(after)
	a.judgeRequeues(after)
	for _, dir := range workload.Dirs(a.dir) {
		a.deepCheck(ctx, dir, reboots)
	}
	a.drain(ctx, q, after, a.repeatKeyedPuts(ctx, q.First, after))
}

// Repair runs `steadq fsck --repair`, after which Run tolerates files in quarantine. A job that is
// nowhere else still counts as lost.
func (a *Audit) Repair(ctx context.Context, reboots int) {
	a.repaired = true
	for _, dir := range workload.Dirs(a.dir) {
		if _, err := core.Fsck(ctx, dir, &core.FsckOptions{Repair: true, System: a.Machine(reboots)}); err != nil {
			a.report(Unusable, "", "repair: %v", err)
		}
	}
}

// Recover only opens the queue and recovers it, and judges nothing.
func Recover(ctx context.Context, dir string, system fslinux.System) error {
	q, err := workload.Open(dir, system)
	if err != nil {
		return err
	}
	return errors.Join(recoverBoth(ctx, q), q.Close())
}

// inspect checks the queue as the crash left it: reaping raises generations, and so could hide a rollback.
func (a *Audit) inspect() snapshot {
	a.judgeLedger()
	if !a.initialised {
		return nil
	}
	found := a.scan()
	a.judgeDisk(found)
	a.Jobs = len(found)
	for _, files := range found {
		if len(files) > 1 {
			a.TwoNames++
		}
	}
	return found
}

// downtime is long enough for every lease, delay and temporary file to be over, and short enough for
// every receipt to be kept.
const downtime = 25 * time.Hour

// Machine is the one that wakes after the crash.
func (a *Audit) Machine(reboots int) workload.Machine {
	woke := time.Now()
	elapsed := func() time.Duration {
		return a.crashed + downtime + time.Since(woke) + time.Duration(a.skipped.Load())
	}
	return workload.Machine{System: unsynced{fslinux.Kernel()}, Elapsed: elapsed, Reboots: reboots}
}

// unsynced saves the cost of barriers, since nothing crashes during an audit.
type unsynced struct{ fslinux.System }

func (unsynced) Sync(fslinux.FD) error           { return nil }
func (unsynced) StartWriteback(fslinux.FD) error { return nil }

func recoverBoth(ctx context.Context, q workload.Queues) error {
	if err := recoverFully(ctx, q.First); err != nil {
		return err
	}
	return recoverFully(ctx, q.Other)
}

func recoverFully(ctx context.Context, q *core.Queue) error {
	const passes = 1000
	for range passes {
		if report, err := q.Recover(ctx, &core.RecoverOptions{MaxOps: 10_000, MaxTime: time.Minute}); err != nil || !report.Exhausted {
			return err
		}
	}
	return fmt.Errorf("recovery has not finished after %d passes", passes)
}

// deepCheck takes even a warning for a finding.
func (a *Audit) deepCheck(ctx context.Context, dir string, reboots int) {
	report, err := core.Fsck(ctx, dir, &core.FsckOptions{Deep: true, System: a.Machine(reboots), Found: func(f core.Finding) {
		kind := Unclean
		if f.Kind == "stray_file" {
			kind = Stray
		}
		a.report(kind, "", "%s: %s (%s)", f.Path, f.Kind, f.Detail)
	}})
	if err != nil {
		a.report(Unclean, "", "%v", err)
	}
	if report.Quarantined > 0 && !a.repaired {
		a.report(Unclean, "", "%d files are in quarantine", report.Quarantined)
	}
}
