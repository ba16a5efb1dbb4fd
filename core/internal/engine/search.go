package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/order"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

const (
	// maxDueRounds bounds the reaping and promoting that one claim does before it takes a job.
	maxDueRounds = 16
	// parkAtOnce is how many blocked jobs share their barriers.
	parkAtOnce = 4096
)

// search is one claim's walk through the consumer's view.
type search struct {
	*Consumer
	ctx     context.Context
	request order.Request
	mayPoll bool // there are parked jobs to poll for, and this search has not yet done so for want of a job
	begun   bool

	dueRounds int
	failure   error        // the first, to be reported if no job is found
	passed    []names.Path // to go back into the view at the end
	blocked   []blockedJob
}

type blocked struct {
	error
	limitKey string
}

func (b *blocked) Unwrap() error { return b.error }

type blockedJob struct {
	catalog.Entry
	limitKey string
}

// nextReady returns the next job to try, having done whatever could make a better one ready.
func (s *search) nextReady() (catalog.Entry, error) {
	if !s.begun {
		s.begun, s.failure = true, s.poll(false)
	}
	for {
		s.request.PreferReady = s.dueRounds >= maxDueRounds
		pick, err := s.view.Next(s.ctx, &s.request)
		switch {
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
		case s.mayPoll:
			err = s.note(s.poll(true))
			s.mayPoll = false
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
		return nil
	}
	if b, ok := errors.AsType[*blocked](why); ok {
		s.blocked = append(s.blocked, blockedJob{job, b.limitKey})
		if len(s.blocked) < parkAtOnce {
			return nil
		}
		return s.note(s.park())
	}
	if corrupt, err := s.e.quarantine(why); corrupt {
		why = err
	}
	if errs.IgnoreAbsent(why) == nil {
		return nil
	}
	s.passed = append(s.passed, job.Path)
	return s.note(why)
}

func (s *search) end() {
	_ = s.park() // what stays ready is met again
	s.view.Note(s.passed...)
}

func (s *search) moveDue(due []names.Path) error {
	moved, err := s.e.moveDue(s.ctx, due)
	s.view.Note(store.Paths(moved.Changes)...)
	s.passed = append(s.passed, moved.Left...)
	s.dueRounds++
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
			return recovery.Moved{Changes: changes, Left: due}, err
		}
	}
}

func (s *search) poll(foundNothing bool) error {
	if !s.mayPoll || !s.e.Rules.PollDue(foundNothing) {
		return nil
	}
	freed, err := s.e.poll(s.ctx)
	s.view.Note(freed...)
	return err
}

// poll frees the parked jobs that nothing holds back any more, and returns their names.
func (e *Engine) poll(ctx context.Context) (freed []names.Path, err error) {
	err = e.WithRoom(func() error {
		paths, err := e.Rules.Poll(ctx)
		freed = append(freed, paths...)
		return err
	})
	return freed, err
}

// admits spares a run of blocked jobs the lock and the hashing. No slot is kept for one that has never moved.
func (s *search) admits(o *store.Object) error {
	if accepted, err := s.accepts(o); !accepted {
		return cmp.Or(err, errPassedOver)
	}
	key := coord.TiesOf(o.Extension.Metadata).LimitKey
	if n := len(s.blocked); n > 0 && o.Name.Generation == 0 && key == s.blocked[n-1].limitKey {
		return &blocked{coord.ErrBlocked, key}
	}
	return nil
}

func (s *search) park() (err error) {
	slices.SortStableFunc(s.blocked, func(a, b blockedJob) int { return cmp.Compare(a.limitKey, b.limitKey) })
	for len(s.blocked) > 0 {
		key := s.blocked[0].limitKey
		var jobs []catalog.Entry
		for ; len(s.blocked) > 0 && s.blocked[0].limitKey == key; s.blocked = s.blocked[1:] {
			jobs = append(jobs, s.blocked[0].Entry)
		}
		failure := s.e.WithRoom(func() error {
			freed, err := s.e.Rules.Park(s.ctx, key, jobs)
			s.view.Note(freed...)
			return err
		})
		for i := 0; i < len(jobs) && failure != nil; i++ {
			s.passed = append(s.passed, jobs[i].Path)
		}
		err = cmp.Or(err, failure)
	}
	return err
}
