package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// parkAtOnce is how many blocked jobs share their barriers.
const parkAtOnce = 4096

// admits spares a run of blocked or busy jobs the lock and the hashing. Only a job that has never moved
// is taken for blocked unasked, since any other may have been woken.
func (s *search) admits(o *store.Object) error {
	if accepted, err := s.accepts(o); !accepted {
		return cmp.Or(err, errUnwanted)
	}
	if len(s.blocked) == 0 || o.Name.Generation > 0 {
		return nil
	}
	for _, subject := range s.e.Rules.Conditions(o) {
		if len(s.blocked[subject]) > 0 {
			return &rule.Blocked{Subject: subject}
		}
	}
	return nil
}

func (s *search) block(subject rule.Subject, job catalog.Entry) error {
	if s.blocked == nil {
		s.blocked = map[rule.Subject][]catalog.Entry{}
	}
	s.blocked[subject] = append(s.blocked[subject], job)
	s.toPark++
	if s.toPark < parkAtOnce {
		return nil
	}
	return s.park()
}

// park sets aside the jobs that it cannot park for now, so that they hold up no other.
func (s *search) park() (failure error) {
	if len(s.blocked) == 0 {
		return nil
	}
	for _, subject := range slices.Sorted(maps.Keys(s.blocked)) {
		jobs := s.blocked[subject]
		woken, err := s.e.Rules.Park(s.ctx, subject, jobs)
		for len(woken) == 0 && s.e.madeRoom(reserve.Keep(err)) {
			woken, err = s.e.Rules.Park(s.ctx, subject, jobs)
		}
		s.view.Note(woken...)
		if err != nil {
			s.setAside(subject, jobs...)
		}
		if !rule.IsBusy(err) && !errors.Is(err, errs.ErrNoSpace) {
			failure = cmp.Or(failure, err)
		}
	}
	s.blocked, s.toPark = nil, 0
	return failure
}

// setAside keeps ready jobs out of the view while their subject is busy. Left in it, they would be read
// again by every claim, and a consumer that waits would spin.
func (s *search) setAside(subject rule.Subject, jobs ...catalog.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.aside[subject] == nil {
		s.aside[subject] = map[names.Path]struct{}{}
	}
	for _, job := range jobs {
		s.aside[subject][job.Path] = struct{}{}
	}
}

// takeBack returns to the view the jobs whose subjects are not locked any more.
func (s *search) takeBack() {
	if !s.hasSetAside() {
		return
	}
	s.mu.Lock()
	subjects := slices.Sorted(maps.Keys(s.aside))
	s.mu.Unlock()
	for _, subject := range subjects {
		if rule.Taken(s.e.Dir, subject) {
			continue
		}
		s.mu.Lock()
		jobs := s.aside[subject]
		delete(s.aside, subject)
		s.mu.Unlock()
		s.view.Note(slices.Collect(maps.Keys(jobs))...)
	}
}

// poll makes a round if one is due. Its failure is no reason not to take a job.
func (s *search) poll(foundNothing bool) error {
	if !s.mayPoll || !s.e.Rules.PollDue(foundNothing) {
		return nil
	}
	var wants rule.Filter
	if foundNothing {
		wants = s.ownFilter()
	}
	woke, err := s.e.wake(s.ctx, s.e.Rules.Poll, wants)
	s.view.Note(woke.paths...)
	if woke.intents {
		s.request.LookAgain()
	}
	return err
}

// pollFunc is one round of polling, or all of them.
type pollFunc func(context.Context, rule.Filter) ([]names.Path, error)

// awakening is what a wake has done.
type awakening struct {
	paths   []names.Path // of the jobs that were parked
	intents bool         // some were finished, so there may be new jobs
}

// wake finishes the intents that others have left, and frees the parked jobs that nothing holds back any
// more. It makes no room for an intent, since that would go to new jobs.
func (e *Engine) wake(ctx context.Context, poll pollFunc, wants rule.Filter) (awakening, error) {
	finished, failure := e.Intents.FinishLeftovers(ctx)
	if errors.Is(failure, errs.ErrNoSpace) {
		e.room.Relieve()
	}
	var woken []names.Path
	for {
		paths, err := poll(ctx, wants)
		woken = append(woken, paths...)
		if !e.madeRoom(err) {
			return awakening{woken, finished}, cmp.Or(err, failure)
		}
	}
}
