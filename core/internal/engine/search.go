package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/order"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// maxDueRounds bounds the reaping and promoting that one claim does before it takes a job.
const maxDueRounds = 16

// search is one claim's walk through the consumer's view.
type search struct {
	*Consumer
	ctx          context.Context
	request      order.Request
	coordinated  bool // there may be parked jobs
	mayPoll      bool // for them, once there is no other job
	mayHaveFreed bool // this search has taken a job out of the way of others, and not looked for them since

	dueRounds int
	failure   error                            // the first, to be reported if no job is found
	passed    []names.Path                     // to go back into the view at the end
	blocked   map[rule.Subject][]catalog.Entry // to be parked
	toPark    int
	detours   store.Bulk
}

func (s *search) begin() {
	s.takeBack()
	s.mayPoll = s.coordinated
	s.failure = s.poll(false)
}

// nextReady returns the next job to try, having done whatever could make a better one ready.
func (s *search) nextReady() (catalog.Entry, error) {
	for {
		s.request.PreferReady = s.dueRounds >= maxDueRounds
		pick, err := s.view.Next(s.ctx, &s.request)
		switch {
		case err != nil && errors.Is(s.failure, err): // the context ended in a wait, and this says for what
			return catalog.Entry{}, s.failure
		case err != nil:
			return catalog.Entry{}, err
		case len(pick.Due) > 0:
			err = s.note(s.moveDue(pick.Due))
		case pick.Ready != names.Path{}:
			var entry catalog.Entry
			if entry, err = s.e.Catalog.Parse(pick.Ready); err != nil {
				err = s.passOver(entry, err)
			} else if entry.Name.State == names.Ready && !s.hasRejected(entry.Name.ID) {
				return entry, nil
			}
		case len(s.blocked) > 0:
			err = s.note(s.park())
		case s.mayHaveFreed:
			s.request.LookAgain()
			s.mayHaveFreed, s.mayPoll = false, true
		case s.mayPoll:
			s.failure = cmp.Or(s.failure, s.poll(true))
			s.mayPoll = false
		case s.retryUnburied():
		default:
			err = cmp.Or(s.failure, errs.ErrEmpty)
		}
		if err != nil {
			return catalog.Entry{}, err
		}
	}
}

// note keeps a failure for the end, and returns it only if trying another job would not get round it.
func (s *search) note(err error) error {
	if err != nil && (s.ctx.Err() != nil || errs.Exhausted(err) || s.e.Disk.Healthy() != nil) {
		return err
	}
	s.failure = cmp.Or(s.failure, err)
	return nil
}

// passOver deals with a job that could not be claimed. An error ends the search.
func (s *search) passOver(job catalog.Entry, why error) error {
	if errors.Is(why, errPassedOver) {
		s.mayHaveFreed = s.coordinated
		return nil
	}
	if errors.Is(why, errUnwanted) {
		return nil
	}
	if busy, ok := errors.AsType[*rule.Busy](why); ok {
		s.setAside(busy.Subject, job)
		return nil
	}
	if hold, ok := errors.AsType[*rule.Hold](why); ok {
		s.heldUntil.Store(hold.Until)
		s.passed = append(s.passed, job.Path)
		return why
	}
	if blocked, ok := errors.AsType[*rule.Blocked](why); ok {
		return s.note(s.block(blocked.Subject, job))
	}
	if errors.Is(why, reserve.ErrKept) {
		s.leaveUnburied(job.Path, why)
		return nil
	}
	if corrupt, err := s.e.quarantine(why); corrupt && err == nil {
		s.mayHaveFreed = s.coordinated
		return nil
	} else if corrupt {
		why = err
	}
	if errs.IgnoreAbsent(why) == nil {
		return nil
	}
	s.passed = append(s.passed, job.Path)
	return s.note(why)
}

func (s *search) end() {
	_ = s.park()                      // what stays ready is met again
	detoured, _ := s.detours.Commit() // a failure has poisoned the handle
	s.view.Note(append(s.passed, store.Paths(detoured)...)...)
}

func (s *search) moveDue(due []names.Path) error {
	moved, err := s.e.moveDue(s.ctx, due)
	s.view.Note(store.Paths(moved.Changes)...)
	s.passed = append(s.passed, moved.Left...)
	s.dueRounds++
	if len(moved.Ended()) > 0 {
		s.mayHaveFreed = s.coordinated
	}
	if len(moved.Changes)+len(moved.Left) < len(due) && s.dueRounds < maxDueRounds {
		s.request.LookAgain()
	}
	return err
}

// moveDue is [recovery.MoveDue], with room made for it.
func (e *Engine) moveDue(ctx context.Context, due []names.Path) (recovery.Moved, error) {
	var changes []*store.Change
	for {
		moved, err := recovery.MoveDue(ctx, e.Dir, due)
		changes, due = append(changes, moved.Changes...), moved.Left
		if !e.madeRoom(err) {
			e.tellRulesOf(ctx, recovery.Moved{Changes: changes}.Ended())
			return recovery.Moved{Changes: changes, Left: due}, err
		}
	}
}
