package store

import (
	"fmt"
	"math"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/names"
)

// ForgottenPath holds a time in Unix ns. A job that was put up to then may be gone without trace, so
// its absence does not show that the put failed.
var ForgottenPath = names.Path{Dir: ExtDir, File: "forgotten"}

const forgottenLayout = "1 %d\n"

// Forgotten returns that time. A damaged record gives the end of time.
func (s *Store) Forgotten() (upTo uint64, err error) {
	data, err := s.Disk.ReadFile(ForgottenPath)
	if err != nil {
		return 0, errs.IgnoreAbsent(err)
	}
	if _, err := fmt.Sscanf(string(data), forgottenLayout, &upTo); err != nil {
		return math.MaxUint64, nil
	}
	return upTo, nil
}

// Forget must succeed before jobs or receipts that were put up to this time leave the queue. The
// caller holds the recovery lock.
func (s *Store) Forget(upTo uint64) error {
	recorded, err := s.Forgotten()
	if err != nil {
		return err
	}
	if recorded >= upTo && recorded != math.MaxUint64 {
		return s.Disk.SyncDir(ExtDir)
	}
	return s.Disk.WriteFile(ForgottenPath, fmt.Appendf(nil, forgottenLayout, upTo), 0)
}
