package executor

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const sentence = "more than one call moves"

func TestWriteFile(t *testing.T) {
	for mode, want := range map[WriteMode]string{
		0:                    "sync tmp/TEMP; mkdir control/d; sync control; replace control/d/a; sync control/d; sync tmp",
		Exclusive | ReadOnly: "sync tmp/TEMP; mkdir control/d; sync control; rename control/d/a; sync control/d; sync tmp",
		Advisory:             "mkdir control/d; replace control/d/a",
	} {
		x, s := setup(t)
		s.ok(x.WriteFile(at("control/d/a"), []byte(sentence), mode))
		equal(t, s.changes(), want)
		equal(t, s.mode("control/d/a") == 0o400, mode&ReadOnly != 0)
		data, err := x.ReadFile(at("control/d/a"))
		s.ok(err)
		equal(t, string(data), sentence)
	}
	x, s := setup(t, "control/a", "control/b")
	s.is(x.WriteFile(at("control/a"), nil, Exclusive), syscall.EEXIST)
	equal(t, s.holds("control/a")+s.listing("tmp"), "control/a")
	s.saw()
	s.ok(x.Install(at("control/b"), at("control/a"), 0))
	equal(t, s.changes(), "replace control/a; sync control")
}

func TestReadFileRefusesWhatIsNotSmall(t *testing.T) {
	x, s := setup(t, "control/a", "control/dir/a")
	_, err := x.ReadFile(at("control/dir"))
	s.is(err, errs.ErrCorrupt)
	s.ok(os.Truncate(s.abs("control/a"), maxControlFile+1))
	_, err = x.ReadFile(at("control/a"))
	s.is(err, errs.ErrCorrupt)

	s.ok(os.Truncate(s.abs("control/a"), maxControlFile))
	s.once("read", func(run func() error) error { return errors.Join(os.Truncate(s.abs("control/a"), 3), run()) })
	data, err := x.ReadFile(at("control/a"))
	s.ok(err)
	equal(t, string(data), "con")
}

func TestFollowedCostsOneStatUntilItChanges(t *testing.T) {
	x, s := setup(t, "control/a")
	followed := Follow(x, at("control/a"), func(data []byte) (string, error) {
		if len(data) == 0 {
			return "", io.ErrUnexpectedEOF
		}
		return string(data), nil
	})
	get := func(want string, wantErr error) {
		t.Helper()
		s.saw()
		got, err := followed.Get()
		s.is(err, wantErr)
		equal(t, got, want)
	}
	get("control/a", nil)
	get("control/a", nil)
	equal(t, s.saw("open", "stat", "read"), "stat control/a")
	s.ok(x.WriteFile(at("control/a"), []byte("new"), 0))
	get("new", nil)
	s.ok(x.WriteFile(at("control/a"), nil, 0))
	get("", io.ErrUnexpectedEOF)
	equal(t, len(x.files), 1)
	s.ok(x.Unlink(at("control/a")))
	get("", syscall.ENOENT)
}

func TestOffsetsAndShortTransfers(t *testing.T) {
	x, s := setup(t)
	f, err := x.CreateTemp()
	s.ok(err)
	n, err := f.WriteAt([]byte(sentence), 3)
	s.ok(err)
	equal(t, n, len(sentence))
	f.StartWriteback()
	equal(t, s.saw("write", "writeback"), strings.Repeat("write tmp/TEMP; ", len(sentence)/mouthful)+"writeback tmp/TEMP")
	data := make([]byte, len(sentence))
	n, err = f.ReadAt(data, 8)
	s.is(err, io.EOF)
	equal(t, string(data[:n]), sentence[5:])
	f.Discard()
	equal(t, s.listing("tmp"), "")
}

func TestCloseWaitsForACallInProgress(t *testing.T) {
	x, s := setup(t, "dead/a")
	f, err := x.Open(at("dead/a"), fslinux.ReadOnly)
	s.ok(err)
	s.once("read", func(run func() error) error {
		f.Close()
		f.Close()
		return run()
	})
	_, err = f.ReadAt(make([]byte, 2), 0)
	s.ok(err)
	equal(t, s.saw("read", "unlock", "close"), "read dead/a; close dead/a")
	s.is(f.Sync(), syscall.EBADF)
	equal(t, s.saw("sync"), "")
}

func TestLocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x, s := setup(t)
		_, err := x.Lock(t.Context(), Lock{Path: at("control/lock"), Mode: fslinux.Exclusive})
		s.is(err, errs.ErrCorrupt)
		witness, err := x.OpenOrCreate(at("control/lock"))
		s.ok(err)
		held, err := x.Lock(t.Context(), Lock{Path: at("control/lock"), Mode: fslinux.Exclusive})
		s.ok(err)
		locked, err := witness.Locked(fslinux.Span{})
		s.ok(err)
		equal(t, locked, true)

		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = x.Lock(brief, Lock{Path: at("control/lock"), Mode: fslinux.Shared})
		s.is(err, context.DeadlineExceeded)
		s.saw()
		held.Close()
		equal(t, s.saw("unlock", "close"), "unlock control/lock; close control/lock")
		equal(t, len(x.files), 1)
		s.ok(witness.Lock(t.Context(), fslinux.Exclusive, fslinux.Span{}, ""))
	})
}

