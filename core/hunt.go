package core

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/coord"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/order"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

const (
	// maxChoreRounds bounds the reaping and promoting that one claim does before it takes a job.
	maxChoreRounds = 16
	// parkAtOnce is how many blocked jobs share their barriers.
	parkAtOnce = 4096
)

// hunt is one search for a job to claim. It passes over a job that it cannot read or move, so that one
// bad file never stops the others, and reports the failure only in place of "empty".
type hunt struct {
	*consumer
	ctx      context.Context
	duration time.Duration
	request  order.Request
	mayPoll  bool // the queue has conditions to poll for, and this hunt has not done so yet

	rounds  int
	passed  []names.Path // to go back into the view at the end
	blocked []blockedJob
}

type blockedJob struct {
	store.Entry
	limitKey string
}

func (h *hunt) run() (operation, error) {
	defer func() {
		_ = h.park() // what stays ready is met again
		h.view.Note(h.passed...)
	}()
	failure := h.poll(false)
	for {
		h.request.PreferReady = h.rounds >= maxChoreRounds
		pick, err := h.view.Next(h.ctx, &h.request)
		switch {
		case err != nil:
			return operation{}, err
		case len(pick.Chores) > 0:
			err = h.tend(pick.Chores)
		case pick.Ready != names.Path{}:
			var op operation
			if op, err = h.take(pick.Ready); op.change != nil {
				return op, nil
			}
		case len(h.blocked) > 0:
			err = h.park()
		case h.mayPoll:
			err, h.mayPoll = h.poll(true), false
		default:
			return operation{}, cmp.Or(failure, ErrEmpty)
		}
		if err != nil && (h.ctx.Err() != nil || errs.Exhausted(err) || h.q.store.Disk.Healthy() != nil) {
			return operation{}, err
		}
		failure = cmp.Or(failure, err)
	}
}

func (h *hunt) tend(chores []names.Path) error {
	tended, err := recovery.Tend(h.ctx, h.q.store, chores)
	h.view.Note(tended.Ready...)
	h.passed, h.rounds = append(h.passed, tended.Left...), h.rounds+1
	return err
}

func (h *hunt) poll(foundNothing bool) error {
	if !h.mayPoll || !h.q.coord.PollDue(foundNothing) {
		return nil
	}
	freed, err := h.q.coord.Poll(h.ctx)
	h.view.Note(freed...)
	return err
}

// take returns neither a change nor an error if the job is gone, corrupt, blocked or not for this consumer.
func (h *hunt) take(path names.Path) (op operation, err error) {
	s := h.q.store
	entry, err := s.Parse(path)
	if err == nil && entry.Name.State == Ready && !h.hasRejected(entry.Name.ID) {
		op, err = h.q.beginClaim(h.ctx, entry, h.duration, h.admit)
	}
	if errors.Is(err, coord.ErrBlocked) {
		if h.blocked = append(h.blocked, blockedJob{entry, op.ties.LimitKey}); len(h.blocked) < parkAtOnce {
			return op, nil
		}
		return op, h.park()
	}
	if corrupt, quarantineErr := s.Quarantine(err); corrupt {
		err = quarantineErr
	}
	if err = errs.IgnoreAbsent(err); err != nil {
		h.passed = append(h.passed, path)
	}
	return op, err
}

// admit spares a run of blocked jobs the lock and the hashing. No slot is kept for one that has never moved.
func (h *hunt) admit(o *store.Object) (bool, error) {
	accepted, err := h.accept(o)
	if n := len(h.blocked); accepted && n > 0 && o.Name.Generation == 0 && coord.TiesOf(o.Extension.Metadata).LimitKey == h.blocked[n-1].limitKey {
		return false, coord.ErrBlocked
	}
	return accepted, err
}

func (h *hunt) park() (err error) {
	slices.SortStableFunc(h.blocked, func(a, b blockedJob) int { return cmp.Compare(a.limitKey, b.limitKey) })
	for len(h.blocked) > 0 {
		key := h.blocked[0].limitKey
		var jobs []store.Entry
		for ; len(h.blocked) > 0 && h.blocked[0].limitKey == key; h.blocked = h.blocked[1:] {
			jobs = append(jobs, h.blocked[0].Entry)
		}
		freed, failure := h.q.coord.Park(h.ctx, key, jobs)
		if h.view.Note(freed...); failure != nil {
			for _, job := range jobs {
				h.passed = append(h.passed, job.Path)
			}
		}
		err = cmp.Or(err, failure)
	}
	return err
}
