package conformance

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/fslinux"
)

func TestFileContents(t *testing.T) {
	onEach(t, func(s subject) {
		fd := s.keep(s.Create(s.root, "f", 0o600))
		s.fails(errorOf(s.Create(s.root, "f", 0o600)), syscall.EEXIST)
		s.that(must(s.WriteAt(fd, []byte("tail"), 3)) == 4, "4 bytes written")
		s.ok(s.StartWriteback(fd))
		s.ok(s.Sync(fd))
		s.ok(s.Sync(s.root))

		reader := s.keep(s.Open(s.root, "f", fslinux.ReadOnly))
		s.fails(errorOf(s.WriteAt(reader, []byte("x"), 0)), syscall.EBADF)
		s.ok(s.Unlink(s.root, "f"))
		buf := make([]byte, 16)
		got := string(buf[:must(s.ReadAt(reader, buf, 0))])
		s.that(got == "\x00\x00\x00tail", "a hole and the tail, though the name is gone", got)
		s.that(must(s.ReadAt(reader, buf, 7)) == 0, "0 at the end")
		s.that(must(s.Stat(reader, "")).Links == 0, "no links")
	})
}

func TestAttributes(t *testing.T) {
	onEach(t, func(s subject) {
		fd := s.keep(s.Create(s.root, "f", 0o600))
		s.ok(s.Chmod(fd, 0o440))
		s.ok(s.Chown(fd, -1, must(s.Stat(s.root, "")).GID))
		info := must(s.Stat(s.root, "f"))
		s.that(info == must(s.Stat(fd, "")), "the same by name and by descriptor", info)
		s.that(info.Perm == 0o440 && info.UID == s.UID() && info.Type == 0 && info.Links == 1, "our file, mode 0440", info)
		s.that(s.Now().Sub(info.Modified).Abs() < time.Hour, "a recent time", info.Modified)

		s.ok(s.Chmod(s.root, 0o2770))
		dir := must(s.Stat(s.subdir("d"), ""))
		s.that(dir.Perm == 0o2700 && dir.Type == fs.ModeDir, "a directory that inherits set-group-id", dir)
		stats := must(s.Filesystem(s.root))
		s.that(stats.Magic != 0 && stats.BlockSize > 0 && stats.FreeBytes <= stats.Bytes, "a filesystem", stats)
	})
}

func TestRenameRefusesWhatReplaceTakesOver(t *testing.T) {
	onEach(t, func(s subject) {
		dir := s.subdir("d")
		s.touch(s.root, "a")
		s.touch(dir, "b")
		moved := must(s.Stat(s.root, "a")).Inode
		s.fails(s.Rename(s.root, "a", dir, "b"), syscall.EEXIST)
		s.ok(s.Replace(s.root, "a", dir, "b"))
		s.that(must(s.Stat(dir, "b")).Inode == moved, "the moved inode under the new name")
		s.fails(s.Rename(s.root, "a", dir, "c"), syscall.ENOENT)
		s.fails(s.Rename(dir, "b", dir, strings.Repeat("n", 256)), syscall.ENAMETOOLONG)
	})
}

func TestRenameSetsOnlyTheChangeTime(t *testing.T) {
	onEach(t, func(s subject) {
		s.touch(s.root, "0")
		before := must(s.Stat(s.root, "0"))
		after := before
		for i := 0; !after.Changed.After(before.Changed); i++ { // file times tick coarsely
			s.that(s.Now().Sub(before.Changed) < time.Minute, "a later change time", after)
			s.ok(s.Rename(s.root, fmt.Sprint(i), s.root, fmt.Sprint(i+1)))
			after = must(s.Stat(s.root, fmt.Sprint(i+1)))
		}
		s.that(after.Modified.Equal(before.Modified), "the same modification time", after)
	})
}

func TestRemovedDirectoryTakesNoNames(t *testing.T) {
	onEach(t, func(s subject) {
		dir := s.subdir("d")
		s.touch(dir, "f")
		s.fails(s.Rmdir(s.root, "d"), syscall.ENOTEMPTY)
		s.ok(s.Rename(dir, "f", s.root, "f"))
		s.ok(s.Rmdir(s.root, "d"))
		s.fails(s.Rename(s.root, "f", dir, "f"), syscall.ENOENT)
		s.fails(errorOf(s.Create(dir, "f", 0o600)), syscall.ENOENT)
		s.fails(s.Mkdir(dir, "e", 0o700), syscall.ENOENT)
		s.fails(errorOf(s.ReadDir(dir)), syscall.ENOENT)
		s.ok(s.Sync(dir))
		s.that(must(s.Stat(dir, "")).Links == 0, "no links")
	})
}

func TestListingHasEveryNameOnce(t *testing.T) {
	onEach(t, func(s subject) {
		var want, got []string
		for i := range 400 { // more than one buffer's worth
			want = append(want, fmt.Sprintf("%0200d", i))
			s.touch(s.root, want[i])
		}
		for _, e := range must(listAll(s.System, s.root)) {
			s.that(e.Type == 0 && e.Inode != 0, "a regular file", e)
			got = append(got, e.Name)
		}
		slices.Sort(got)
		s.that(slices.Equal(got, want), "400 names", len(got))
	})
}

func TestRealPath(t *testing.T) {
	onEach(t, func(s subject) {
		s.subdir("d")
		got := must(s.RealPath(s.path + "/d/..//./d/"))
		s.that(got == s.path+"/d", "a clean path", got)
		s.fails(errorOf(s.RealPath(s.path+"/missing")), syscall.ENOENT)
	})
}

