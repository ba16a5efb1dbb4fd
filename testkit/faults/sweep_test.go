package faults

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/invariant"
	"github.com/steadq-go/steadq/testkit/internal/simfs"
	"github.com/steadq-go/steadq/testkit/internal/soak"
)

var (
	profiles = []simfs.Profile{simfs.Ordered, simfs.Weak}
	errnos   = []syscall.Errno{syscall.EIO, syscall.ENOSPC, syscall.EMFILE, syscall.EACCES, syscall.EINTR}
)

// Each state is a copy of a machine that lives for a moment, so it pays to collect less often.
func init() { debug.SetGCPercent(1000) }

// effort says how much of the whole a run covers.
type effort struct {
	faults        int // for each scenario and profile, as are the next
	recoveries    int // crash states whose recovery is crashed in turn
	states        int // of one power cut; beyond this they are drawn at random
	oneIn         int // of the scenarios and profiles
	recoveryOneIn int // of those recoveries
}

const all = 1 << 30

func effortOf(t *testing.T) effort {
	switch {
	case soak.Duration(t) > 0:
		return effort{faults: all, recoveries: 20, states: 16, oneIn: 1, recoveryOneIn: 1}
	case testing.Short():
		return effort{faults: 3, states: 2, oneIn: 3}
	}
	return effort{faults: 12, recoveries: 1, states: 3, oneIn: 1, recoveryOneIn: 3}
}

// tally counts what was run.
type tally struct{ faults, crashPoints, states, sampledCuts int }

// sweep is the work on one scenario in one profile.
type sweep struct {
	scenario
	effort
	*tally
	profile simfs.Profile
	random  *rand.Rand
	judged  map[[sha256.Size]byte]bool
}

func newSweep(s scenario, profile simfs.Profile, e effort, counts *tally) *sweep {
	return &sweep{s, e, counts, profile, rand.New(rand.NewChaCha8(sha256.Sum256([]byte(s.name + string(profile))))), map[[sha256.Size]byte]bool{}}
}

func forEachSweep(t *testing.T, do func(*sweep)) (counts tally) {
	for i, s := range scenarios() {
		for j, profile := range profiles {
			if (i+j)%effortOf(t).oneIn != 0 {
				continue
			}
			t.Run(s.name+"/"+string(profile), func(t *testing.T) {
				sw := newSweep(s, profile, effortOf(t), &counts)
				bubble(t, func() { do(sw) })
			})
		}
	}
	return counts
}

func (s *sweep) start() *world { return start(s.scenario, s.profile, 2) }

func sample[T any](random *rand.Rand, items []T, n int) []T {
	if len(items) > n {
		random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	}
	return items[:min(len(items), n)]
}

// cuts returns the states that a power cut could leave.
func (s *sweep) cuts(m *simfs.Machine) (states []*simfs.Machine) {
	for state := range m.CrashStates() {
		if states = append(states, state); len(states) <= s.effort.states {
			continue
		}
		s.sampledCuts++
		storage, _ := m.State()
		seed := binary.BigEndian.Uint64(storage[:]) // so that a disk met again has been judged already
		for i := 1; i < len(states); i++ {          // the first, in which nothing survives, stays
			states[i] = m.Clone()
			states[i].PowerCut(seed + uint64(i))
		}
		return states[:s.effort.states]
	}
	return states
}

// crash judges all that a kill or a power cut would leave now, and returns the states that are new.
func (s *sweep) crash(w *world) (fresh []*world) {
	promised := w.promises.String()
	storage, _ := w.machine.State()
	whole := sha256.Sum256(fmt.Append(nil, storage, promised))
	if s.judged[whole] {
		return nil
	}
	for i, state := range append([]*simfs.Machine{w.machine.Clone()}, s.cuts(w.machine)...) {
		how := "power cut"
		if i == 0 {
			how = "kill"
		}
		key := sha256.Sum256(fmt.Append(nil, how, state.Fingerprint(), promised))
		if s.judged[key] {
			continue
		}
		s.tally.states++
		state.SetLimits(0, 0) // what follows puts jobs of its own
		left := newWorld(state, w.clone())
		within(how, func() { left.fork().inspect(s.scenario, invariant.Options{SkipRecovery: key[0]%2 == 0}) })
		s.judged[key], fresh = true, append(fresh, left)
	}
	s.judged[whole] = true
	return fresh
}

