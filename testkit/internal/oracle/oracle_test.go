package oracle_test

import (
	"flag"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/soak"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// property needs the still clock of a synctest bubble.
func property(profile simfs.Profile, plant hook.Interceptor, count *tally) func(*rapid.T) {
	return func(t *rapid.T) {
		w := newWorld(t, profile, plant, count)
		actions := map[string]func(*rapid.T){"": func(*rapid.T) { w.survivesPowerCut() }}
		for _, op := range operations {
			for i := range op.weight {
				actions[fmt.Sprint(i, " ", op.name)] = func(*rapid.T) { op.do(w) }
			}
		}
		t.Repeat(actions)
		w.finish()
	}
}

// setFlag gives one of rapid's flags a value for this test, unless the command line has.
func setFlag(t *testing.T, name string, value any) {
	f := flag.Lookup(name)
	if before := f.Value.String(); before == f.DefValue {
		t.Cleanup(func() { _ = f.Value.Set(before) })
		if err := f.Value.Set(fmt.Sprint(value)); err != nil {
			t.Fatal(err)
		}
	}
}

func configure(t *testing.T, seed uint64) {
	setFlag(t, "rapid.seed", seed<<32+1)
	setFlag(t, "rapid.steps", 60)
	setFlag(t, "rapid.nofailfile", true)
}

func TestCoreFollowsTheModel(t *testing.T) {
	var count tally
	for seed := range soak.Seeds(t, 1, 2) {
		for _, profile := range []simfs.Profile{simfs.Ordered, simfs.Weak} {
			t.Run(fmt.Sprint(profile, "-", seed), func(t *testing.T) {
				configure(t, seed)
				rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, property(profile, (*hook.Call).Run, &count)) })
			})
		}
	}
	t.Logf("%+v", count)
}