func TestOpenOrCreateKeepsARivalsFile(t *testing.T) {
	x, s := setup(t, "control/lock")
	s.failBefore("open ", syscall.ENOENT)
	_, err := x.OpenOrCreate(at("control/lock"))
	s.ok(err)
	equal(t, s.holds("control/lock"), "control/lock")
}

func TestATemporaryFileShowsWhetherItsMakerLives(t *testing.T) {
	x, s := setup(t)
	maker := s.open()
	f, err := maker.CreateTemp()
	s.ok(err)
	_, random, _ := names.ParseTempFile(f.Path.File)
	equal(t, random == maker.Unique(), false)
	presence, ours := MakerOf(random)
	equal(t, ours && presence == maker.Presence() && presence != x.Presence(), true)
	_, ours = MakerOf([16]byte{})
	equal(t, ours, false)
	alive := func(asker *Executor) bool {
		alive, err := asker.Alive(presence)
		s.ok(err)
		return alive
	}
	equal(t, alive(x) && alive(maker), true)
	maker.Close()
	equal(t, alive(x), false)
}

func TestMessagesNameThePath(t *testing.T) {
	x, s := setup(t)
	equal(t, x.Abs(""), s.root)
	for _, file := range []string{"none", "dead/none"} {
		_, err := x.Stat(at(file))
		equal(t, err.Error(), "stat "+s.abs(file)+": no such file or directory")
		exists, err := x.Exists(at(file))
		s.ok(err)
		equal(t, exists, false)
	}
	exists, err := x.Exists(at("dead"))
	s.ok(err)
	equal(t, exists, true)
}

func errorOf[T any](_ T, err error) error { return err }

// TestNoFailureIsSwallowed fails each call of each method in turn.
func TestNoFailureIsSwallowed(t *testing.T) {
	for name, use := range map[string]func(*Executor) error{
		"Do":        func(x *Executor) error { return x.Do(move("dead/b/a", "receipts/b/0/a")) },
		"WriteFile": func(x *Executor) error { return x.WriteFile(at("control/a"), []byte(sentence), 0) },
		"ReadFile":  func(x *Executor) error { return errorOf(x.ReadFile(at("dead/b/a"))) },
		"Exists":    func(x *Executor) error { return errorOf(x.Exists(at("dead/b/none"))) },
		"Erase":     func(x *Executor) error { return x.Erase("dead/b", "a") },
		"MakeDirs":  func(x *Executor) error { return x.MakeDirs("dead/c", "0", "1") },
		"MakeRoot":  func(x *Executor) error { return MakeRoot(x.Sys, x.Abs("dead/q"), true) },
		"Lock": func(x *Executor) error {
			return errorOf(x.Lock(t.Context(), Lock{Path: at("dead/b/a"), Mode: fslinux.Shared}))
		},
		"OpenOrCreate": func(x *Executor) error { return errorOf(x.OpenOrCreate(at("control/a"))) },
		"Follow": func(x *Executor) error {
			followed := Follow(x, at("dead/b/a"), func([]byte) (bool, error) { return true, nil })
			return errors.Join(errorOf(followed.Get()), errorOf(followed.Get()))
		},
		"Unlink without a journal": func(x *Executor) error {
			x.unjournaled = true
			return x.Unlink(at("a"))
		},
		"ShareRoot": func(x *Executor) error {
			x.Access.UID = 7
			return errors.Join(x.ShareRoot(), errorOf(x.Create(at("dead/c/a"))))
		},
		"List": func(x *Executor) (last error) {
			for _, last = range x.List("dead/b") {
			}
			return last
		},
		"Open": func(x *Executor) error {
			other, err := Open(x.Sys, x.Root)
			if err == nil {
				other.Close()
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			for n, failed := 0, "start"; failed != ""; n++ {
				x, s := setup(t, "a", "dead/b/a")
				calls := 0
				failed, s.spoil = "", func(call string, run func() error) error {
					optional := strings.HasPrefix(call, "unlock") || call == "open a" // the latter only pins
					if calls++; calls <= n || failed != "" || optional {
						return run()
					}
					failed = call
					return syscall.EIO
				}
				if err := use(x); errors.Is(err, syscall.EIO) != (failed != "") {
					t.Fatalf("failing %q gives %v", failed, err)
				}
				equal(t, s.listing("tmp"), "")
			}
		})
	}
}

func TestAFileWhoseBarrierFailedIsWrittenAgain(t *testing.T) {
	x, s := setup(t)
	s.once("sync control", func(func() error) error { return syscall.EIO })
	s.is(x.WriteFile(at("control/a"), nil, Exclusive|ReadOnly), syscall.EIO)
	equal(t, s.saw("rename", "replace"), "rename control/a; replace control/a")
	equal(t, s.mode("control/a"), 0o400)
}
