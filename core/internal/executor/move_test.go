package executor

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/steadq-go/steadq/core/internal/errs"
)

func move(from, to string) Move { return Move{From: at(from), To: at(to)} }

func (s *spy) begin(x *Executor, m Move) *Step {
	s.Helper()
	step, err := x.Begin(m)
	s.ok(err)
	return step
}

func TestBarriersOfAMove(t *testing.T) {
	fresh := Move{From: at("tmp/a"), To: at("ready/0/b"), Fresh: true}
	for want, moves := range map[string][]Move{
		"sync ready/0": {move("ready/0/a", "ready/0/b"),
			{From: at("ready/0/c")}},
		"sync dead; sync ready/0": {move("ready/0/a", "dead/a"),
			move("ready/0/c", "dead/c")},
		"parallel 2; sync ready/0; sync tmp":            {fresh},
		"parallel 2; sync dead; sync tmp; sync ready/0": {move("ready/0/a", "dead/a"), fresh},
		"parallel 2; sync ready/1; sync ready/0": {move("ready/0/a", "ready/1/b"),
			move("ready/1/a", "ready/0/b")},
		"sync dead; sync ready/0; sync ready/1": {move("ready/1/a", "ready/0/b"),
			move("ready/0/a", "dead/a")},
	} {
		x, s := setup(t, "ready/0/a", "ready/0/c", "ready/1/a", "tmp/a")
		var steps []*Step
		for _, m := range moves {
			steps = append(steps, s.begin(x, m))
		}
		equal(t, s.saw("sync"), "")
		x.Commit(steps...)
		equal(t, s.saw("parallel", "sync"), want)
		for i, step := range steps {
			s.ok(step.Err)
			equal(t, step.Phase, Durable)
			equal(t, s.holds(moves[i].From.String()), "")
		}
	}
}

func TestAFailedCallIsJudgedByTheDisk(t *testing.T) {
	type spoil = func(*spy)
	before := func(call string, errno error) spoil { return func(s *spy) { s.failBefore(call, errno) } }
	after := func(call string, errno error) spoil { return func(s *spy) { s.failAfter(call, errno) } }
	for name, c := range map[string]struct {
		spoils           []spoil
		unlink           bool
		refused, unknown error
		phase            Phase
	}{
		"no effect": {spoils: []spoil{before("rename", syscall.EIO)}, refused: syscall.EIO},
		"another filesystem": {spoils: []spoil{before("rename", syscall.EXDEV), before("stat", syscall.EIO)},
			refused: syscall.EXDEV},
		"taken": {spoils: []spoil{before("rename", syscall.EEXIST), before("stat", syscall.EIO)},
			refused: syscall.EEXIST},
		"gone":                  {spoils: []spoil{before("rename", syscall.ENOENT)}, refused: syscall.ENOENT},
		"effect":                {spoils: []spoil{after("rename", syscall.EIO)}, unknown: syscall.EIO},
		"effect on a full disk": {spoils: []spoil{after("rename", syscall.ENOSPC)}, unknown: errs.ErrNoSpace},
		"no proof": {spoils: []spoil{before("rename", syscall.EIO), before("stat", syscall.EIO)},
			unknown: syscall.EIO},
		"interrupted before": {spoils: []spoil{before("rename", syscall.EINTR)}, phase: Durable},
		"interrupted after":  {spoils: []spoil{after("rename", syscall.EINTR)}, phase: Durable},
		"interrupted, no source": {spoils: []spoil{after("rename", syscall.EINTR), before("stat ready", syscall.EIO)},
			unknown: syscall.EINTR},
		"interrupted, no target": {spoils: []spoil{after("rename", syscall.EINTR), before("stat dead", syscall.ENOENT)},
			unknown: syscall.EINTR},
		"interrupted unlink":  {spoils: []spoil{after("unlink", syscall.EINTR)}, unlink: true, unknown: syscall.EINTR},
		"nothing to unlink":   {spoils: []spoil{before("unlink", syscall.ENOENT)}, unlink: true, refused: syscall.ENOENT},
		"destination barrier": {spoils: []spoil{before("sync dead", syscall.EIO)}, unknown: syscall.EIO},
		"source barrier": {spoils: []spoil{before("sync ready", syscall.EDQUOT)}, unknown: errs.ErrNoSpace,
			phase: DestinationDurable},
	} {
		t.Run(name, func(t *testing.T) {
			x, s := setup(t, "ready/0/a")
			for _, spoil := range c.spoils {
				spoil(s)
			}
			m := move("ready/0/a", "dead/a")
			if c.unlink {
				m = Move{From: m.From}
			}
			step, err := x.Begin(m)
			if s.is(err, c.refused); err == nil {
				x.Commit(step)
				s.is(step.Err, c.unknown)
				equal(t, step.Phase, c.phase)
				equal(t, strings.Contains(s.saw("sync"), "ready"), c.phase != Linearized)
			}
			equal(t, x.Healthy() != nil, c.unknown != nil && !errors.Is(c.unknown, errs.ErrNoSpace))
		})
	}
}

