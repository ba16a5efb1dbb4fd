package interleave_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/interleave"
	"github.com/steadq-go/steadq/testkit/internal/soak"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// emptyQueue has one shard, so that all jobs meet in one directory, and has been used in this boot.
func emptyQueue(t *testing.T, profile simfs.Profile) (m *simfs.Machine) {
	synctest.Test(t, func(*testing.T) {
		m = simfs.New(simfs.Config{Profile: profile, DirChunk: 2})
		q := must(core.Init(interleave.Dir, &core.InitOptions{System: m.Start(), Shards: 1}))
		must(q.Recover(ctx, nil))
		check(q.Close())
		m.SyncAll()
	})
	return m
}

type plant = func(fslinux.System) fslinux.System

func explore(t *testing.T, s scenario, profile simfs.Profile, plant plant) (interleave.Report, error) {
	setup := func(w *interleave.World) {
		props := stage{World: w, plant: plant}
		props.admin = props.open()
		s.setup(props)
	}
	return interleave.Explore(t, interleave.Case{
		Machine: emptyQueue(t, profile), Setup: setup, IsStep: s.isStep, Check: s.check, Other: s.other,
	})
}

func nothingPlanted(sys fslinux.System) fslinux.System { return sys }

func TestEverySchedule(t *testing.T) {
	largest := medium
	if testing.Short() {
		largest = small
	} else if soak.Duration(t) > 0 {
		largest = large
	}
	for _, s := range slices.Concat(scenarios, coordination, operating, answering, scheduling, capping, flowing) {
		profiles := []simfs.Profile{simfs.Ordered, simfs.Weak}
		if s.size == small {
			profiles = append(profiles, simfs.WeakUnchecked)
		}
		if largest > small {
			profiles = append(profiles, simfs.Ext4)
		}
		if largest == large {
			profiles = append(profiles, simfs.XFS)
		}
		for _, profile := range profiles {
			t.Run(s.name+"/"+string(profile), func(t *testing.T) {
				if s.size > largest || s.size == medium && profile != simfs.Weak && largest < large {
					t.Skip("too large for this run; STEADQ_SOAK runs all")
				}
				report, err := explore(t, s, profile, nothingPlanted)
				if err != nil {
					t.Fatal(err)
				}
				if !slices.Equal(report.Outcomes, s.outcomes) {
					t.Errorf("the outcomes are %q, want %q", report.Outcomes, s.outcomes)
				}
				t.Logf("%d schedules, %d states, %d executions, %d crash states",
					report.Schedules, report.States, report.Executions, report.CrashStates)
			})
		}
	}
}
