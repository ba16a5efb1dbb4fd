package executor

import (
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
)

func (s *spy) mode(file string) fs.FileMode {
	info, err := os.Stat(s.abs(file))
	s.ok(err)
	return info.Mode() &^ fs.ModeDir
}

func TestADirectoryThatWasFoundIsMadeDurableOnce(t *testing.T) {
	x, s := setup(t, "dead/b/0/a")
	_, err := x.Stat(at("dead/b/0/a"))
	s.ok(err)
	equal(t, s.changes(), "")
	s.ok(x.SyncDir("dead/b/0"))
	equal(t, s.saw("sync", "close"), "sync dead; sync dead/b; close dead/b; close dead/b/0; sync dead/b/0")
	s.ok(x.SyncDir("dead/b/0"))
	equal(t, s.saw("opendir", "sync"), "sync dead/b/0")
	s.ok(os.RemoveAll(s.abs("dead/b/0")))
	s.ok(x.SyncDir("dead/b/0"))
	equal(t, s.changes(), "sync dead; mkdir dead/b/0; sync dead/b; sync dead/b/0")
}

func TestADirectoryWhoseBarrierFailedIsMadeAgain(t *testing.T) {
	x, s := setup(t)
	s.failBefore("sync dead", syscall.EIO)
	s.is(x.SyncDir("dead/b"), syscall.EIO)
	s.ok(x.SyncDir("dead/b"))
	equal(t, s.changes(), "mkdir dead/b; sync dead; rmdir dead/b; mkdir dead/b; sync dead; sync dead/b")
}

func TestAMissingPermanentDirectoryIsDamage(t *testing.T) {
	x, s := setup(t, "ready/1")
	s.is(x.SyncDir("ready/0"), errs.ErrCorrupt)
	s.is(x.SyncDir("ready/1"), syscall.ENOTDIR)
	s.ok(os.Remove(s.abs("dead")))
	s.is(x.SyncDir("dead/b"), errs.ErrCorrupt)
	equal(t, s.changes(), "")
}

func TestStraysAreSetAside(t *testing.T) {
	x, s := setup(t, "dead/b", "dead/dir/a", "ext")
	_, err := x.Stat(at("dead/b/a"))
	s.is(err, syscall.ENOENT)
	equal(t, s.changes(), "")
	s.ok(x.SyncDir("dead/b"))
	equal(t, s.holds("dead/b.stray"), "dead/b")
	s.is(x.SyncDir("ext"), syscall.ENOTDIR)

	equal(t, x.SetAside(at("dead/none")), false)
	equal(t, x.SetAside(at("dead/dir/a")), false)
	equal(t, x.SetAside(at("dead/dir")), true)
	equal(t, s.listing("dead"), "b b.stray dir.stray")
}

func TestAStrayIsNotRemovedAsADirectory(t *testing.T) {
	x, s := setup(t, "dead/b")
	gone, err := x.RemoveDir("dead/b")
	s.ok(err)
	equal(t, gone, false)
	equal(t, s.listing("dead"), "b")
}

func TestALinkIsNotFollowed(t *testing.T) {
	x, s := setup(t, "control/a")
	s.ok(os.Symlink(s.abs("control"), s.abs("dead/b")))
	_, err := x.ReadFile(at("dead/b/a"))
	s.is(err, syscall.ENOENT)
}

func TestMakeDirs(t *testing.T) {
	_, s := setup(t, "ready/1/a")
	s.limit = 32
	s.ok(s.open().MakeDirs("ready", "0", "1", "2", "3"))
	equal(t, s.saw("parallel", "sync"),
		"parallel 2; sync ready/0; sync ready/1; parallel 2; sync ready/2; sync ready/3; sync ready")
	equal(t, s.mode("ready/2"), 0o700)
	s.ok(s.open().MakeDirs("ready", "4", "5", "6"))
	equal(t, s.saw("parallel"), "parallel 2; parallel 1")
}

func TestRemoveDir(t *testing.T) {
	x, s := setup(t, "dead/full/a")
	s.ok(x.SyncDir("dead/empty"))
	s.saw()
	for _, dir := range []string{"dead/full", "dead/empty", "dead/none"} {
		gone, err := x.RemoveDir(dir)
		s.ok(err)
		equal(t, gone, dir != "dead/full")
	}
	equal(t, s.saw("close", "sync"), "close dead/empty")
	s.failBefore("rmdir", syscall.EIO)
	gone, err := x.RemoveDir("dead/full")
	s.is(err, syscall.EIO)
	equal(t, gone, false)
}

func TestTheLeastRecentlyUsedDirectoryIsClosed(t *testing.T) {
	_, s := setup(t)
	s.limit = 24 // three idle directories
	x := s.open()
	for _, dir := range []string{"dead", "tmp", "control", "dead"} {
		s.ok(x.SyncDir(dir))
	}
	equal(t, s.saw("close"), "")
	s.ok(x.SyncDir("ready"))
	equal(t, s.saw("close"), "close tmp")
	for i := range 8 { // with the root and those three, a budget of 12
		equal(t, x.Crowded(), false)
		_, err := x.Create(at("dead/" + strconv.Itoa(i)))
		s.ok(err)
	}
	equal(t, x.Crowded(), true)
}

func TestTwoWhoOpenADirectoryShareIt(t *testing.T) {
	x, s := setup(t)
	var rival *dir
	s.once("opendir dead", func(run func() error) (err error) {
		rival, err = x.acquire("dead", existing)
		s.ok(err)
		return run()
	})
	d, err := x.acquire("dead", existing)
	s.ok(err)
	equal(t, d, rival)
	d.release()
	rival.release()
}

