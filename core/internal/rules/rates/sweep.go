package rates

import (
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/settings"
)

// Phases implements [rule.Rule], for the queue's logs too.
func (r *PerKey) Phases() []recovery.Phase {
	return []recovery.Phase{rule.GuardedPhase("rates", r.sweep)}
}

// sweep removes the logs whose windows have passed.
func (r *PerKey) sweep(p *recovery.Pass) error {
	return rule.SweepSubjects(p, dir, 0, func(ctx context.Context, subject rule.Subject) error {
		removed, err := r.removeIfPast(ctx, subject)
		if removed {
			p.Ops++
		}
		return err
	})
}

func (r *PerKey) removeIfPast(ctx context.Context, subject rule.Subject) (removed bool, err error) {
	w, err := r.open(ctx, subject, settings.Rate{})
	if errors.Is(err, errs.ErrCorrupt) {
		return false, nil // the next claim, which knows the rate, replaces it
	} else if err != nil {
		return false, err
	}
	defer w.close()
	if len(w.Claims) > 0 || max(w.Front, w.Back) > w.now {
		return false, nil
	}
	if err := errs.IgnoreAbsent(r.d.Disk.Unlink(w.live())); err != nil {
		return false, err
	}
	err = r.d.Disk.Unlink(w.durable)
	return err == nil, err
}

// makeRoom is for a key whose log does not fit on the disk. It returns nil if it has removed logs that are
// past. Otherwise the job waits for one to pass, so that many keys do not use up the reserve. Only while
// there are few logs does it return full, for the engine to make room.
func (r *PerKey) makeRoom(ctx context.Context, key rule.Subject, full error) error {
	const fewLogs, lookEvery = 2, 100 * time.Millisecond
	begun := r.d.Sys.Boottime()
	if begun < time.Duration(r.nextLook.Load()) {
		return &rule.Busy{Subject: key}
	}
	subjects, err := rule.ListSubjects(r.d.Records, dir, 0)
	if err != nil || len(subjects) < fewLogs {
		return full
	}
	err = &rule.Busy{Subject: key}
	for _, subject := range subjects {
		if removed, _ := r.removeIfPast(ctx, subject); removed { // housekeeping reports a failure
			err = nil
		}
	}
	if err != nil {
		now := r.d.Sys.Boottime()
		r.nextLook.Store(int64(now + max(lookEvery, now-begun)))
	}
	return err
}