func TestPoisonStopsAllButARemedy(t *testing.T) {
	x, s := setup(t, "ready/0/a")
	other, m := s.open(), move("ready/0/a", "dead/a")
	x.InDoubt(syscall.EIO)
	x.InDoubt(syscall.EROFS)
	equal(t, strings.Count(x.Do(m).Error(), syscall.EIO.Error()), 1)
	s.is(other.Do(Move{From: m.From, To: m.To, Into: x}), errs.ErrPoisoned)
	s.is(x.Do(Move{From: m.From, To: m.To, Into: other}), errs.ErrPoisoned)
	m.Remedy = true
	s.ok(x.Do(m))
	x.ClearPoison()
	s.failBefore("sync", syscall.EIO)
	s.is(x.Do(move("dead/a", "dead/b")), syscall.EIO)
}

func TestAMoveNeverReplaces(t *testing.T) {
	x, s := setup(t, "dead/a", "dead/b")
	s.is(x.Do(move("dead/a", "dead/b")), syscall.EEXIST)
	equal(t, s.holds("dead/b"), "dead/b")
}

func TestAMoveOutlivesRemovedDirectories(t *testing.T) {
	x, s := setup(t, "ready/0/a", "ready/0/b")
	s.ok(x.Do(move("ready/0/a", "dead/b/0/a")))
	equal(t, s.changes(),
		"mkdir dead/b; sync dead; mkdir dead/b/0; sync dead/b; rename dead/b/0/a; sync dead/b/0; sync ready/0")
	s.ok(os.RemoveAll(s.abs("dead/b")))
	s.ok(x.Do(move("ready/0/b", "dead/b/0/b")))

	s.ok(os.Rename(s.abs("dead/b/0/b"), s.abs("dead/saved")))
	s.ok(os.Remove(s.abs("dead/b/0")))
	s.ok(os.Mkdir(s.abs("dead/b/0"), 0o700))
	s.ok(os.Rename(s.abs("dead/saved"), s.abs("dead/b/0/b")))
	s.ok(x.Do(move("dead/b/0/b", "ready/0/c")))
	equal(t, s.holds("ready/0/c"), "ready/0/b")

	s.failBefore("stat dead/b/0", syscall.EIO)
	s.is(x.Do(move("ready/0/none", "dead/b/0/c")), syscall.EIO)
}

func TestRacesAreBounded(t *testing.T) {
	always := func(s *spy, prefix string, do func(run func() error) error) {
		s.spoil = func(call string, run func() error) error {
			if strings.HasPrefix(call, prefix) {
				return do(run)
			}
			return run()
		}
	}
	tries := func(s *spy, verb string) int { return strings.Count(s.saw(verb), verb) }
	x, s := setup(t, "dead/a")
	removeFirst := func(run func() error) error {
		s.ok(os.RemoveAll(s.abs("dead/b")))
		return run()
	}

	always(s, "rename", func(func() error) error { return syscall.EINTR })
	s.is(x.Do(move("dead/a", "dead/c")), syscall.EBUSY)
	equal(t, tries(s, "rename"), maxRaces+1)

	always(s, "mkdir", func(func() error) error { return nil })
	s.is(x.SyncDir("dead/b"), syscall.ENOENT)
	equal(t, tries(s, "mkdir"), maxRaces+1)

	always(s, "create", removeFirst)
	_, err := x.Create(at("dead/b/file"))
	s.is(err, syscall.ENOENT)
	equal(t, tries(s, "create"), maxRaces+1)

	always(s, "stat", removeFirst)
	s.ok(x.SyncDir("dead/b"))
	equal(t, tries(s, "stat"), maxRaces+1)
}

// TestOnlyALaterFsyncIsShared holds one fsync up while two more moves are made.
func TestOnlyALaterFsyncIsShared(t *testing.T) {
	for _, failure := range []error{nil, syscall.EIO} {
		synctest.Test(t, func(t *testing.T) {
			x, s := setup(t, "dead/a", "dead/b", "dead/c")
			finish, done := make(chan error), make(chan error)
			s.once("sync", func(func() error) error { return <-finish })
			for _, file := range []string{"dead/a", "dead/b", "dead/c"} {
				go func() { done <- x.Do(move(file, file+"2")) }()
				synctest.Wait()
			}
			equal(t, s.saw("sync"), "sync dead")
			finish <- failure
			for range 3 {
				s.is(<-done, failure)
			}
			if failure == nil {
				equal(t, s.saw("sync"), "sync dead")
				return
			}
			equal(t, s.saw("sync"), "") // a second fsync would prove nothing
			s.ok(x.SyncDir("dead"))
			equal(t, s.saw("opendir", "sync"), "opendir dead; sync dead")
		})
	}
}

