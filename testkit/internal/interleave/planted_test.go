package interleave_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/interleave"
	"github.com/steadq-go/steadq/testkit/simfs"
)

func intercepting(newInterceptor func() hook.Interceptor) func(fslinux.System) fslinux.System {
	return func(sys fslinux.System) fslinux.System { return hook.Wrap(sys, interleave.Dir, newInterceptor()) }
}

// joinRunningSync lets an fsync that was running during a rename stand for the next one.
func joinRunningSync() hook.Interceptor {
	var running, joined bool
	return func(c *hook.Call) error {
		switch {
		case c.Op == hook.Rename:
			err := c.Run()
			joined = joined || running
			return err
		case c.Op != hook.Sync || c.Path != "ready/0000":
			return c.Run()
		case joined:
			joined = false
			return nil
		}
		running = true
		defer func() { running = false }()
		return c.Run()
	}
}

// ignoreLostRace reports success for a rename whose source has gone.
func ignoreLostRace() hook.Interceptor {
	return func(c *hook.Call) error {
		if err := c.Run(); c.Op != hook.Rename {
			return err
		}
		return nil
	}
}

// spareDrafts leaves a rival's draft of the watermark in place.
func spareDrafts() hook.Interceptor {
	return func(c *hook.Call) error {
		if c.Op == hook.Unlink && strings.HasPrefix(c.Path, "ext/.wall-watermark-") {
			return nil
		}
		return c.Run()
	}
}

// Each of these faults is harmless unless the actors overlap.
func TestPlantedRacesAreFound(t *testing.T) {
	for _, c := range []struct {
		scenario string
		plant    func() hook.Interceptor
		want     string
	}{
		{"shared barrier of two puts", joinRunningSync, "is lost"},
		{"claim against claim", ignoreLostRace, "went back to generation"},
		{"ack against reap", ignoreLostRace, "has come back"},
		{"watermark advance", spareDrafts, "the watermark fell back"},
	} {
		t.Run(c.scenario, func(t *testing.T) {
			s := scenarios[slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == c.scenario })]
			if testing.Short() && s.size > small {
				t.Skip("too large for -short")
			}
			if _, err := explore(t, s, simfs.Weak, intercepting(c.plant)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("want a failure with %q, got %v", c.want, err)
			}
		})
	}
}

// Two actors of three independent steps have 6!/(3!3!) schedules, through a grid of 4 by 4 states.
func TestSchedulesAreCountedExactly(t *testing.T) {
	report, err := explore(t, scenario{setup: func(s stage) {
		for range 2 {
			p := s.Start()
			p.Go(func() string {
				for range 3 {
					_, _ = p.Stat(fslinux.CWD, interleave.Dir)
				}
				return "done"
			})
		}
	}}, simfs.Ordered, nothingPlanted)
	if err != nil || report.Schedules.Int64() != 20 || report.States != 16 {
		t.Fatalf("got %+v, %v", report, err)
	}
}
