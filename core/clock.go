package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	// absoluteKey marks a job that was given a time, not a delay, while the watermark was stuck.
	absoluteKey = reservedPrefix + "absolute"
	// maxShiftedRetry tells a retry that counted from a stuck watermark from one that was meant for later still.
	maxShiftedRetry = 30 * 24 * time.Hour
	stuckLayout     = "1 %d\n"
)

// stuckPath holds the floor that is being undone, so that a repair which is cut short can be repeated.
var stuckPath = names.Path{Dir: store.ExtDir, File: "stuck-clock"}

// ClockReset says what [Queue.ResetClock] did.
type ClockReset struct {
	Ahead       time.Duration // how far the queue's time was ahead of the machine's; 0 if it was not
	Rescheduled int           // delayed jobs
}

// ResetClock sets the queue's time back to the machine's, after the machine's has jumped ahead and been
// corrected. Delays that were counted from the wrong time are counted again from when they were asked
// for. After a failure or a crash, repeat it.
func (q *Queue) ResetClock(ctx context.Context) (ClockReset, error) {
	return call(q, func() (reset ClockReset, err error) {
		s := q.store
		lock, err := s.LockRecovery(ctx)
		if err != nil {
			return reset, err
		}
		defer lock.Close()
		stuck, err := q.resetWatermark(ctx)
		if stuck == 0 || err != nil {
			return reset, err
		}
		reset.Ahead = max(wall.Time(stuck).Sub(s.Sys.Now()), 0)
		dirs, err := s.Dirs(Delayed)
		for _, dir := range dirs {
			if err == nil {
				err = q.reschedule(ctx, dir, stuck, &reset)
			}
			if err == nil {
				err = s.SyncIfPresent(dir) // an unfinished reset may have moved jobs here
			}
		}
		if err != nil {
			return reset, err
		}
		return reset, s.Disk.Erase(stuckPath.Dir, stuckPath.File)
	})
}

// resetWatermark returns the floor that it, or an unfinished repair, has undone. It comes before the
// jobs, which would otherwise be due at once.
func (q *Queue) resetWatermark(ctx context.Context) (stuck uint64, err error) {
	s := q.store
	lock, err := s.Disk.Lock(ctx, wall.LockPath, fslinux.Exclusive)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	mark, err := s.Wall.Mark()
	if err != nil {
		return 0, err
	}
	if stuck = uint64(mark.Bucket) * s.Format.DelayedWidth; stuck <= wall.Nanos(s.Sys.Now()) {
		record, err := s.Disk.ReadFile(stuckPath)
		if _, damaged := fmt.Sscanf(string(record), stuckLayout, &stuck); err != nil || damaged != nil {
			return 0, errs.IgnoreAbsent(err)
		}
	} else if err := s.Disk.WriteFile(stuckPath, fmt.Appendf(nil, stuckLayout, stuck), 0); err != nil {
		return 0, err
	}
	return stuck, s.Wall.Reset(mark.Sequence + 1)
}

func (q *Queue) reschedule(ctx context.Context, dir string, stuck uint64, reset *ClockReset) error {
	s := q.store
	var paths []names.Path
	for job, err := range s.Scan(ctx, dir) {
		if err != nil {
			return err
		} else if !store.Parked(job.Name) {
			paths = append(paths, job.Path)
		}
	}
	return s.InBulk(len(paths), func(i int) (*store.Change, error) {
		entry, err := s.Parse(paths[i])
		var o *store.Object
		if err == nil {
			o, err = s.Open(entry)
		}
		if o.Close(); errs.Absent(err) || errors.Is(err, ErrCorrupt) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		to := ticket.Next(o.Name, Delayed)
		if to.NotBefore = correctedTime(o, stuck, wall.Nanos(s.Sys.Now())); to.NotBefore >= o.Name.NotBefore {
			return nil, nil
		}
		change, err := s.Begin(ctx, o.Path, o.Transition(ticket.Defer, to))
		return change, errs.IgnoreAbsent(err)
	}, func(*store.Change) { reset.Rescheduled++ })
}

// correctedTime returns when a delayed job should be due. A job that was delayed at its put has the
// floor of that moment in its header. A retry has only the time of its rename.
func correctedTime(o *store.Object, stuck, now uint64) uint64 {
	due, asked := o.Name.NotBefore, wall.Nanos(o.Info.Changed)
	_, absolute := o.Extension.Metadata[absoluteKey]
	switch first := due == o.Extension.NotBefore; {
	case first && o.Header.Created > now && !absolute:
		return min(asked, now) + (due - o.Header.Created)
	case first:
		return due
	case asked > now && due >= asked: // while the clock itself was ahead
		return now + (due - asked)
	case due >= stuck && due-stuck <= uint64(maxShiftedRetry):
		return min(asked, now) + (due - stuck)
	}
	return due
}