func TestLocksBelongToTheOpenFile(t *testing.T) {
	onEach(t, func(s subject) {
		whole := fslinux.Span{}
		first, second := must(s.Create(s.root, "lock", 0o600)), s.keep(s.Open(s.root, "lock", fslinux.ReadWrite))
		s.ok(s.Lock(first, fslinux.Shared, whole))
		s.that(!must(s.Locked(first, whole)) && must(s.Locked(second, whole)), "only others to see a lock")
		s.ok(s.Lock(second, fslinux.Shared, whole))
		s.fails(s.Lock(second, fslinux.Exclusive, whole), syscall.EAGAIN)
		s.ok(s.Lock(first, fslinux.Unlocked, fslinux.Span{Start: 2, Length: 1}))
		s.ok(s.Lock(second, fslinux.Exclusive, fslinux.Span{Start: 2, Length: 1}))
		s.ok(s.Close(first))
		s.ok(s.Lock(second, fslinux.Exclusive, whole))
	})
}

func TestADirectoryTakesSharedLocks(t *testing.T) {
	onEach(t, func(s subject) {
		other, far := s.keep(s.OpenDir(s.root, ".")), fslinux.Span{Start: 1 << 55, Length: 1}
		s.ok(s.Lock(s.root, fslinux.Shared, far))
		s.fails(s.Lock(s.root, fslinux.Exclusive, far), syscall.EBADF)
		s.that(must(s.Locked(other, far)) && !must(s.Locked(other, fslinux.Span{Length: 1})), "that byte alone locked")
	})
}

func TestWatcherReportsNames(t *testing.T) {
	onEach(t, func(s subject) {
		w := s.watcher()
		s.ok(s.Mkdir(s.root, "d", 0o700))
		dir := must(s.OpenDir(s.root, "d"))
		id := must(w.Add(dir))
		s.that(must(w.Add(dir)) == id, "the same id again")
		s.touch(dir, "a")
		s.ok(s.Rename(dir, "a", dir, "b"))
		s.ok(s.Unlink(dir, "b"))
		s.ok(s.Rmdir(s.root, "d"))
		got := must(w.Drain())
		s.that(slices.Equal(got, []fslinux.Event{
			{Watch: id, Kind: fslinux.Appeared, Name: "a"}, {Watch: id, Kind: fslinux.Vanished, Name: "a"},
			{Watch: id, Kind: fslinux.Appeared, Name: "b"}, {Watch: id, Kind: fslinux.Vanished, Name: "b"},
		}), "four events, and the watch kept while the directory is open", got)
		s.ok(s.Close(dir))
		got = must(w.Drain())
		s.that(slices.Equal(got, []fslinux.Event{{Watch: id, Kind: fslinux.Unwatched}}), "the end of the watch", got)
	})
}

func TestWatcherOverflows(t *testing.T) {
	if testing.Short() {
		t.Skip("fills the event queue")
	}
	onEach(t, func(s subject) {
		const renames = 8200 // two events each; the default queue holds 16384
		w := s.watcher()
		s.touch(s.root, "0")
		must(w.Add(s.root))
		for i := range renames {
			s.ok(s.Rename(s.root, fmt.Sprint(i%2), s.root, fmt.Sprint((i+1)%2)))
		}
		events := must(w.Drain())
		if len(events) == 2*renames {
			s.Skip("fs.inotify.max_queued_events is above its default")
		}
		last := events[len(events)-1]
		s.that(last == fslinux.Event{Watch: -1, Kind: fslinux.Overflow}, "an overflow last", last)
	})
}

func TestWaitEnds(t *testing.T) {
	onEach(t, func(s subject) {
		w := s.watcher()
		must(w.Add(s.root))
		brief, cancel := context.WithTimeout(s.Context(), time.Millisecond)
		defer cancel()
		s.ok(w.Wait(brief))
		s.that(brief.Err() != nil, "a wait until the context ends")

		done := make(chan error)
		go func() { done <- w.Wait(s.Context()) }()
		s.touch(s.root, "f")
		s.ok(<-done)
		s.that(len(must(w.Drain())) == 1, "the event left for Drain")

		go func() { done <- w.Wait(s.Context()) }()
		s.ok(w.Close())
		s.fails(<-done, syscall.EBADF)
		s.fails(errorOf(w.Drain()), syscall.EBADF)
	})
}

func TestMachineFacts(t *testing.T) {
	onEach(t, func(s subject) {
		id := must(s.BootID())
		s.that(regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`).MatchString(id), "a dashed UUID", id)
		before := s.Boottime()
		s.that(before > 0 && s.Boottime() >= before, "a boot clock that runs forward", before)
		s.that(!strings.Contains(s.Now().String(), "m="), "no monotonic reading", s.Now())
		s.that(s.FileLimit() > 16, "room for descriptors", s.FileLimit())
		var first, second [13]byte
		s.Random(first[:])
		s.Random(second[:])
		s.that(first != second, "different bytes", first)

		for _, n := range []int{0, 1, 100} {
			calls := make([]atomic.Int32, n)
			s.System.Parallel(n, func(i int) { calls[i].Add(1) })
			for i := range calls {
				s.that(calls[i].Load() == 1, "one call for each index", i)
			}
		}
	})
}
