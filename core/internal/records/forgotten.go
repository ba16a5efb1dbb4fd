package records

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

var (
	// forgottenPath holds a time in Unix ns. A job that was put up to then may be gone without trace, so
	// its absence does not show that the put failed.
	forgottenPath = names.Path{Dir: Dir, File: "forgotten"}
	// standInPath is a ready-made record that covers every job, for a disk with no room to write one.
	standInPath = names.Path{Dir: Dir, File: "reserve.forgotten"}
)

// standInTime is not quite the end of time, which release 1 takes for damage and replaces by any time.
const standInTime = math.MaxUint64 - 1

// RecoveryLockPath has two locks: byte 0 for writing what is forgotten, and the rest for recovery.
var RecoveryLockPath = names.Path{Dir: "control", File: "recovery.lock"}

// forgetLock keeps out release 1, which relies on that file alone to keep the time from going back.
var forgetLock = executor.Lock{
	Path: RecoveryLockPath, Mode: fslinux.Shared, Span: fslinux.Span{Length: 1}, Holder: "an older program's housekeeping",
}

// Forgotten returns that time. A damaged record gives the end of time.
func (r *Records) Forgotten() (upTo uint64, err error) {
	upTo, err = r.ReadTime(forgottenPath)
	if errors.Is(err, errs.ErrCorrupt) {
		return math.MaxUint64, nil
	}
	return upTo, errs.IgnoreAbsent(err)
}

// Forget must succeed before jobs or receipts that were put up to this time leave the queue. On a full
// disk it calls makeRoom, and succeeds even if that reports none.
func (r *Records) Forget(ctx context.Context, upTo uint64, makeRoom func() bool) error {
	if recorded, err := r.Forgotten(); err != nil {
		return err
	} else if upTo <= recorded && recorded < standInTime {
		return r.disk.SyncDir(Dir)
	}
	lock, err := r.disk.Lock(ctx, forgetLock)
	if err != nil {
		return err
	}
	defer lock.Close()
	for {
		full := r.disk.Swap(ctx, forgottenPath, func() ([]byte, error) { return r.nextForgotten(upTo) })
		if !errors.Is(full, errs.ErrNoSpace) {
			return full
		}
		if covered, err := r.confirmForgotten(ctx, upTo); covered || err != nil {
			return err
		}
		if makeRoom() {
			continue
		}
		if err := r.disk.Install(standInPath, forgottenPath, 0); errs.IgnoreAbsent(err) != nil {
			return err
		}
		if covered, err := r.confirmForgotten(ctx, upTo); covered || err != nil {
			return err
		}
		return full
	}
}

func (r *Records) nextForgotten(upTo uint64) ([]byte, error) {
	recorded, err := r.Forgotten()
	switch {
	case err != nil:
		return nil, err
	case recorded >= standInTime:
		// That has covered whatever has left up to this moment, so its successor must too. A whole
		// minute stays the same from one call to the next.
		soon := r.sys.Now().Truncate(time.Minute).Add(2 * time.Minute)
		return timeRecord(max(upTo, uint64(soon.UnixNano()))), r.KeepStandIn()
	case recorded >= upTo:
		return nil, executor.ErrKeep
	}
	return timeRecord(upTo), nil
}

func timeRecord(nanos uint64) []byte { return fmt.Appendf(nil, "%d %d\n", Version, nanos) }

// confirmForgotten reports whether the record covers a time, durably and for good. It needs no room.
func (r *Records) confirmForgotten(ctx context.Context, upTo uint64) (bool, error) {
	if err := r.disk.Fence(ctx, forgottenPath); err != nil {
		return false, err
	}
	recorded, err := r.Forgotten()
	if err != nil || recorded < upTo || recorded == math.MaxUint64 {
		return false, err
	}
	return true, r.disk.SyncDir(Dir)
}

// KeepStandIn makes the record that lets Forget work on a full disk, unless it is there.
func (r *Records) KeepStandIn() error {
	if exists, err := r.disk.Exists(standInPath); exists || err != nil {
		return err
	}
	return r.WriteTime(standInPath, standInTime)
}
