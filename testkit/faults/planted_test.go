package faults

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

func named(name string) scenario {
	list := scenarios()
	return list[slices.IndexFunc(list, func(s scenario) bool { return s.name == name })]
}

// droppingBarrier returns an interceptor for which the nth fsync succeeds without running, and with
// andRepeats so does every later one of the same path.
func droppingBarrier(n int, andRepeats bool) hook.Interceptor {
	var dropped string
	return func(c *hook.Call) error {
		if c.Op != hook.Sync {
			return c.Run()
		}
		n--
		if n == -1 {
			dropped = c.Path
		}
		if n == -1 || n < 0 && andRepeats && c.Path == dropped {
			return nil
		}
		return c.Run()
	}
}

// barrier is one fsync of a scenario.
type barrier struct {
	name string // as in "put: sync ready/SHARD #1"
	idle bool   // it has nothing to write here: it is for what another process may have left unsynced
}

func (b barrier) matches(r redundancy) bool { return regexp.MustCompile(r.barrier).MatchString(b.name) }

func barriers(s scenario) (list []barrier) {
	w, seen := start(s, simfs.Weak, 2), map[string]int{}
	w.during(func(c *hook.Call) error {
		if c.Op != hook.Sync {
			return c.Run()
		}
		call := shardNumber.ReplaceAllString(abbreviate(c.String()), "/SHARD")
		seen[call]++
		before, _ := w.machine.State()
		err := c.Run()
		after, _ := w.machine.State()
		list = append(list, barrier{fmt.Sprintf("%s: %s #%d", s.name, call, seen[call]), before == after})
		return err
	}, s.act)
	return list
}

var shardNumber = regexp.MustCompile(`/000[01]\b`)

// TestDroppedBarriers drops each fsync that writes something, and expects the crash sweep to object
// unless the table says why it cannot. An ordinary run takes the common operations; -planted takes all.
func TestDroppedBarriers(t *testing.T) {
	common := []string{"put", "put-delayed", "put-advancing-watermark", "claim", "ack", "renew", "retry", "retry-later",
		"release", "bury", "batch-put", "result"}
	var idle, alone, withRepeats, excused int
	for _, s := range scenarios() {
		if !*planted && !slices.Contains(common, s.name) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			bubble(t, func() {
				var wrong []string
				sw := newSweep(s, simfs.Weak, effort{states: 16}, &tally{})
				sw.crashes((*hook.Call).Run)
				for n, b := range barriers(s) {
					switch {
					case b.idle:
						idle++
					case caught(func() { sw.crashes(droppingBarrier(n, false)) }) != nil:
						alone++
					case caught(func() { sw.crashes(droppingBarrier(n, true)) }) != nil:
						withRepeats++
					case slices.ContainsFunc(redundant, b.matches):
						excused++
					default:
						wrong = append(wrong, b.name)
					}
				}
				if len(wrong) > 0 {
					failf("nothing misses these; remove them, add a check, or say in the table why:\n%s", strings.Join(wrong, "\n"))
				}
			})
		})
	}
	t.Logf("barriers: %d caught, %d caught with the later ones of their path, %d excused, %d with nothing to write",
		alone, withRepeats, excused, idle)
}

// buryOntoStranger finds the name that a burial will take, and puts another file there first.
func buryOntoStranger(plant hook.Interceptor) {
	s := named("bury")
	rehearsal := start(s, simfs.Ordered, 2)
	s.act(rehearsal)
	taken := rehearsal.survey().Files[0].Path

	w := start(s, simfs.Ordered, 2)
	for at, char := range taken {
		if char == '/' {
			_ = w.process.Mkdir(fslinux.CWD, root+"/"+taken[:at], 0o700) // the first is there already
		}
	}
	w.write(taken, []byte("stranger"))
	w.damaged = []string{"stranger"}
	w.excuses = []error{syscall.EEXIST}
	w.during(plant, s.act)
	w.inspect(s, judge.Options{})
}

func TestATransitionNeverOverwrites(t *testing.T) {
	bubble(t, func() { buryOntoStranger((*hook.Call).Run) })
}

func TestAReplacingRenameIsCaught(t *testing.T) {
	bubble(t, func() {
		err := caught(func() {
			buryOntoStranger(func(c *hook.Call) error {
				if c.Op == hook.Rename {
					c.Op = hook.Replace
				}
				return c.Run()
			})
		})
		if err == nil || !strings.Contains(err.Error(), "has been destroyed") {
			failf("the replacing rename gave %v", err)
		}
	})
}

// TestALateChangeGetsItsOwnBarrier renews one lease while the fsync for another, in the same
// directory, has done its work but not yet returned.
func TestALateChangeGetsItsOwnBarrier(t *testing.T) {
	for _, profile := range profiles {
		bubble(t, func() {
			s := scenario{name: "late", prepare: steps(lease, lease)}
			w, finish, done := start(s, profile, 1), make(chan struct{}), make(chan error)
			w.intercept = func(c *hook.Call) error {
				err := c.Run()
				if c.Op == hook.Sync {
					<-finish
				}
				return err
			}
			for _, held := range w.leases {
				go func() { done <- held.Do(ledger.Renew, func() error { return renew(held.Lease) }) }()
				synctest.Wait()
			}
			close(finish)
			must(errors.Join(<-done, <-done))
			newSweep(s, profile, effort{states: 16}, &tally{}).crash(w)
		})
	}
}

// TestAckVerifiesAgain damages a job while it is leased.
func TestAckVerifiesAgain(t *testing.T) {
	bubble(t, func() {
		w := start(scenario{prepare: steps(putOutsider, leaseOutsider)}, simfs.Ordered, 2)
		held := w.leases[0].Lease
		w.damage(held.Job().Path)
		w.report(held.Ack(), core.ErrCorrupt)
		if len(w.filesUnder(names.Quarantine.Dir())) != 1 {
			failf("the damaged job is not in quarantine")
		}
		w.inspect(scenario{}, judge.Options{})
	})
}
