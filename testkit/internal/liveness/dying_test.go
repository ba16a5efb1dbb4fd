package liveness

import (
	"maps"
	"slices"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
)

// dieSlowly kills an actor before one of its calls. The kernel closes a dead process's files one by one,
// so rivals run while it has lost the locks on one file, the nth, and still has those on the others. It
// reports whether there was such a moment.
func (s *suspension) dieSlowly(nth int) (happened bool) {
	var u *user
	calls, locked := 0, map[fslinux.FD]bool{}
	u = s.start(func(c *hook.Call) error {
		calls++
		if calls == s.at+1 {
			happened = len(locked) > max(nth, 1)
			if happened {
				must(u.process.Close(slices.Sorted(maps.Keys(locked))[nth]))
				s.rivalsGiveUp(problems{}) // they may wait, since this lasts only a moment
			}
			u.process.Kill()
		}
		if c.Op == hook.Lock && c.Mode == fslinux.Exclusive {
			locked[c.FD] = true
		} else if c.Op == hook.Close {
			delete(locked, c.FD)
		}
		return c.Run()
	})
	u.patience = 0
	_ = u.run(s.act) // it fails, being dead
	if happened {
		s.problems.add(s.place, "after its death", s.judge(judge.Options{}))
	}
	return happened
}

func TestADyingProcessMayLoseItsLocksInAnyOrder(t *testing.T) {
	moments := 0
	for _, a := range actors {
		if testing.Short() && a.name != "keyed put" {
			continue
		}
		found := problems{}
		found.add("the start", "the test", bubble(t, func() {
			w := prepared(a, situations[0])
			all := places(w, a, false)
			for _, at := range slices.Sorted(maps.Keys(all)) {
				for nth := 0; (&suspension{w.clone(), situations[0], a, at, all[at], found}).dieSlowly(nth); nth++ {
					moments++
				}
			}
		}))
		if len(found) > 0 {
			t.Errorf("%s: %v", a.name, found)
		}
	}
	if moments == 0 {
		t.Error("no actor held locks on two files, so nothing was checked")
	}
}
