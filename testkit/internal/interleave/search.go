// Package interleave runs a few actors on the real code in every order, one system call at a time,
// and judges every state that a crash at any of those steps could leave.
//
// The search is depth first and starts afresh for each branch, since goroutines cannot be copied.
// A branch ends when it meets a known state: the same machine, and the same calls and results in
// each process. There is no bound on preemptions.
package interleave

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// Case is a situation to explore.
type Case struct {
	// Machine holds a queue at Dir. Each execution has its own copy.
	Machine *simfs.Machine
	// Setup prepares the queue and adds the actors. It must do the same each time.
	Setup func(*World)
	// IsStep picks the calls before which actors may change places. The default is [Interferes].
	IsStep func(*hook.Call) bool
	// Check, if set, makes further demands of each state that a crash can leave.
	Check func(crashed *simfs.Machine) error
	// Other is the queue that Setup makes for jobs to be moved to, if any.
	Other string
}

// Report counts what a search covered.
type Report struct {
	Schedules   *big.Int // orders of the steps, from start to end
	States      int      // that those orders pass through
	Executions  int
	CrashStates int      // distinct pairs of a disk and the promises made by then
	Outcomes    []string // each distinct list of what the actors returned, sorted
}

// Interferes reports whether the order of a call among those of other processes can matter. The
// rest touch only what is private, or never changes once it has a name.
func Interferes(c *hook.Call) bool {
	switch c.Op {
	case hook.ReadAt, hook.WriteAt, hook.StartWriteback, hook.AwaitWriteback, hook.Close, hook.WatchClose,
		hook.BootID, hook.RealPath, hook.Filesystem, hook.Watch:
		return false
	case hook.OpenDir: // those that init made are never removed
		return strings.Contains(c.Path, "/") && !strings.HasPrefix(c.Path, "ready/")
	case hook.Sync:
		return c.OnDir
	}
	return true
}

type state struct {
	steps []string // what each runnable actor is about to do
	next  []*state // one for each of those that has been tried
	paths *big.Int
}

type crashKey struct {
	disk     simfs.Fingerprint
	promises string
}

type search struct {
	Case
	report   Report
	states   map[digest]*state
	stack    []*state // the branch to follow: at each state, the last choice tried
	crashed  map[crashKey]bool
	judged   map[crashKey]bool
	outcomes map[string]bool
}

// errDiverged calls for a replay, as when goroutines that were woken together ran in another order than before.
var errDiverged = errors.New("the same schedule gave different steps")

// Explore searches until it has tried every schedule, or one breaks a promise.
func Explore(t *testing.T, c Case) (Report, error) {
	const maxReplays = 1000
	// One thread hands over fastest, and wakes goroutines in a steady order.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if c.IsStep == nil {
		c.IsStep = Interferes
	}
	s := &search{Case: c, states: map[digest]*state{}, crashed: map[crashKey]bool{}, judged: map[crashKey]bool{},
		outcomes: map[string]bool{}}
	for {
		err := errDiverged
		for tries := 0; errors.Is(err, errDiverged) && tries < maxReplays; tries++ {
			synctest.Test(t, func(*testing.T) { err = s.execute() })
		}
		s.report.Executions++
		if root := s.backtrack(); err != nil || root != nil {
			if err == nil {
				s.report.Schedules = root.count()
			}
			s.report.States, s.report.CrashStates = len(s.states), len(s.judged)
			s.report.Outcomes = slices.Sorted(maps.Keys(s.outcomes))
			return s.report, err
		}
	}
}

// backtrack turns to the next branch. It returns the first state once there is none.
func (s *search) backtrack() (root *state) {
	for ; len(s.stack) > 0; s.stack = s.stack[:len(s.stack)-1] {
		root = s.stack[len(s.stack)-1]
		if len(root.next) < len(root.steps) {
			root.next = append(root.next, nil)
			return nil
		}
	}
	return root
}

func (s *state) count() *big.Int {
	if s.paths == nil {
		s.paths = new(big.Int)
		if len(s.next) == 0 {
			s.paths.SetInt64(1)
		}
		for _, next := range s.next {
			s.paths.Add(s.paths, next.count())
		}
	}
	return s.paths
}

// execute follows the stack, and then goes on through new states to a known one or to the end.
func (s *search) execute() error {
	w := &World{Machine: s.Machine.Clone(), Ledger: &ledger.Ledger{}, isStep: s.IsStep}
	s.Setup(w)
	w.begin()
	defer w.abandon()
	for depth := 0; ; depth++ {
		ready, err := w.runnable()
		if err != nil {
			return err
		}
		var steps []string
		for _, a := range ready {
			steps = append(steps, string(rune('A'+a.index))+a.next)
		}
		if depth == len(s.stack) {
			entered := time.Now()
			if fresh, err := s.enter(w, steps); !fresh || err != nil || len(steps) == 0 {
				return err
			}
			if time.Since(entered) > 0 { // the judge has waited, which moved the actors' clock too
				return errDiverged
			}
		} else if !slices.Equal(steps, s.stack[depth].steps) {
			return fmt.Errorf("%w, %q and not %q, after:\n%s", errDiverged, steps, s.stack[depth].steps, w.story())
		}
		w.step(ready[len(s.stack[depth].next)-1])
	}
}

// enter links the world's state into the graph and, if it is fresh, crashes it.
func (s *search) enter(w *World, steps []string) (fresh bool, err error) {
	storage, running := w.Machine.State()
	promises := w.Ledger.String()
	identity := slices.Concat(storage[:], running[:], []byte(promises), []byte(strings.Join(steps, "\n")))
	for _, p := range w.processes {
		identity = append(identity, p.history[:]...)
	}
	key := sha256.Sum256(identity)
	here, known := s.states[key]
	if !known {
		here = &state{steps: steps, next: make([]*state, min(len(steps), 1))}
		s.states[key] = here
	}
	if len(s.stack) > 0 {
		parent := s.stack[len(s.stack)-1]
		parent.next[len(parent.next)-1] = here
	}
	if known {
		return false, nil
	}
	s.stack = append(s.stack, here)
	if len(steps) == 0 {
		s.outcomes[w.outcome()] = true
	}
	if err := s.crash(w, crashKey{storage, promises}); err != nil {
		return true, fmt.Errorf("%w\nschedule:\n%s", err, w.story())
	}
	return true, nil
}

// crash kills every process, and then cuts the power in every way.
func (s *search) crash(w *World, key crashKey) error {
	if s.crashed[key] {
		return nil
	}
	s.crashed[key] = true
	if err := s.judge(w, w.Machine.Clone(), "killed\n"+key.promises); err != nil {
		return fmt.Errorf("with every process killed: %w", err)
	}
	for m := range w.Machine.CrashStates() {
		if err := s.judge(w, m, key.promises); err != nil {
			return fmt.Errorf("after a power cut: %w", err)
		}
	}
	return nil
}

func (s *search) judge(w *World, m *simfs.Machine, promises string) error {
	key := crashKey{m.Fingerprint(), promises}
	if s.judged[key] {
		return nil
	}
	s.judged[key] = true
	for _, skip := range []bool{false, true} {
		options := judge.Options{Other: s.Other, SkipRecovery: skip, Unchecked: m.Profile() == simfs.WeakUnchecked}
		if err := judge.Queue(w.Ledger, m.Clone().Start(), Dir, options); err != nil {
			return fmt.Errorf("%+v: %w", options, err)
		}
	}
	if s.Check == nil {
		return nil
	}
	return s.Check(m)
}
