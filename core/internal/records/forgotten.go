package records

import (
	"errors"
	"math"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/names"
)

// forgottenPath holds a time in Unix ns. A job that was put up to then may be gone without trace, so
// its absence does not show that the put failed.
var forgottenPath = names.Path{Dir: Dir, File: "forgotten"}

// Forgotten returns that time. A damaged record gives the end of time.
func (r *Records) Forgotten() (upTo uint64, err error) {
	upTo, err = r.ReadTime(forgottenPath)
	if errors.Is(err, errs.ErrCorrupt) {
		return math.MaxUint64, nil
	}
	return upTo, errs.IgnoreAbsent(err)
}

// Forget must succeed before jobs or receipts that were put up to this time leave the queue. The
// caller holds the recovery lock.
func (r *Records) Forget(upTo uint64) error {
	recorded, err := r.Forgotten()
	if err != nil {
		return err
	}
	if recorded >= upTo && recorded != math.MaxUint64 {
		return r.disk.SyncDir(Dir)
	}
	return r.WriteTime(forgottenPath, upTo)
}
