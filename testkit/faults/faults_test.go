package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

var errnos = []syscall.Errno{syscall.EIO, syscall.ENOSPC, syscall.EMFILE, syscall.EACCES, syscall.EINTR}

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
		index++
		if index > f.index && (f.timing == fromThen || f.timing == afterThen) {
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
		if c.Op == hook.Sync || c.Op == hook.AwaitWriteback {
			*list = append(*list, fault{index, c.String(), syscall.EIO, dropping},
				fault{index, c.String(), syscall.ENOSPC, dropping})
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
	if s.beyond != nil {
		changing = slices.DeleteFunc(changing, s.beyond)
	}
	return changing, looking
}

// strike runs the operation with one fault.
func (s *sweep) strike(f fault) *world {
	w, struck := s.start(), false
	w.littered = true
	w.excuses = append([]error{f.errno, core.ErrPoisoned}, s.excuses...)
	w.receiptsExpire = w.receiptsExpire || f.errno == syscall.ENOSPC // a full disk is given their space
	w.during(f.interceptor(w, &struck), s.act)
	if !struck {
		failf("the run did not repeat")
	}
	w.excuses = nil
	return w
}

// inject runs one fault, and then what a careful user would do, and a hasty one. The power may go at each stage.
func (s *sweep) inject(f fault) {
	s.tally.faults++
	w := s.strike(f)
	reports := w.reports
	within(fmt.Sprintf("told %v", reports), func() {
		if w.q != nil && !s.poisoned {
			w.checkPoison(s.scenario, f.errno)
		}
		s.crash(w)
		if !s.housekeeping && !slices.ContainsFunc(reports, func(err error) bool { return err != nil }) {
			s.checkDurable(w)
		}
		within("after stabilizing", func() {
			w.stabilize()
			s.crash(w)
		})
		within("after trying again", func() {
			s.tryAgain(w, reports)
			s.crash(w)
			w.checkDescriptors()
		})
		if slices.ContainsFunc(w.changes, func(c change) bool { return c.stable != "" }) {
			within("after trying again blindly", func() {
				hasty := s.strike(f)
				s.tryAgain(hasty, reports)
				s.crash(hasty)
			})
		}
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
	if slices.ContainsFunc(reports, func(err error) bool { return ledger.OutcomeOf(err) != ledger.NotCommitted }) {
		w.excuses = []error{core.ErrEmpty, core.ErrLeaseLost, core.ErrNotFound, core.ErrExists, core.ErrInvalid}
	}
	w.excuses = append(w.excuses, s.excuses...)
	w.movedOn = true
	s.act(w)
}

// delicate has faults that only a few lines guard against, and that a sample would seldom draw. Each call is a prefix.
var delicate = map[string]fault{
	"resolve-ack":          {call: "stat ext/commit", errno: syscall.ENOSPC, timing: before},
	"result":               {call: "sync ext/output/results/", errno: syscall.ENOSPC, timing: before},
	"result-expire":        {call: "sync receipts/", errno: syscall.EIO, timing: dropping},
	"order-requeue":        {call: "sync ext/order/", errno: syscall.ENOSPC, timing: before},
	"remove-member":        {call: "sync dead/", errno: syscall.EIO, timing: fromThen},
	"order-remove":         {call: "sync ext/order/", errno: syscall.EIO, timing: fromThen},
	"claim-past-corrupt":   {call: "sync quarantine", errno: syscall.ENOSPC, timing: dropping},
	"result-read-unsynced": {call: "sync receipts/", errno: syscall.EIO, timing: dropping},
	"schedule-add":         {call: "sync ext", errno: syscall.EIO, timing: dropping},
}

func (s *sweep) alwaysTries(f fault) bool {
	want := delicate[s.name]
	return s.effort.faults < all && f.errno == want.errno && f.timing == want.timing &&
		strings.HasPrefix(f.call, want.call)
}

func TestFaults(t *testing.T) {
	counts := forEachSweep(t, func(s *sweep) {
		changing, looking := s.allFaults()
		pinned := slices.DeleteFunc(slices.Concat(changing, looking), func(f fault) bool { return !s.alwaysTries(f) })
		changing = sample(s.random, changing, s.effort.faults-s.effort.faults/3)
		var failures []error
		for _, f := range slices.Concat(pinned, changing, sample(s.random, looking, s.effort.faults/3)) {
			if err := caught(func() { s.inject(f) }); err != nil {
				failures = append(failures, fmt.Errorf("%v: %w", f, err))
			}
		}
		if len(failures) > 0 {
			failf("%d faults break a promise, among them:\n%w", len(failures), errors.Join(sample(s.random, failures, 3)...))
		}
	})
	t.Logf("%d scenarios, %d faults, %d crash states judged, %d power cuts sampled",
		len(scenarios()), counts.faults, counts.states, counts.sampledCuts)
}