func TestList(t *testing.T) {
	x, s := setup(t, "dead/a", "dead/b")
	count := func(dir string, most int) (n int) {
		for _, err := range x.List(dir) {
			s.ok(err)
			if n++; n == most {
				break
			}
		}
		return n
	}
	equal(t, count("dead", 9), 2)
	equal(t, count("dead", 1), 1)
	equal(t, count("dead/none", 9), 0)
	equal(t, count("", 99), len(TopDirs))
}

func TestWatch(t *testing.T) {
	x, s := setup(t)
	watcher, err := s.Watch()
	s.ok(err)
	id, err := x.Watch(watcher, "dead")
	s.ok(err)
	s.ok(os.WriteFile(s.abs("dead/a"), nil, 0o600))
	events, err := watcher.Drain()
	s.ok(err)
	equal(t, events[0], fslinux.Event{Watch: id, Kind: fslinux.Appeared, Name: "a"})
	_, err = x.Watch(watcher, "dead/none")
	s.is(err, syscall.ENOENT)
	s.ok(watcher.Close())
	_, err = x.Watch(watcher, "dead")
	s.is(err, ErrCannotWatch)
}

func TestAccessLike(t *testing.T) {
	x, s := setup(t)
	theirs := fslinux.Info{UID: 7, GID: 8, Perm: 0o700}
	equal(t, x.AccessLike(theirs), Access{UID: -1, GID: -1})
	for perm, shared := range map[fslinux.Perm]bool{0o2770: true, 0o2750: false, 0o770: false} {
		equal(t, x.AccessLike(fslinux.Info{Perm: perm}).Shared, shared)
	}
	s.uid = 0
	equal(t, x.AccessLike(theirs), Access{UID: 7, GID: 8})
	equal(t, x.AccessLike(fslinux.Info{}), Private)
}

func TestSharedThingsAreNeverSeenClosed(t *testing.T) {
	x, s := setup(t)
	s.ok(os.Chmod(s.root, 0o705))
	s.ok(x.ShareRoot())
	equal(t, s.mode(""), fs.ModeSetgid|0o775)
	s.ok(x.ShareRoot())
	equal(t, s.saw("chmod"), "chmod .")

	s.ok(x.WriteFile(at("dead/b/a"), nil, ReadOnly))
	equal(t, s.saw("mkdir", "chown", "chmod", "rename"),
		"chmod tmp/TEMP; mkdir dead/DRAFT; chmod dead/DRAFT; rename dead/b")
	equal(t, s.mode("dead/b"), fs.ModeSetgid|0o770)
	equal(t, s.mode("dead/b/a"), 0o440)

	s.ok(x.MakeDirs("dead", "b"))
	equal(t, s.listing("dead"), "b")
}

func TestRootGivesThingsAway(t *testing.T) {
	x, s := setup(t)
	x.Access = Access{UID: 7, GID: 8}
	_, err := x.Create(at("dead/b/a"))
	s.ok(err)
	equal(t, s.saw("chown", "chmod", "sync"), "chown dead/DRAFT; sync dead; chown dead/b/a")
	s.failBefore("chown", syscall.EDQUOT)
	_, err = x.Create(at("dead/b/c"))
	s.is(err, syscall.EDQUOT)
	equal(t, s.listing("dead/b"), "a")

	s.failBefore("chown", syscall.EPERM) // it may not, which stops nothing
	_, err = x.Create(at("dead/b/c"))
	s.ok(err)
}

// inside keeps the calls that are about the test's own directory.
func inside(calls string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(calls, "; "),
		func(call string) bool { return strings.Contains(call, " /") }), "; ")
}

func TestMakeRoot(t *testing.T) {
	_, s := setup(t)
	s.ok(MakeRoot(s, s.abs("a/b/q//"), true))
	equal(t, inside(s.changes()), "mkdir a/b/q; mkdir a; sync .; mkdir a/b; sync a; mkdir a/b/q; sync a/b; sync a; sync .")
	equal(t, s.mode("a/b/q"), 0o700)
	s.ok(MakeRoot(s, s.abs("a/q"), true))
	equal(t, inside(s.changes()), "mkdir a/q; sync a; sync .")
	s.ok(MakeRoot(s, s.abs("c/q"), false))
	equal(t, s.changes(), "mkdir c/q; mkdir c; mkdir c/q")
	s.ok(MakeRoot(s, "/", true))
	equal(t, s.changes(), "")
}

func TestMakeRootWithAParentThatFails(t *testing.T) {
	_, s := setup(t)
	s.failBefore("opendir", syscall.EACCES)
	s.ok(MakeRoot(s, s.abs("dead"), true))
	s.failBefore("opendir", syscall.EACCES)
	s.is(MakeRoot(s, s.abs("new"), true), syscall.EACCES)
	s.failBefore("opendir .", syscall.EACCES)
	s.ok(MakeRoot(s, s.abs("dead/q"), true))
	for _, dir := range []string{"dead/q", "dead/new"} {
		s.failBefore("sync", syscall.EIO)
		s.is(MakeRoot(s, s.abs(dir), true), syscall.EIO)
	}
	equal(t, s.listing("dead"), "q")
}

// mountedOnParent makes the grandparent of a path look like another filesystem.
type mountedOnParent struct{ *spy }

func (m mountedOnParent) Stat(dir fslinux.FD, name string) (fslinux.Info, error) {
	info, err := m.spy.Stat(dir, name)
	if strings.HasSuffix(name, "/../..") {
		info.Device++
	}
	return info, err
}

func TestMakeRootStopsAtAMountPoint(t *testing.T) {
	_, s := setup(t)
	s.ok(MakeRoot(mountedOnParent{s}, s.abs("dead/q"), true))
	equal(t, s.changes(), "mkdir dead/q; sync dead")
}