// checkDurable requires that a power cut now would change no job's names, and no control file.
func (s *sweep) checkDurable(w *world) {
	storage, _ := w.machine.State()
	if s.judged[storage] {
		return
	}
	look := func(m *simfs.Machine) (lines []string) {
		other := newWorld(m, w.clone())
		other.removeDamaged()
		files := other.survey().Files
		winners := latest(files)
		for _, file := range files {
			// Nothing can write again the removal of a name that a failed fsync gave up on. The
			// name may return beside the new one, for the merge to drop.
			if !w.lostPages || file == winners[file.ID] {
				lines = append(lines, file.Path)
			}
			// Likewise a temporary name, which recovery also unlinks without a barrier.
			if !w.lostPages && !s.chores && file.Links > 1 {
				lines = append(lines, "with a second link")
			}
		}
		for _, file := range []string{"FORMAT", "control/wall-watermark", "ext/settings"} {
			lines = append(lines, fmt.Sprintf("%s %q, links: %d", file, other.read(file), value(other.process.Stat(fslinux.CWD, root+"/"+file)).Links))
		}
		return lines
	}
	live := look(w.machine.Clone())
	for _, state := range s.cuts(w.machine) {
		if cut := look(state); !slices.Equal(cut, live) {
			failf("all was committed, but a power cut turns %q into %q", live, cut)
		}
	}
	s.judged[storage] = true
}

// timing says how a call fails.
type timing string

const (
	before    timing = "before it takes effect"
	after     timing = "after it takes effect"
	dropping  timing = "and marks the pages clean"
	fromThen  timing = "and so does every later call"
	afterThen timing = "after it takes effect, and so does every later call"
)

type fault struct {
	index int
	call  string
	errno syscall.Errno
	timing
}

func (f fault) String() string {
	return fmt.Sprintf("call %d (%s) fails with %q %s", f.index, f.call, f.errno, f.timing)
}

func (f fault) interceptor(w *world, struck *bool) hook.Interceptor {
	index := -1
	return func(c *hook.Call) error {
		if index++; index > f.index && (f.timing == fromThen || f.timing == afterThen) {
			return f.errno
		} else if index != f.index {
			return c.Run()
		}
		switch *struck = c.String() == f.call; f.timing {
		case after, afterThen:
			return c.RunThenFail(f.errno)
		case dropping:
			_ = w.process.FailSync(c.FD)
		}
		return f.errno
	}
}

// allFaults lists the ways in which each call of a clean run can fail: first those of the calls that
// change something, then the rest. For those, before and after are the same.
func (s *sweep) allFaults() (changing, looking []fault) {
	index := 0
	s.start().during(func(c *hook.Call) error {
		list, timings := &looking, []timing{before}
		if c.Mutates() || c.Op == hook.Lock || c.Op == hook.WatchDrain {
			list, timings = &changing, []timing{before, after}
			*list = append(*list, fault{index, c.String(), syscall.EIO, afterThen})
		}
		if c.Op == hook.Sync {
			*list = append(*list, fault{index, c.String(), syscall.EIO, dropping}, fault{index, c.String(), syscall.ENOSPC, dropping})
		}
		*list = append(*list, fault{index, c.String(), syscall.EIO, fromThen})
		for _, errno := range errnos {
			for _, timing := range timings {
				*list = append(*list, fault{index, c.String(), errno, timing})
			}
		}
		index++
		return c.Run()
	}, s.act)
	return changing, looking
}

