package store

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// RecoveryLock excludes recovery passes, and those who stabilize a name: a pass would miss it while it
// is being written again.
var RecoveryLock = names.Path{Dir: "control", File: "recovery.lock"}

// LockRecovery waits for that lock. Close unlocks.
func (s *Store) LockRecovery(ctx context.Context) (*executor.File, error) {
	if err := s.MergeOncePerBoot(ctx); err != nil {
		return nil, err
	}
	return s.disk.Lock(ctx, RecoveryLock, fslinux.Exclusive)
}

// TryLockRecovery gives up where LockRecovery would have to wait or to merge, or would fail.
func (s *Store) TryLockRecovery() (lock *executor.File, locked bool) {
	if !s.Merged() {
		return nil, false
	}
	lock, err := s.disk.OpenLock(RecoveryLock)
	if err != nil {
		return nil, false
	}
	if locked, _ := lock.TryLock(fslinux.Exclusive, fslinux.Span{}); !locked {
		lock.Close()
		return nil, false
	}
	return lock, true
}
