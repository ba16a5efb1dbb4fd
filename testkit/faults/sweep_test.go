package faults

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/soak"
	"github.com/steadq-go/steadq/testkit/simfs"
)

var profiles = []simfs.Profile{simfs.Ordered, simfs.Weak, simfs.XFS, simfs.Ext4}

// Each state is a copy of a machine that lives for a moment, so it pays to collect less often.
func init() { debug.SetGCPercent(1000) }

// effort says how much of the whole a run covers.
type effort struct {
	faults        int // for each scenario and profile, as are the next
	recoveries    int // crash states whose recovery is crashed in turn
	states        int // of one power cut; beyond this they are drawn at random
	oneIn         int // of the scenarios and profiles
	leanOneIn     int // in its place, for the lean profiles
	recoveryOneIn int // of those recoveries
}

const all = 1 << 30

func effortOf(t *testing.T) effort {
	switch {
	case soak.Duration(t) > 0:
		return effort{faults: all, recoveries: 8, states: 16, oneIn: 1, leanOneIn: 1, recoveryOneIn: 1}
	case testing.Short():
		return effort{faults: 3, states: 2, oneIn: 3, leanOneIn: 15}
	}
	return effort{faults: 6, recoveries: 1, states: 3, oneIn: 1, leanOneIn: 4, recoveryOneIn: 6}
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
	random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(s.name + string(profile)))))
	return &sweep{s, e, counts, profile, random, map[[sha256.Size]byte]bool{}}
}

// forEachSweep uses every core. It does not call t.Parallel, so that it can return the counts.
func forEachSweep(t *testing.T, do func(*sweep)) (total tally) {
	var sweeps sync.WaitGroup
	var counts []*tally
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, s := range scenarios() {
		for j, profile := range profiles {
			oneIn := effortOf(t).oneIn
			if slices.Contains(leanProfiles, profile) {
				oneIn = effortOf(t).leanOneIn
			}
			if (i+j)%oneIn != 0 {
				continue
			}
			sw := newSweep(s, profile, effortOf(t), new(tally))
			counts = append(counts, sw.tally)
			cores <- struct{}{}
			sweeps.Go(func() {
				defer func() { <-cores }()
				t.Run(s.name+"/"+string(profile), func(t *testing.T) { bubble(t, func() { do(sw) }) })
			})
		}
	}
	sweeps.Wait()
	for _, c := range counts {
		total.faults += c.faults
		total.crashPoints += c.crashPoints
		total.states += c.states
		total.sampledCuts += c.sampledCuts
	}
	return total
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
		// Init leaves so much unsynced that going through it all would take hours, even where few states differ.
		states = append(states, state)
		if len(states) <= s.effort.states && !s.bare {
			continue
		}
		s.sampledCuts++
		storage, _ := m.State()
		seed := binary.BigEndian.Uint64(storage[:])                      // so that a disk met again has been judged already
		for states = states[:1]; len(states) < s.effort.states; seed++ { // nothing survives in the first
			state := m.Clone()
			state.PowerCut(seed)
			states = append(states, state)
		}
		break
	}
	return states
}

// crash judges all that a kill or a power cut would leave now, and returns the states that are new.
func (s *sweep) crash(w *world) (fresh []*world) {
	promised := w.String()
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
		within(how, func() { left.fork().inspect(s.scenario, judge.Options{SkipRecovery: key[0]%2 == 0}) })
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
			if !w.lostPages && !s.housekeeping && file.Links > 1 {
				lines = append(lines, "with a second link")
			}
		}
		for _, file := range []string{"FORMAT", "control/wall-watermark", "ext/settings"} {
			lines = append(lines, fmt.Sprintf("%s %.6x", file, sha256.Sum256(other.read(file))))
			if !w.inherited && value(other.process.Stat(fslinux.CWD, root+"/"+file)).Links > 1 {
				lines = append(lines, "with a second link")
			}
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
