package admin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// maxShiftedRetry tells a retry that counted from a stuck watermark from one that was meant for later still.
const maxShiftedRetry = 30 * 24 * time.Hour

// stuckPath holds the floor that is being undone, so that a repair which is cut short can be repeated.
var stuckPath = names.Path{Dir: records.Dir, File: "stuck-clock"}

// ResetClock sets the watermark back to the machine's clock, and counts delays again. It returns how far
// ahead it was, and how many jobs it has given a new time.
func ResetClock(ctx context.Context, e *engine.Engine) (ahead time.Duration, rescheduled int, err error) {
	lock, err := e.Store.LockRecovery(ctx)
	if err != nil {
		return 0, 0, err
	}
	defer lock.Close()
	stuck, err := resetWatermark(ctx, e)
	if stuck == 0 || err != nil {
		return 0, 0, err
	}
	ahead = max(wall.Time(stuck).Sub(e.Sys.Now()), 0)
	dirs, err := e.Catalog.Dirs(names.Delayed)
	if err != nil {
		return ahead, 0, err
	}
	for _, dir := range dirs {
		n, err := reschedule(ctx, e, dir, stuck)
		rescheduled += n
		if err == nil {
			err = e.Disk.SyncIfPresent(dir) // an unfinished reset may have moved jobs here
		}
		if err != nil {
			return ahead, rescheduled, err
		}
	}
	return ahead, rescheduled, e.Disk.Erase(stuckPath.Dir, stuckPath.File)
}

// resetWatermark returns the floor that it, or an unfinished repair, has undone. It comes before the
// jobs, which would otherwise be due at once.
func resetWatermark(ctx context.Context, e *engine.Engine) (stuck uint64, err error) {
	mark, err := e.Wall.Mark()
	if err != nil {
		return 0, err
	}
	stuck = uint64(mark.Bucket) * e.Format.DelayedWidth
	if stuck > wall.Nanos(e.Sys.Now()) {
		err = e.Records.WriteTime(stuckPath, stuck)
	} else if stuck, err = e.Records.ReadTime(stuckPath); records.Unusable(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return stuck, e.Wall.Reset(ctx)
}

func reschedule(ctx context.Context, e *engine.Engine, dir string, stuck uint64) (rescheduled int, err error) {
	var paths []names.Path
	for job, err := range e.Catalog.Scan(ctx, dir) {
		if err != nil {
			return 0, err
		}
		if !catalog.Parked(job.Name) {
			paths = append(paths, job.Path)
		}
	}
	bulk := e.Store.NewBulk()
	for i := 0; i < len(paths) && err == nil; i++ {
		err = e.WithRoom(func() error { return beginReschedule(ctx, e, bulk, paths[i], stuck) })
		if errs.Absent(err) || errors.Is(err, errs.ErrCorrupt) {
			err = nil
		}
	}
	changes, barrierErr := bulk.Commit()
	return len(changes), cmp.Or(err, barrierErr)
}

func beginReschedule(ctx context.Context, e *engine.Engine, bulk *store.Bulk, path names.Path, stuck uint64) error {
	entry, err := e.Catalog.Parse(path)
	if err != nil {
		return err
	}
	o, err := e.Store.ReadHeader(entry)
	if err != nil {
		return err
	}
	to := ticket.Next(o.Name, names.Delayed)
	to.NotBefore = catalog.DueTime(correctedTime(o, stuck, wall.Nanos(e.Sys.Now())))
	if to.NotBefore >= o.Name.NotBefore {
		return nil
	}
	return bulk.Begin(ctx, o.Path, o.Transition(ticket.Defer, to))
}

// correctedTime returns when a delayed job should be due. A job that was delayed at its put has the
// floor of that moment in its header. A retry has only the time of its rename.
func correctedTime(o *store.Object, stuck, now uint64) uint64 {
	due, asked := o.Name.NotBefore, wall.Nanos(o.Info.Changed)
	_, absolute := o.Extension.Metadata[engine.AbsoluteKey]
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
