package store

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// patience is several times as long as a pass of recovery takes.
const patience = time.Second

// RecoveryLock lets one pass of recovery run at a time. Its holder may be suspended for ever, so no work
// on a job depends on getting it.
var RecoveryLock = executor.Lock{
	Path: records.RecoveryLockPath, Mode: fslinux.Exclusive, Span: fslinux.Span{Start: 1},
	Holder: "another process's housekeeping",
}

// LockRecovery waits for that lock. Close unlocks.
func (s *Store) LockRecovery(ctx context.Context) (*executor.File, error) {
	if err := s.MergeOncePerBoot(ctx); err != nil {
		return nil, err
	}
	return s.disk.Lock(ctx, RecoveryLock)
}

// TryLockRecovery gives up where LockRecovery would have to wait or to merge, or would fail.
func (s *Store) TryLockRecovery() (lock *executor.File, locked bool) {
	if !s.Merged() {
		return nil, false
	}
	lock, err := s.disk.OpenLock(RecoveryLock.Path)
	if err != nil {
		return nil, false
	}
	if locked, _ := lock.TryLock(RecoveryLock.Mode, RecoveryLock.Span); !locked {
		lock.Close()
		return nil, false
	}
	return lock, true
}

// AvoidRecovery is LockRecovery for those who stabilize a name, which a pass or another of them could
// miss meanwhile, as any listing can. It goes on without the lock if the holder seems to be suspended.
func (s *Store) AvoidRecovery(ctx context.Context) (*executor.File, error) {
	if err := s.MergeOncePerBoot(ctx); err != nil {
		return nil, err
	}
	return s.lockIfSoon(ctx)
}

// lockIfSoon returns the recovery lock's file, locked if that took no longer than patience.
func (s *Store) lockIfSoon(ctx context.Context) (*executor.File, error) {
	lock, err := s.disk.OpenLock(RecoveryLock.Path)
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = lock.Lock(waiting, RecoveryLock.Mode, RecoveryLock.Span, RecoveryLock.Holder)
	if err != nil && (waiting.Err() == nil || ctx.Err() != nil) {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

// HoldReceipt keeps a receipt from being compacted until Close. Whoever renames or removes one needs
// that, or a compaction that is under way would put the name back.
func (s *Store) HoldReceipt(ctx context.Context, path names.Path) (*executor.File, error) {
	receipt, err := s.disk.Open(path, fslinux.ReadOnly)
	if err != nil {
		return nil, err
	}
	if err := receipt.Lock(ctx, fslinux.Shared, fslinux.Span{}, "a compaction"); err != nil {
		receipt.Close()
		return nil, err
	}
	return receipt, nil
}
