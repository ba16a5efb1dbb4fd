package faults

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// leanProfiles are those on which a queue runs fewer barriers.
var leanProfiles = []simfs.Profile{simfs.XFS, simfs.Ext4}

// fsyncOf returns a test, to be shown every call in turn, for an fsync of a path with this prefix. Where a lean
// sequence skips that of a rename's source, it takes that of the destination.
func (w *world) fsyncOf(prefix string) func(*hook.Call) bool {
	var standIn string
	return func(c *hook.Call) bool {
		if c.Op == hook.Rename && strings.HasPrefix(c.Path, prefix) && slices.Contains(leanProfiles, w.machine.Profile()) {
			standIn = path.Dir(c.To)
		}
		return c.Op == hook.Sync && (strings.HasPrefix(c.Path, prefix) || c.Path == standIn)
	}
}

// unmark makes the next consumer act as release 1 and the original do, which sync no file that they find.
func unmark(w *world) {
	for _, file := range w.survey().Files {
		fd := value(w.process.Open(fslinux.CWD, root+"/"+file.Path, fslinux.ReadOnly))
		must(w.process.Chmod(fd, 0o600))
		must(w.process.Close(fd))
	}
}

func forceFull(q *core.Queue) error {
	return q.Configure(ctx, func(c *core.Config) { c.FullBarriers = true })
}

func allowLean(q *core.Queue) error {
	return q.Configure(ctx, func(c *core.Config) { c.FullBarriers = false })
}

// forcedFullByAnother leaves the world's own handle open.
func forcedFullByAnother(w *world) {
	other := value(core.Open(root, &core.OpenOptions{System: w.machine.Start()}))
	must(forceFull(other))
	must(other.Close())
}

func isForcedFull(w *world) bool { return value(w.q.Config()).FullBarriers }

var sequencing = []scenario{
	{name: "inherit-job-unmarked", housekeeping: true, prepare: steps(killedAt("ready/", put(nil)), unmark), act: claim},
	{name: "put-forced-full", prepare: steps(warm, forcedFullByAnother), act: put(nil)},
	setting("config-full", put(nil), forceFull, isForcedFull),
	setting("config-auto", having(forceFull), allowLean, not(isForcedFull)),
}

func TestASequenceOnTheWrongDiskIsCaught(t *testing.T) {
	for _, c := range []struct {
		scenario      string
		disk, pretend simfs.Profile
	}{
		{"put", simfs.XFS, simfs.Ext4},
		{"ack", simfs.Weak, simfs.XFS},
	} {
		bubble(t, func() {
			s := named(c.scenario)
			s.prepare = steps(s.prepare, func(w *world) { w.machine.SyncAll() })
			honest := newSweep(s, c.disk, effort{states: 16}, &tally{})
			honest.crashes((*hook.Call).Run)
			s.prepare = steps(func(w *world) { w.pretend = c.pretend; w.open() }, s.prepare)
			lying := newSweep(s, c.disk, effort{states: 16}, &tally{})
			err := caught(func() { lying.crashes((*hook.Call).Run) })
			if err == nil {
				failf("%s with the sequence for %s passes on the disk %s", c.scenario, c.pretend, c.disk)
			}
			t.Log(abbreviate(strings.SplitN(err.Error(), "\n", 2)[0]))
		})
	}
}
