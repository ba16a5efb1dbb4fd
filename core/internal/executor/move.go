package executor

import (
	"cmp"
	"errors"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Move is one change of name.
type Move struct {
	From names.Path
	To   names.Path // zero to unlink
	Into *Executor  // the queue that To is in, if it is another
	// Fresh says that From is a temporary file. Nothing is lost if a crash takes both names, so
	// the two barriers may overlap.
	Fresh bool
	// Remedy lets the move through on a poisoned handle, to write a doubtful name again.
	Remedy bool
}

// Phase says how far a move got.
type Phase uint8

// The phases, in order.
const (
	Linearized Phase = iota
	DestinationDurable
	Durable
)

// Step is a move that has taken effect, or may have. It must be given to Commit.
type Step struct {
	Phase Phase
	Err   error // why the outcome is unknown

	x        *Executor
	fresh    bool
	from, to pendingSync
	unlinked *File // pinned until the barrier
	late     *File // see Cover
}

// pendingSync is a directory and the round of its barrier that a step waits for.
type pendingSync struct {
	dir   *dir
	round round
	err   error // how it ended, within awaitAll
}

// Begin renames or unlinks, never over another name, and runs no barrier for that.
//
// An error means that nothing changed: ENOENT that the source is gone, and EEXIST that the
// destination is taken.
func (x *Executor) Begin(m Move) (*Step, error) {
	step := new(Step)
	if err := x.BeginIn(step, m); err != nil {
		return nil, err
	}
	return step, nil
}

// BeginIn is Begin for a step that is part of something larger.
func (x *Executor) BeginIn(step *Step, m Move) error {
	if m.Into == nil {
		m.Into = x
	}
	if !m.Remedy {
		if err := errors.Join(x.Healthy(), m.Into.healthyUnless(x)); err != nil {
			return err
		}
	}
	for races := 0; ; races++ {
		*step = Step{x: x, fresh: m.Fresh}
		again, err := step.try(m)
		if err == nil {
			step.mark()
			return nil
		}
		step.release()
		if !again {
			return err
		}
		if races == maxRaces {
			return errs.New(syscall.EBUSY, "%v, time after time; try again", err)
		}
	}
}

func (x *Executor) healthyUnless(checked *Executor) error {
	if x == checked {
		return nil
	}
	return x.Healthy()
}

// try makes the call once. An error means that it had no effect, and again that another may work.
func (s *Step) try(m Move) (again bool, err error) {
	x := s.x
	if s.from.dir, err = x.acquire(m.From.Dir, existing); err != nil {
		return false, err
	}
	if m.To == (names.Path{}) {
		s.unlinked = x.pin(m.From)
		err = x.fail("unlink", m.From, x.Sys.Unlink(s.from.dir.fd, m.From.File))
	} else {
		if s.to.dir, err = m.Into.acquire(m.To.Dir, lasting); err != nil {
			return false, err
		}
		err = x.fail("rename", m.From, x.Sys.Rename(s.from.dir.fd, m.From.File, s.to.dir.fd, m.To.File))
	}
	switch {
	case err == nil || errors.Is(err, syscall.EEXIST) || errors.Is(err, syscall.EXDEV):
		return false, err
	case errs.Absent(err):
		return s.blameRemovedDir(err)
	}
	return s.probe(m, err)
}

// blameRemovedDir tells a source that is gone from a directory that was removed while it was open.
func (s *Step) blameRemovedDir(absent error) (again bool, err error) {
	for _, d := range []*dir{s.from.dir, s.to.dir} {
		if d == nil {
			continue
		}
		removed, err := d.forgetIfRemoved()
		if err != nil {
			return false, err
		}
		again = again || removed
	}
	return again, absent
}

// probe looks at the disk after a failure, since a call can take effect and then report one. Only
// a source that is still there proves that it did not.
func (s *Step) probe(m Move, cause error) (again bool, err error) {
	interrupted := errors.Is(cause, syscall.EINTR)
	_, sourceErr := s.x.Sys.Stat(s.from.dir.fd, m.From.File)
	if sourceErr == nil {
		return interrupted, cause
	}
	if interrupted && errs.Absent(sourceErr) && s.to.dir != nil {
		if _, err := s.x.Sys.Stat(s.to.dir.fd, m.To.File); err == nil {
			return false, nil
		}
	}
	s.fail(cause)
	return false, nil
}

func (s *Step) fail(cause error) {
	s.Err = cause
	s.x.poisonBy(cause)
}

// Outcome returns nil for a step that is committed, and otherwise why its outcome is unknown.
func (s *Step) Outcome() error {
	if s.Phase == Durable {
		return nil
	}
	return cmp.Or(s.Err, errNoBarriers)
}

var errNoBarriers = errors.New("its barriers were not run")

// InDoubt returns a step for a move that is visible, or bound to be made, but that cause has kept from
// being known as durable. Like any unknown outcome it poisons the handle.
func (x *Executor) InDoubt(cause error) *Step {
	step := &Step{x: x}
	step.fail(cause)
	return step
}

// mark notes which barriers cover the step. A move within one directory waits for one, and so does any rename
// that the filesystem commits whole.
func (s *Step) mark() {
	switch {
	case s.to.dir == s.from.dir:
		s.to.releaseDir()
	case s.to.dir != nil && s.x.skipsSource() && s.to.dir.x.skipsSource():
		s.from.releaseDir()
	}
	for _, p := range [...]*pendingSync{&s.from, &s.to} {
		if p.dir != nil {
			p.round = p.dir.next()
		}
	}
}

func (p *pendingSync) releaseDir() {
	p.dir.release()
	p.dir = nil
}

func (s *Step) release() {
	s.unlinked.Close()
	s.late.Close()
	s.from.releaseDir()
	s.to.releaseDir()
}

// Unlink removes a name that nothing depends on. A crash may bring it back.
func (x *Executor) Unlink(path names.Path) error {
	return x.retire(path, func() error { return x.unlink(path) })
}

func (x *Executor) unlink(path names.Path) error {
	return x.in(path, existing, "unlink", func(dir fslinux.FD) error { return x.Sys.Unlink(dir, path.File) })
}

// Erase durably removes those of the files that exist in one directory, under few barriers.
func (x *Executor) Erase(dir string, files ...string) error {
	for group := range slices.Chunk(files, max(x.budget/8, 1)) {
		if err := x.erase(dir, group); err != nil {
			return err
		}
	}
	return nil
}

func (x *Executor) erase(dir string, files []string) error {
	c := x.NewChanges()
	defer c.Close()
	for _, file := range files {
		path := names.Path{Dir: dir, File: file}
		defer x.pin(path).Close()
		if err := errs.IgnoreAbsent(c.unlink(path)); err != nil {
			return err
		}
	}
	if len(c.held) == 0 {
		return x.SyncDir(dir)
	}
	return c.Sync()
}

// StabilizeAbsence makes the absence of a job's name durable, even if an earlier barrier for that failed and
// left the entry marked clean. It writes the entry again, as a directory that comes and goes: no
// consumer takes that for a job. A file under the name is left alone.
func (x *Executor) StabilizeAbsence(path names.Path) error {
	err := x.in(path, existing, "mkdir", func(dir fslinux.FD) error {
		return ignoreExists(x.Sys.Mkdir(dir, path.File, x.Access.dirPerm()))
	})
	if err != nil {
		return errs.IgnoreAbsent(err)
	}
	if _, err := x.RemoveDir(path.String()); err != nil {
		return err
	}
	return errs.IgnoreAbsent(x.inDir(path, existing, "sync the directory of", func(d *dir) error {
		return d.await(d.next())
	}))
}

// Do is Begin and Commit, for a caller that treats both kinds of failure alike.
func (x *Executor) Do(m Move) error {
	step, err := x.Begin(m)
	if err != nil {
		return err
	}
	x.Commit(step)
	return step.Err
}
