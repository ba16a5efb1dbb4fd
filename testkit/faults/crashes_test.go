package faults

import (
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
)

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
	for _, step := range []func(*world){s.mend, s.resume} {
		if step != nil {
			step(w)
		}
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
	t.Logf("%d scenarios, %d crash points, %d crash states judged, %d power cuts sampled",
		len(scenarios()), counts.crashPoints, counts.states, counts.sampledCuts)
}
