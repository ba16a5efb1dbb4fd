package store

import (
	"context"
	"errors"
	"math"
	"strings"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Change is a transition that has taken effect, or may have. It must be given to Commit.
type Change struct {
	ticket.Transition
	Path   names.Path    // the job's new place
	Waited time.Duration // of a claim: how long the job had been due

	step   executor.Step
	queue  names.QueueID
	into   *Store // the queue that Path is in
	target ticket.Target
	fresh  bool // it comes from a temporary file
}

// Entry returns the name that the change leads to.
func (c *Change) Entry() catalog.Entry { return catalog.Entry{Name: c.To, Path: c.Path} }

// Cover leaves it to Commit to sync and close the file of a new job, if that is late.
func (c *Change) Cover(file *executor.File) { c.step.Cover(file) }

// Doubtful reports whether the rename itself failed in a way that leaves its effect open.
func (c *Change) Doubtful() bool { return c.step.Err != nil }

// Begin renames the job at from. An error means that nothing changed: ENOENT that it has moved on.
// On a full disk a burial may lead to another name than was asked for, which the change has.
func (s *Store) Begin(ctx context.Context, from names.Path, t ticket.Transition) (*Change, error) {
	switch {
	case t.To.State == names.Dead:
		return s.beginBurial(ctx, from, t)
	case t.To.State == names.Delayed && t.Operation != ticket.Enqueue:
		return s.beginLasting(ctx, from, t)
	}
	return s.begin(ctx, from, t, s)
}

func (s *Store) begin(ctx context.Context, from names.Path, t ticket.Transition, into *Store) (*Change, error) {
	c := s.newChange(t, into)
	c.fresh = from.Dir == s.disk.TempDir
	if t.Operation != ticket.Enqueue {
		if t.From.Generation == math.MaxUint64 {
			return nil, s.catalog.Corrupt(from, names.ImpossibleStateTransition, "the generation cannot rise further")
		}
		if err := s.MergeOncePerBoot(ctx); err != nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if t.From.State == names.Receipt {
		held, err := s.HoldReceipt(ctx, from)
		if err != nil {
			return nil, err
		}
		defer held.Close()
	}
	committed := strings.HasPrefix(from.Dir, IntentDir)
	move := executor.Move{From: from, To: c.Path, Into: into.disk, Fresh: c.fresh, Remedy: committed}
	err := s.disk.BeginIn(&c.step, move)
	if errors.Is(err, syscall.EEXIST) && t.Operation != ticket.Enqueue && into.disk.SetAside(c.Path) {
		err = s.disk.BeginIn(&c.step, move)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (s *Store) newChange(t ticket.Transition, into *Store) *Change {
	c := &Change{Transition: t, queue: s.layout.Queue, into: into}
	if t.To.State != 0 {
		c.Path = into.layout.Path(t.To)
	}
	return c
}

// Commit runs the barriers that the changes need, sharing them. Ask each change for its Outcome.
func (s *Store) Commit(changes ...*Change) {
	steps := make([]*executor.Step, len(changes))
	for i, c := range changes {
		steps[i] = &c.step
	}
	s.disk.Commit(steps...)
	var rewritten []*executor.Step
	for _, c := range changes {
		switch {
		case c.step.Phase == executor.Durable:
			s.count(c)
			s.deaths.note(c)
		case c.step.Phase == executor.Linearized && !c.fresh && c.To.State != 0:
			// Without this, another's barrier on the source directory could leave the job no name
			// on disk at all. The outcome stays unknown either way.
			again, _ := c.into.rewrite(c.Entry())
			rewritten = append(rewritten, again...)
		case c.step.Phase == executor.Linearized && c.Operation == ticket.Remove:
			// Or its key and its followers could be freed, and then the job return.
			_ = s.disk.StabilizeAbsence(s.layout.Path(c.From))
		}
	}
	s.disk.Commit(rewritten...)
}

func (s *Store) count(c *Change) {
	took, timed := c.Waited, c.Operation == ticket.Claim
	if c.Operation == ticket.Acknowledge {
		took, timed = s.SinceClaim(c.From)
	}
	s.totals.Observe(c.Transition, took, timed)
}

// Apply is Begin and Commit for one transition, and returns its outcome.
func (s *Store) Apply(ctx context.Context, from names.Path, t ticket.Transition) error {
	c, err := s.Begin(ctx, from, t)
	if err != nil {
		return err
	}
	s.Commit(c)
	return c.Outcome()
}

// Quarantine sets a file aside if cause proves it corrupt, and reports whether that was so. Its
// bytes stay as they are.
func (s *Store) Quarantine(cause error) (corrupt bool, err error) {
	proof, corrupt := errors.AsType[*catalog.Corruption](cause)
	if !corrupt {
		return false, nil
	}
	aside := s.quarantinePath(proof.Reason)
	step, err := s.disk.Begin(executor.Move{From: proof.Path, To: aside})
	if err != nil {
		return true, errs.IgnoreAbsent(err)
	}
	s.disk.Commit(step)
	if step.Phase == executor.Linearized { // as in Commit, or the file could be left with no name
		_ = s.disk.Do(executor.Move{From: aside, To: s.quarantinePath(proof.Reason), Remedy: true})
	}
	return true, step.Err
}

func (s *Store) quarantinePath(reason names.QuarantineReason) names.Path {
	var id names.QuarantineID
	s.sys.Random(id[:])
	return names.QuarantinePath(id, reason)
}