func TestAStepWaitsForTheFirstFsyncAfterIt(t *testing.T) {
	x, s := setup(t, "dead/a", "dead/b", "dead/c")
	covered, early := s.begin(x, move("dead/a", "dead/a2")), s.begin(x, move("dead/b", "dead/b2"))
	s.ok(x.SyncDir("dead"))
	late := s.begin(x, move("dead/c", "dead/c2"))
	s.saw()
	x.Commit(covered)
	equal(t, s.saw("sync"), "")
	x.Commit(early, late)
	equal(t, s.saw("sync"), "sync dead")
}

func TestVolatileRunsNoBarrier(t *testing.T) {
	x, s := setup(t, "ready/0/a")
	x.Volatile, x.unjournaled = true, true
	s.ok(x.Do(move("ready/0/a", "dead/b/0/a")))
	s.ok(x.WriteFile(at("control/c"), nil, 0))
	s.ok(x.Unlink(at("control/c")))
	f, err := x.CreateTemp()
	s.ok(err)
	f.StartWriteback()
	equal(t, s.saw("sync", "writeback", "open"), "")
}

func TestAnInodeOutlivesItsNameWithoutAJournal(t *testing.T) {
	for want, remove := range map[string]func(*Executor) error{
		"open dead/a; unlink dead/a; sync dead; sync dead/a; close dead/a": func(x *Executor) error {
			return x.Unlink(at("dead/a"))
		},
		"open dead/a; unlink dead/a; sync dead; close dead/a": func(x *Executor) error {
			return x.Do(Move{From: at("dead/a")})
		},
		"open dead/none; unlink dead/none; open dead/a; unlink dead/a; sync dead; close dead/a": func(x *Executor) error {
			return x.Erase("dead", "none", "a")
		},
	} {
		_, s := setup(t, "dead/a")
		s.unjournaled = true
		s.ok(remove(s.open()))
		equal(t, s.saw("open", "unlink", "sync", "close"), want)
	}
}

func TestEraseKeepsWithinItsBudget(t *testing.T) {
	_, s := setup(t, "dead/a", "dead/b", "dead/c")
	s.limit = 32
	s.ok(s.open().Erase("dead", "a", "b", "c"))
	equal(t, s.changes(), "unlink dead/a; unlink dead/b; sync dead; unlink dead/c; sync dead")
}

func TestEffaceWritesAnAbsentNameAgain(t *testing.T) {
	x, s := setup(t, "dead/kept", "dead/left/over")
	s.ok(x.StabilizeAbsence(at("dead/gone")))
	equal(t, s.changes(), "mkdir dead/gone; rmdir dead/gone; sync dead")

	s.ok(os.Remove(s.abs("dead/left/over")))
	s.ok(x.StabilizeAbsence(at("dead/left")))
	s.ok(x.StabilizeAbsence(at("dead/kept")))
	s.ok(x.StabilizeAbsence(at("dead/pruned/gone")))
	equal(t, s.listing("dead"), "kept")

	for _, call := range []string{"mkdir", "rmdir", "sync"} {
		s.once(call, func(func() error) error { return syscall.EIO })
		s.is(x.StabilizeAbsence(at("dead/gone")), syscall.EIO)
	}
}

func TestACrowdMakesANewDirectoryLastOnce(t *testing.T) {
	for failure, want := range map[error]string{nil: "", syscall.EIO: "sync dead"} {
		synctest.Test(t, func(t *testing.T) {
			x, s := setup(t, "ready/0/a", "ready/0/b", "ready/0/c")
			finish, done, over := make(chan error), make(chan error), make(chan struct{})
			s.once("sync", func(func() error) error { return <-finish })
			for _, file := range []string{"a", "b", "c"} {
				go func() {
					step, err := x.Begin(move("ready/0/"+file, "dead/new/"+file))
					if err == nil {
						defer x.Commit(step)
					}
					done <- err
					<-over
				}()
				synctest.Wait()
			}
			equal(t, s.saw("sync", "rename"), "sync dead") // nobody uses it before it is durable
			finish <- failure
			s.is(errors.Join(<-done, <-done, <-done), failure)
			equal(t, s.saw("sync"), want)
			close(finish)
			close(over)
			synctest.Wait()
		})
	}
}
