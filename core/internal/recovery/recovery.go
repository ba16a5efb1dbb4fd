// Package recovery does a queue's housekeeping in bounded passes. A pass resumes where the last one stopped,
// in any process, and may be killed at any point.
package recovery

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/names"
)

// maxErrors bounds how many failures one pass reports.
const maxErrors = 8

// CursorPath holds the place at which a pass ran out of budget. It may be deleted at any time.
var CursorPath = names.Path{Dir: records.Dir, File: "recovery"}

type cursor struct {
	Phase string `json:"phase"`
	From  string `json:"from"` // a place in the phase's own order
	// Boot is when it was saved. A crash leaves work for every phase, so the next boot starts afresh.
	Boot names.BootID `json:"boot"`
}

// Budget bounds a pass. It always does one step, so that it cannot be starved.
type Budget struct {
	Ops  int
	Time time.Duration
	// SkipIfBusy leaves the work to whoever has the recovery lock, instead of waiting for it.
	SkipIfBusy bool
}

// DefaultBudget is that of a worker's passes too.
var DefaultBudget = Budget{Ops: 1000, Time: 100 * time.Millisecond}

// Report says what a pass did.
type Report struct {
	Reaped, Promoted, Dead, TempDeleted, Compacted, Expired int
	Ops                                                     int
	Exhausted                                               bool
	// Ended has the jobs whose leases have ended with the rules not told.
	Ended []names.JobID
}

// Phase is one kind of work. Run returns early, with nil, once [Pass.Stop] says so.
type Phase struct {
	Name string
	Run  func(*Pass) error
	When func(settings.Settings) bool // nil for always
}

// Pass is one run through the phases.
type Pass struct {
	*queuedir.Dir
	Ctx   context.Context
	Floor uint64
	// From is the place that the phase gave to Stop last time, or "" to start at the beginning.
	From string
	Report

	budget   Budget
	started  time.Duration
	moved    bool   // whether the pass has got anywhere
	asked    string // the last place given to Stop
	failures []error
	settings *settings.Settings
	due      []string // see dueBuckets
}

// JobPhases returns the work that makes jobs ready.
func JobPhases() []Phase { return []Phase{{Name: "reap", Run: reap}, {Name: "promote", Run: promote}} }

// CleanupPhases returns the work that removes abandoned files and empty directories.
func CleanupPhases() []Phase {
	return []Phase{{Name: "temp", Run: sweepTemp}, {Name: "prune", Run: prune}}
}

// Run makes one pass. A failure in one place does not stop the rest, and is reported at the end.
func Run(ctx context.Context, d *queuedir.Dir, phases []Phase, budget Budget) (Report, error) {
	return locked(ctx, d, budget, func(p *Pass) { p.resume(phases) })
}

// RunAside is Run from the beginning, and leaves the place at which Run goes on as it is.
func RunAside(ctx context.Context, d *queuedir.Dir, phases []Phase, budget Budget) (Report, error) {
	return locked(ctx, d, budget, func(p *Pass) { p.through(phases) })
}

// RunNow is RunAside for a caller that has the floor, and has the recovery lock if its phases need that.
func RunNow(ctx context.Context, d *queuedir.Dir, floor uint64, phases []Phase, budget Budget) (Report, error) {
	return run(ctx, d, floor, budget, func(p *Pass) { p.through(phases) })
}

func locked(ctx context.Context, d *queuedir.Dir, budget Budget, do func(*Pass)) (Report, error) {
	if err := d.Disk.Healthy(); err != nil {
		return Report{}, err
	}
	if err := d.Store.MergeOncePerBoot(ctx); err != nil {
		return Report{}, err
	}
	floor, err := d.Wall.Floor(ctx)
	if err != nil {
		return Report{}, err
	}
	lock, locked := d.Store.TryLockRecovery()
	if !locked && budget.SkipIfBusy {
		return Report{}, nil
	}
	if !locked {
		if lock, err = d.Store.LockRecovery(ctx); err != nil {
			return Report{}, err
		}
	}
	defer lock.Close()
	return run(ctx, d, floor, budget, do)
}

