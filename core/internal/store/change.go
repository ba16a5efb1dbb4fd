package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"syscall"
	"time"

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

	step   *executor.Step
	into   *Store // the queue that Path is in
	target ticket.Target
	fresh  bool // it comes from a temporary file
}

// Unknown is the error for a transition that happened, or may have, but is not known to be durable.
// It hides its cause from errors.Is, so that nobody takes it for a failure and repeats the step.
type Unknown struct {
	Ticket ticket.Ticket
	Path   names.Path
	Cause  error
}

func (u *Unknown) Error() string {
	return fmt.Sprintf("outcome unknown: %s of job %s: %v", u.Ticket.Operation, u.Ticket.Job().ID, u.Cause)
}

// Incidental turns an unknown outcome into its cause. It is for a change that the caller did not ask
// for, which needs no ticket: whichever name the job has, the next consumer deals with it.
func Incidental(outcome error) error {
	if unknown, ok := errors.AsType[*Unknown](outcome); ok {
		return unknown.Cause
	}
	return outcome
}

// Begin renames the job at from. An error means that nothing changed: ENOENT that it has moved on.
func (s *Store) Begin(ctx context.Context, from names.Path, t ticket.Transition) (*Change, error) {
	return s.begin(ctx, from, t, s)
}

func (s *Store) begin(ctx context.Context, from names.Path, t ticket.Transition, into *Store) (*Change, error) {
	c := &Change{Transition: t, into: into, fresh: from.Dir == s.Disk.TempDir}
	if t.To.State != 0 {
		c.Path = into.Format.Path(t.To)
	}
	rename := func() (err error) {
		if err = ctx.Err(); err == nil {
			c.step, err = s.Disk.Begin(executor.Move{From: from, To: c.Path, Into: into.Disk, Fresh: c.fresh, Remedy: from.Dir == IntentDir})
		}
		return err
	}
	var err error
	switch {
	case t.Operation == ticket.Enqueue:
		err = rename()
	case t.From.Generation == math.MaxUint64:
		err = s.corruption(from, names.ImpossibleStateTransition, "the generation cannot rise further")
	default:
		if err = s.MergeOncePerBoot(ctx); err == nil {
			err = s.WithRoom(rename)
		}
		if errors.Is(err, syscall.EEXIST) && into.Disk.SetAside(c.Path) {
			err = s.WithRoom(rename)
		}
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Doubtful reports whether the rename itself failed in a way that leaves its effect open.
func (c *Change) Doubtful() bool { return c.step.Err != nil }

// Commit runs the barriers that the changes need, sharing them. Ask each change for its Outcome.
func (s *Store) Commit(changes ...*Change) {
	steps := make([]*executor.Step, len(changes))
	for i, c := range changes {
		steps[i] = c.step
	}
	s.Disk.Commit(steps...)
	var rewritten []*executor.Step
	for _, c := range changes {
		switch {
		case c.step.Phase == executor.Durable && s.Committed != nil:
			s.Committed(c)
		case c.step.Phase == executor.Linearized && !c.fresh && c.To.State != 0:
			// Without this, another's barrier on the source directory could leave the job no name
			// on disk at all. The outcome stays unknown either way.
			again, _ := c.into.rewrite(Entry{c.To, c.Path})
			rewritten = append(rewritten, again...)
		case c.step.Phase == executor.Linearized && c.Operation == ticket.Remove:
			_ = s.Efface(s.Format.Path(c.From)) // or its key and its followers could be freed, and then the job return
		}
	}
	s.Disk.Commit(rewritten...)
}

// Outcome returns nil for a change that Commit has made durable, and otherwise an *Unknown.
func (s *Store) Outcome(c *Change) error {
	if c.step.Phase == executor.Durable {
		return nil
	}
	phase := ticket.Linearized
	if c.step.Phase == executor.DestinationDurable {
		phase = ticket.DestinationDurable
	}
	cause := c.step.Err
	if cause == nil {
		cause = errors.New("its barriers were not run")
	}
	return &Unknown{ticket.Ticket{Transition: c.Transition, Queue: s.Format.Queue, Phase: phase, Target: c.target}, c.Path, cause}
}

// Finish commits one change and returns its outcome. It takes the results of Begin as they are.
func (s *Store) Finish(c *Change, err error) error {
	if err != nil {
		return err
	}
	s.Commit(c)
	return s.Outcome(c)
}

// InBulk begins n changes that the caller was not asked for, and commits them together. begin may
// return no change. It stops at the first failure; done, unless nil, sees each committed change.
func (s *Store) InBulk(n int, begin func(i int) (*Change, error), done func(*Change)) (err error) {
	var begun []*Change
	for i := 0; i < n && err == nil; i++ {
		var change *Change
		if change, err = begin(i); change != nil {
			begun = append(begun, change)
		}
		if len(begun) == 0 || i < n-1 && err == nil && !s.Disk.Crowded() {
			continue
		}
		s.Commit(begun...)
		for _, change := range begun {
			if outcome := s.Outcome(change); outcome != nil {
				err = cmp.Or(err, Incidental(outcome))
			} else if done != nil {
				done(change)
			}
		}
		begun = begun[:0]
	}
	return err
}

// Quarantine sets a file aside if cause proves it corrupt, and reports whether that was so. Its
// bytes stay as they are.
func (s *Store) Quarantine(cause error) (corrupt bool, err error) {
	proof, corrupt := errors.AsType[*Corruption](cause)
	if !corrupt {
		return false, nil
	}
	var id names.QuarantineID
	s.Sys.Random(id[:])
	var step *executor.Step
	err = s.WithRoom(func() (err error) {
		step, err = s.Disk.Begin(executor.Move{From: proof.Path, To: names.QuarantinePath(id, proof.Reason)})
		return err
	})
	if err != nil {
		return true, errs.IgnoreAbsent(err)
	}
	s.Disk.Commit(step)
	return true, step.Err
}

// Bury returns the dead name that follows from.
func (s *Store) Bury(from names.Name, reason names.DeadReason, floor uint64) names.Name {
	to := ticket.Next(from, names.Dead)
	to.Reason, to.Bucket = reason, s.Format.TerminalBucket(floor)
	return to
}

// Requeue returns the name that follows a failed attempt: ready, delayed if notBefore is above the
// floor, or dead if no attempt is left.
func (s *Store) Requeue(from names.Name, notBefore, floor uint64) names.Name {
	if from.Attempt >= from.MaxAttempts {
		return s.Bury(from, names.AttemptsExhausted, floor)
	}
	to := ticket.Next(from, names.Ready)
	if notBefore > floor {
		to.State, to.NotBefore = names.Delayed, notBefore
	}
	return to
}

// Released returns the ready name that follows a lease whose attempt does not count.
func Released(from names.Name) names.Name {
	to := ticket.Next(from, names.Ready)
	to.Attempt -= min(to.Attempt, 1)
	return to
}
