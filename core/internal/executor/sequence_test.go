package executor

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
)

const journaled = "ext4 internal_journal data=ordered barrier readable_features"

func setupOn(t *testing.T, traits string, files ...string) (*Executor, *spy) {
	_, s := setup(t, files...)
	s.traits = strings.Fields(traits)
	return s.open(), s
}

func TestAnyDoubtGivesTheFullSequence(t *testing.T) {
	without := func(trait, instead string) string { return strings.Replace(journaled, " "+trait, " "+instead, 1) }
	for traits, want := range map[string]string{
		journaled:                "one-commit",
		journaled + " dax=never": "one-commit",
		"xfs":                    "one-directory",

		"":                              "full",
		"ext4":                          "full",
		without("internal_journal", ""): "full",
		without("data=ordered", "data=writeback"): "full",
		without("data=ordered", "data=journal"):   "full",
		without("barrier", "nobarrier"):           "full",
		without("readable_features", ""):          "full",
		journaled + " fast_commit":                "full",
		journaled + " inline_data":                "full",
		journaled + " journal_async_commit":       "full",
		journaled + " dax=always":                 "full",
	} {
		if got, why := sequenceFor(strings.Fields(traits)); got.Name != want {
			t.Errorf("%q gets %s (%s), want %s", traits, got.Name, why, want)
		}
	}
}

func TestTheSourceIsSkippedOnlyIfBothQueuesAgree(t *testing.T) {
	for name, c := range map[string]struct {
		change func(from, into *Executor)
		want   string
	}{
		"lean":            {func(_, _ *Executor) {}, "sync dead"},
		"full source":     {func(from, _ *Executor) { from.traits = nil }, "sync dead; sync ready/0"},
		"full target":     {func(_, into *Executor) { into.traits = nil }, "sync dead; sync ready/0"},
		"volatile target": {func(_, into *Executor) { into.Volatile = true }, "sync ready/0"},
	} {
		t.Run(name, func(t *testing.T) {
			from, s := setupOn(t, "xfs", "ready/0/a")
			into := s.open()
			c.change(from, into)
			s.ok(from.Do(Move{From: at("ready/0/a"), To: at("dead/a"), Into: into}))
			equal(t, s.saw("sync"), c.want)
		})
	}
}

func TestDoubtAboutTheSettingGivesTheFullSequence(t *testing.T) {
	x, s := setupOn(t, journaled, "ext/settings")
	s.failBefore("open ext/barriers", syscall.EIO)
	equal(t, x.inForce().Name, "full")
	x.Reconsider()
	equal(t, x.inForce().Name, "one-commit")
	s.ok(os.WriteFile(s.abs("ext/barriers"), []byte("2 auto\n"), 0o600))
	x.Reconsider()
	equal(t, x.inForce().Name, "full")
}

// putLate returns the step of a late file that has been renamed to ready/0/a.
func (s *spy) putLate(x *Executor) *Step {
	f, err := x.CreateLateTemp()
	s.ok(err)
	s.ok(f.WriteBack())
	step := s.begin(x, Move{From: f.Path, To: at("ready/0/a"), Fresh: true})
	step.Cover(f)
	return step
}

// syncsOfAReader counts those that it takes to trust a file.
func (s *spy) syncsOfAReader(x *Executor, file string) int {
	s.saw()
	f, err := x.Open(at(file), fslinux.ReadOnly)
	s.ok(err)
	defer f.Close()
	info, err := f.Stat()
	s.ok(err)
	s.ok(f.SyncIfMarked(info))
	return strings.Count(s.saw("sync"), "sync")
}

func TestALateFileIsMarkedUntilItIsSynced(t *testing.T) {
	for shared, want := range map[bool]os.FileMode{false: 0o600, true: 0o660} {
		x, s := setupOn(t, journaled, "ready/0/other")
		x.Access.Shared = shared
		step := s.putLate(x)
		equal(t, s.mode("ready/0/a"), want|os.ModeSticky)
		equal(t, s.syncsOfAReader(x, "ready/0/a"), 1)
		x.Commit(step)
		s.ok(step.Outcome())
		equal(t, s.mode("ready/0/a"), want)
		equal(t, s.syncsOfAReader(x, "ready/0/a"), 0)
	}
}

func TestNoFileIsLateInACrowd(t *testing.T) {
	x, s := setupOn(t, journaled)
	for waiting, want := range map[int32]bool{crowd - 1: true, crowd: false} {
		x.committing.Store(waiting)
		f, err := x.CreateLateTemp()
		s.ok(err)
		equal(t, f.Late(), want)
	}
}

func TestALateFileWhoseSyncFailsIsUnknownAndStaysMarked(t *testing.T) {
	x, s := setupOn(t, journaled, "ready/0/other")
	step := s.putLate(x)
	s.failBefore("sync", syscall.EIO)
	x.Commit(step)
	s.is(step.Outcome(), syscall.EIO)
	equal(t, step.Phase, Linearized)
	equal(t, s.syncsOfAReader(x, "ready/0/a"), 1)
}

// On a file with an ACL, the group's bits are the mask, and clearing them would lock the queue's owner out.
func TestUnmarkingKeepsTheMaskOfAnACL(t *testing.T) {
	x, s := setupOn(t, journaled, "ready/0/other")
	x.Access.UID = 1234
	step := s.putLate(x)
	s.ok(os.Chmod(s.abs("ready/0/a"), 0o660|os.ModeSticky))
	x.Commit(step)
	equal(t, s.mode("ready/0/a"), 0o660)
}