func run(ctx context.Context, d *queuedir.Dir, floor uint64, budget Budget, do func(*Pass)) (Report, error) {
	p := &Pass{Ctx: ctx, Dir: d, Floor: floor, budget: budget, started: d.Sys.Boottime()}
	do(p)
	failure := errors.Join(p.failures...)
	if err := ctx.Err(); err != nil && !errors.Is(failure, err) { // a failure can say what was waited for
		return p.Report, err
	}
	return p.Report, failure
}

// through returns the name of the phase in which the budget ran out, if it did.
func (p *Pass) through(phases []Phase) string {
	for _, phase := range phases {
		if phase.When == nil || phase.When(p.currentSettings()) {
			p.Fail(phase.Run(p))
		}
		if p.Exhausted {
			return phase.Name
		}
		p.From = ""
	}
	return ""
}

// currentSettings reads them once in a pass.
func (p *Pass) currentSettings() settings.Settings {
	if p.settings == nil {
		current, err := p.Settings.Get()
		p.Fail(err)
		p.settings = &current
	}
	return *p.settings
}

func (p *Pass) resume(phases []Phase) {
	saved, _ := records.Read[cursor](p.Records, CursorPath)
	if saved.Boot != p.Boot {
		saved = cursor{}
	}
	first := slices.IndexFunc(phases, func(phase Phase) bool { return phase.Name == saved.Phase })
	if first >= 0 {
		p.From = saved.From
	}
	if stopped := p.through(phases[max(first, 0):]); p.Exhausted {
		// If this fails, on a full disk for one, the next pass goes over the same ground.
		_ = records.Write(p.Records, CursorPath, cursor{stopped, p.From, p.Boot}, executor.Advisory)
		return
	}
	if saved != (cursor{}) {
		p.Fail(p.Disk.Unlink(CursorPath))
	}
	// The cursor may be days old, so what it skipped gets the rest of the budget. Only running out of
	// operations calls for another pass: time can run out on every one.
	p.through(phases[:first+1])
	p.Exhausted = p.Exhausted && p.Ops >= p.budget.Ops
}

// Stop is asked before each step. If it says so, the next pass starts From place.
func (p *Pass) Stop(place string) bool {
	if p.Exhausted {
		return true
	}
	spent := p.Ops >= p.budget.Ops || p.Sys.Boottime()-p.started >= p.budget.Time
	p.moved = p.moved || p.Ops > 0 || p.asked != "" && p.asked != place
	if p.moved && spent || p.Ctx.Err() != nil {
		p.Exhausted, p.From = true, place
	}
	p.asked = place
	return p.Exhausted
}

// Room returns how many more operations the budget has, and at least one.
func (p *Pass) Room() int { return max(p.budget.Ops-p.Ops, 1) }

// Fail notes an error for the end of the pass, unless it is nil or says that a name is gone.
func (p *Pass) Fail(err error) {
	if errs.IgnoreAbsent(err) != nil && len(p.failures) < maxErrors {
		p.failures = append(p.failures, err)
	}
}

// Each visits sorted places, from where the last pass stopped, for as long as the budget lasts.
// visit may call Stop with its place, or with one that begins with it, to be visited again.
func (p *Pass) Each(places []string, visit func(place string) error) {
	resume := p.From
	for _, place := range places {
		if place < resume && !strings.HasPrefix(resume, place) {
			continue
		}
		if p.Stop(max(place, resume)) {
			return
		}
		p.Fail(visit(place))
	}
}

// Then returns the report of this pass and a later one together.
func (r Report) Then(later Report) Report {
	return Report{
		r.Reaped + later.Reaped, r.Promoted + later.Promoted, r.Dead + later.Dead, r.TempDeleted + later.TempDeleted,
		r.Compacted + later.Compacted, r.Expired + later.Expired, r.Ops + later.Ops, later.Exhausted,
		append(r.Ended, later.Ended...),
	}
}
