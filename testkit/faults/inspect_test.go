package faults

import (
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// inspect holds a machine at rest to the promises, and uses it up.
func (w *world) inspect(s scenario, options judge.Options) {
	if s.mend != nil {
		s.mend(w)
	}
	if w.exists("FORMAT") {
		w.removeDamaged()
		w.checkChanges()
		w.checkTickets()
	} else if w.told["init"] == ledger.Committed {
		failf("the queue is lost")
	}
	if s.verify != nil {
		s.verify(w.fork())
	}
	for _, step := range []func(*world){s.resume, s.tidy} {
		if step != nil {
			step(w)
			w.close()
		}
	}
	w.removeOutsiders()
	options.ReceiptsExpire, options.AllowWarnings = w.receiptsExpire, w.littered
	must(judge.Queue(w.ledger, w.process, root, options))
}

func (w *world) survey() *judge.Disk { return value(judge.Read(w.process, root)) }

// fork returns a world on a copy of the machine.
func (w *world) fork() *world { return newWorld(w.machine.Clone(), w.clone()) }

// checkChanges looks at the name that each change started from.
func (w *world) checkChanges() {
	for i, c := range w.changes {
		alone := !slices.ContainsFunc(w.changes, func(other change) bool {
			return other.outcome == ledger.Unknown && (other.id == c.id || other.id == core.JobID{})
		}) && !slices.ContainsFunc(w.changes[i+1:], func(later change) bool { return later.id == c.id })
		switch {
		case c.source == "", w.receiptsExpire && strings.HasPrefix(c.source, "receipts/") && c.outcome == ledger.NotCommitted:
		case c.outcome == ledger.Committed && w.exists(c.source):
			failf("a committed change has left %s", c.source)
		case c.outcome == ledger.NotCommitted && alone && !w.exists(c.source) && !w.movedOn:
			failf("a change that was not committed has moved %s", c.source)
		}
	}
	for _, file := range w.survey().Files {
		if file.State == names.Leased && file.MaxAttempts != outsider && !slices.ContainsFunc(w.changes, func(c change) bool {
			return c.claim && (c.id == file.ID || c.outcome == ledger.Unknown && c.id == core.JobID{})
		}) {
			failf("%s is leased, but no claim of it was committed or unknown", file.Path)
		}
	}
}

// checkTickets resolves each ticket in another process.
func (w *world) checkTickets() {
	if w.movedOn || !slices.ContainsFunc(w.changes, func(c change) bool { return c.ticket != "" }) {
		return
	}
	other := w.fork()
	other.open()
	for _, c := range w.changes {
		if c.ticket == "" {
			continue
		}
		found := value(other.q.Resolve(ctx, value(core.ParseTicket([]byte(c.ticket))), nil))
		other.checkResolution(c, found)
		if c.stable != "" && c.stable != found.Observed {
			failf("%s was made stable at its %s, but is now at its %s", c.ticket, c.stable, found.Observed)
		}
	}
}

// checkResolution works the answer out from the disk.
func (w *world) checkResolution(c change, found core.Resolution) {
	target, _ := names.ParseFile(path.Base(c.destination))
	now, present := latest(w.survey().Files)[c.id]
	want, visible := core.ObservedNeither, !present || w.exists(found.Path)
	if value(core.ParseTicket([]byte(c.ticket))).Operation() == "move" && !present {
		now, present = latest(value(judge.Survey(w.process, otherRoot)).Files)[c.id]
	}
	switch removal := c.destination == ""; {
	case removal && !present,
		present && now.Generation >= target.Generation && now.State == target.State && now.Token == target.Token:
		want = core.ObservedDestination
	case removal, present && now.Generation+1 == target.Generation:
		want = core.ObservedSource
	}
	if found.Observed != want || !visible {
		failf("%s resolves to %v, but the disk says %s", c.ticket, found, want)
	}
}

// latest returns the name of each job that a merge would keep.
func latest(files []judge.File) map[core.JobID]judge.File {
	byID := map[core.JobID]judge.File{}
	for _, file := range files {
		if other, seen := byID[file.ID]; !seen || file.Generation > other.Generation {
			byID[file.ID] = file
		}
	}
	return byID
}

var errDidNotHappen = errors.New("the ticket shows that it did not happen")

// stabilize resolves the open tickets for good, which turns each into a promise.
func (w *world) stabilize() {
	for i := range w.changes {
		c := &w.changes[i]
		if c.ticket == "" || c.stable != "" {
			continue
		}
		w.next()
		found, err := w.q.Resolve(ctx, value(core.ParseTicket([]byte(c.ticket))), &core.ResolveOptions{Stabilize: true})
		if !w.report(err, nil) {
			continue
		}
		other := w.fork()
		other.removeDamaged()
		other.checkResolution(*c, found)
		c.stable = found.Observed
		if c.stable == core.ObservedDestination {
			c.end(c.id, nil)
		} else {
			c.end(c.id, errDidNotHappen)
		}
	}
}

// poisoned asks the handle for a change while every call is refused, so that asking changes nothing.
func (w *world) poisoned() (poisoned bool) {
	w.during(func(*hook.Call) error { return syscall.ENOSYS }, func(w *world) {
		_, err := w.q.Recover(ctx, nil)
		poisoned = errors.Is(err, core.ErrPoisoned)
	})
	return poisoned
}

// checkPoison holds the handle to the contract: an unknown outcome poisons it, unless the disk was full.
func (w *world) checkPoison(s scenario, errno syscall.Errno) {
	unknown := slices.ContainsFunc(w.reports, func(err error) bool { return ledger.OutcomeOf(err) == ledger.Unknown })
	switch poisoned := w.poisoned(); {
	case poisoned && errno == syscall.ENOSPC:
		failf("a full disk poisoned the handle")
	case poisoned && !unknown && !s.housekeeping && !s.spareBarrier:
		failf("the handle is poisoned, but no outcome was unknown: %v", w.reports)
	case !poisoned && unknown && errno != syscall.ENOSPC:
		failf("the handle is not poisoned after %v", w.reports)
	}
}

// checkDescriptors closes the world. Until then a handle may keep one of each file that it follows.
func (w *world) checkDescriptors() {
	for _, held := range w.leases {
		must(held.Lease.Close())
	}
	if w.other != nil {
		must(w.other.Close())
	}
	mayKeep := map[string]bool{"maintenance.lock": true, "wall-watermark": true, "settings": true}
	for _, name := range w.files {
		if !mayKeep[name] {
			failf("%s was left open", name)
		}
		mayKeep[name] = false
	}
	w.close()
	if w.process.Descriptors() != 0 {
		failf("%d descriptors are open after Close", w.process.Descriptors())
	}
}
