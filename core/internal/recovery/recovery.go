// Package recovery keeps a queue tidy in bounded passes. A pass resumes where the last one stopped,
// in any process, and may be killed at any point.
package recovery

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// maxErrors bounds how many failures one pass reports.
const maxErrors = 8

// CursorPath holds the place at which a pass ran out of budget. It may be deleted at any time.
var CursorPath = names.Path{Dir: store.ExtDir, File: "recovery"}

const cursorVersion = 1

type cursor struct {
	Version int    `json:"version"`
	Phase   string `json:"phase"`
	From    string `json:"from"` // a place in the phase's own order
	// Boot is when it was saved. A crash leaves work for every phase, so the next boot starts afresh.
	Boot names.BootID `json:"boot"`
}

// Budget bounds a pass. It always does one step, so that it cannot be starved.
type Budget struct {
	Ops  int
	Time time.Duration
}

// Report says what a pass did.
type Report struct {
	Reaped, Promoted, Dead, TempDeleted, Compacted, Expired int
	Ops                                                     int
	Exhausted                                               bool
}

// Phase is one kind of work. Run returns early, with nil, once [Pass.Stop] says so.
type Phase struct {
	Name string
	Run  func(*Pass) error
}

// Pass is one run through the phases.
type Pass struct {
	Ctx   context.Context
	Store *store.Store
	Floor uint64
	// From is the place that the phase gave to Stop last time, or "" to start at the beginning.
	From string
	Report

	budget   Budget
	started  time.Duration
	moved    bool   // whether the pass has got anywhere
	asked    string // the last place given to Stop
	failures []error
	due      []string // see dueBuckets
}

// JobPhases returns the work that makes jobs ready.
func JobPhases() []Phase { return []Phase{{"reap", reap}, {"promote", promote}} }

// LitterPhases returns the work that removes abandoned files and empty directories.
func LitterPhases() []Phase { return []Phase{{"temp", sweepTemp}, {"prune", prune}} }

// Run makes one pass. A failure in one place does not stop the rest, and is reported at the end.
func Run(ctx context.Context, s *store.Store, phases []Phase, budget Budget) (Report, error) {
	return locked(ctx, s, budget, func(p *Pass) { p.resume(phases) })
}

// RunAside is Run from the beginning, and leaves the place at which Run goes on as it is.
func RunAside(ctx context.Context, s *store.Store, phases []Phase, budget Budget) (Report, error) {
	return locked(ctx, s, budget, func(p *Pass) { p.through(phases) })
}

// RunHeld is RunAside for a caller that has the recovery lock, and has just recorded the floor.
func RunHeld(ctx context.Context, s *store.Store, floor uint64, phases []Phase, budget Budget) (Report, error) {
	return run(ctx, s, floor, budget, func(p *Pass) { p.through(phases) })
}

func locked(ctx context.Context, s *store.Store, budget Budget, do func(*Pass)) (Report, error) {
	if err := s.Disk.Healthy(); err != nil {
		return Report{}, err
	}
	if err := s.MergeOncePerBoot(ctx); err != nil {
		return Report{}, err
	}
	floor, err := s.Floor(ctx) // first, because making room for it may need the lock
	if err != nil {
		return Report{}, err
	}
	lock, err := s.LockRecovery(ctx)
	if err != nil {
		return Report{}, err
	}
	defer lock.Close()
	return run(ctx, s, floor, budget, do)
}

func run(ctx context.Context, s *store.Store, floor uint64, budget Budget, do func(*Pass)) (Report, error) {
	p := &Pass{Ctx: ctx, Store: s, Floor: floor, budget: budget, started: s.Sys.Boottime()}
	do(p)
	if err := ctx.Err(); err != nil {
		return p.Report, err
	}
	return p.Report, errors.Join(p.failures...)
}

// through returns the name of the phase in which the budget ran out, if it did.
func (p *Pass) through(phases []Phase) string {
	for _, phase := range phases {
		if p.Fail(phase.Run(p)); p.Exhausted {
			return phase.Name
		}
		p.From = ""
	}
	return ""
}

func (p *Pass) resume(phases []Phase) {
	saved := loadCursor(p.Store)
	first := slices.IndexFunc(phases, func(phase Phase) bool { return phase.Name == saved.Phase })
	if first >= 0 {
		p.From = saved.From
	}
	if stopped := p.through(phases[max(first, 0):]); p.Exhausted {
		saveCursor(p.Store, cursor{cursorVersion, stopped, p.From, p.Store.Disk.Boot})
		return
	}
	if saved != (cursor{}) {
		p.Fail(p.Store.Disk.Unlink(CursorPath))
	}
	// The cursor may be days old, so what it skipped gets the rest of the budget. Only running out of
	// operations calls for another pass: time can run out on every one.
	p.through(phases[:first+1])
	p.Exhausted = p.Exhausted && p.Ops >= p.budget.Ops
}

func loadCursor(s *store.Store) (c cursor) {
	if data, err := s.Disk.ReadFile(CursorPath); err != nil || json.Unmarshal(data, &c) != nil || c.Version != cursorVersion || c.Boot != s.Disk.Boot {
		return cursor{}
	}
	return c
}

// saveCursor may fail, on a full disk for one: the next pass then goes over the same ground.
func saveCursor(s *store.Store, c cursor) {
	if data, err := json.Marshal(c); err == nil {
		_ = s.Disk.WriteFile(CursorPath, data, executor.Advisory)
	}
}

// Stop is asked before each step. If it says so, the next pass starts From place.
func (p *Pass) Stop(place string) bool {
	if p.Exhausted {
		return true
	}
	spent := p.Ops >= p.budget.Ops || p.Store.Sys.Boottime()-p.started >= p.budget.Time
	if p.moved = p.moved || p.Ops > 0 || p.asked != "" && p.asked != place; p.moved && spent || p.Ctx.Err() != nil {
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
