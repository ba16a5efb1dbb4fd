package executor

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestAChangeLearnsOfAnotherCallersFailedBarrier(t *testing.T) {
	synced := func(x *Executor, change func(*Changes) error) error {
		c := x.NewChanges()
		defer c.Close()
		if err := change(c); err != nil {
			return err
		}
		return c.Sync("dead")
	}
	for name, c := range map[string]struct {
		call   string
		change func(x *Executor, temp *File) error
	}{
		"install": {"replace", func(x *Executor, temp *File) error {
			return x.InstallAhead(Move{From: temp.Path, To: at("dead/b")})
		}},
		"stage": {"rename", func(x *Executor, temp *File) error {
			return synced(x, func(c *Changes) error { return c.Stage(temp.Path, at("dead/b")) })
		}},
		"unlink": {"unlink", func(x *Executor, _ *File) error {
			return synced(x, func(c *Changes) error { return c.Unlink(at("dead/a")) })
		}},
		"erase": {"unlink", func(x *Executor, _ *File) error { return x.Erase("dead", "a") }},
	} {
		t.Run(name, func(t *testing.T) {
			x, s := setup(t, "dead/a")
			temp, err := x.writeTemp(nil, 0)
			s.ok(err)
			s.ok(x.SyncDir("dead"))
			s.once(c.call, func(run func() error) error {
				err := run()
				s.failBefore("sync dead", syscall.EIO)
				s.is(x.SyncDir("dead"), syscall.EIO)
				return err
			})
			s.is(c.change(x, temp), syscall.EIO)
		})
	}
}

func TestInstallAheadHoldsFewDirectoriesAndSyncsThemAll(t *testing.T) {
	x, s := setup(t, "dead/a")
	x.budget = 16
	var moves []Move
	for i := range 5 {
		temp, err := x.writeTemp(nil, 0)
		s.ok(err)
		moves = append(moves, Move{From: temp.Path, To: at("dead/" + strconv.Itoa(i) + "/a")})
		s.ok(x.SyncDir(moves[i].To.Dir))
	}
	s.saw()
	s.ok(x.InstallAhead(moves...))
	var verbs []string
	for call := range strings.SplitSeq(s.saw("replace", "sync"), "; ") {
		verbs = append(verbs, call[:1])
	}
	equal(t, strings.Join(verbs, ""), "rrssrrssrss")
}