// inject runs one fault, and then does what a careful user would. The power may go at each stage.
func (s *sweep) inject(f fault) {
	s.tally.faults++
	w, struck := s.start(), false
	w.excuses = []error{f.errno, core.ErrPoisoned}
	if w.during(f.interceptor(w, &struck), s.act); !struck {
		failf("the run did not repeat")
	}
	reports := w.reports
	within(fmt.Sprintf("told %v", reports), func() {
		if w.q != nil && !s.poisoned {
			w.checkPoison(s.scenario, f.errno)
		}
		s.crash(w)
		if !s.chores && !slices.ContainsFunc(reports, func(err error) bool { return err != nil }) {
			s.checkDurable(w)
		}
		within("after stabilizing", func() {
			w.excuses = nil
			w.stabilize()
			s.crash(w)
		})
		within("after trying again", func() {
			s.tryAgain(w, reports)
			s.crash(w)
			w.checkDescriptors()
		})
	})
}

// tryAgain must succeed, unless the first try took some effect.
func (s *sweep) tryAgain(w *world, reports []error) {
	if w.q != nil {
		must(w.q.Reopen())
	}
	if w.other != nil {
		must(w.other.Reopen())
	}
	if slices.ContainsFunc(reports, func(err error) bool { return invariant.OutcomeOf(err) != invariant.NotCommitted }) {
		w.excuses = []error{core.ErrEmpty, core.ErrLeaseLost, core.ErrNotFound, core.ErrExists}
	}
	w.movedOn = true
	s.act(w)
}

func TestFaults(t *testing.T) {
	counts := forEachSweep(t, func(s *sweep) {
		changing, looking := s.allFaults()
		changing = sample(s.random, changing, s.effort.faults-s.effort.faults/3)
		var failures []error
		for _, f := range append(changing, sample(s.random, looking, s.effort.faults/3)...) {
			if err := caught(func() { s.inject(f) }); err != nil {
				failures = append(failures, fmt.Errorf("%v: %w", f, err))
			}
		}
		if len(failures) > 0 {
			failf("%d faults break a promise, among them:\n%w", len(failures), errors.Join(sample(s.random, failures, 3)...))
		}
	})
	t.Logf("%d scenarios, %d faults, %d crash states judged, %d power cuts sampled", len(scenarios()), counts.faults, counts.states, counts.sampledCuts)
}

// crashThroughout crashes do before each call that changes the disk, and at its end. A crash at
// any other call leaves what one at the next of these does. Every call goes on to run.
func (s *sweep) crashThroughout(w *world, run hook.Interceptor, do func(*world)) (states []*world) {
	type point struct {
		name string
		w    *world
	}
	var points []point
	w.during(func(c *hook.Call) error {
		if c.Mutates() {
			points = append(points, point{"before " + c.String(), w.fork()})
		}
		return run(c)
	}, do)
	for _, p := range append(points, point{"at the end", w}) {
		s.crashPoints++
		within(p.name, func() { states = append(states, s.crash(p.w)...) })
	}
	return states
}

// carryOn is the first process after a crash.
func (s *sweep) carryOn(w *world) {
	w.movedOn = true
	if s.resume != nil {
		s.resume(w)
	}
	w.open()
	w.recover(nil)
	w.put(&core.JobOptions{Priority: -1})
	w.ack(w.claim())
}

func (s *sweep) crashes(run hook.Interceptor) {
	w := s.start()
	states := s.crashThroughout(w, run, s.act)
	s.checkDurable(w)
	w.checkDescriptors()
	for _, left := range sample(s.random, states, s.recoveries) {
		if s.random.IntN(s.recoveryOneIn) > 0 {
			continue
		}
		within("in the recovery from a crash", func() { s.crashThroughout(left, (*hook.Call).Run, s.carryOn) })
	}
}

func TestCrashes(t *testing.T) {
	counts := forEachSweep(t, func(s *sweep) { s.crashes((*hook.Call).Run) })
	t.Logf("%d scenarios, %d crash points, %d crash states judged, %d power cuts sampled", len(scenarios()), counts.crashPoints, counts.states, counts.sampledCuts)
}
