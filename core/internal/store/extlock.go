package store

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// ExtLockPath is an empty file. Each of its byte offsets is a lock.
var ExtLockPath = names.Path{Dir: ExtDir, File: "lock"}

// ExtLock is one of those offsets.
type ExtLock int64

// Locks are taken in this order, after the recovery lock.
const (
	IntentLock   ExtLock = 1
	FirstKeyLock ExtLock = 1 << 32 // and up: one for each concurrency limit, of which one is held at a time
	SettingsLock ExtLock = 0
)

func (l ExtLock) span() fslinux.Span { return fslinux.Span{Start: int64(l), Length: 1} }

func (s *Store) openExtLock() (file *executor.File, err error) {
	err = s.WithRoom(func() (err error) {
		file, err = s.Disk.OpenOrCreate(ExtLockPath)
		return err
	})
	return file, err
}

// LockExt waits for a lock. Close unlocks.
func (s *Store) LockExt(ctx context.Context, lock ExtLock) (*executor.File, error) {
	file, err := s.openExtLock()
	if err != nil {
		return nil, err
	}
	if err := file.Lock(ctx, fslinux.Exclusive, lock.span()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// TryLockExt returns nil if somebody has the lock.
func (s *Store) TryLockExt(lock ExtLock) (*executor.File, error) {
	file, err := s.Disk.OpenOrCreate(ExtLockPath)
	if err != nil {
		return nil, err
	}
	if locked, err := file.TryLock(fslinux.Exclusive, lock.span()); !locked {
		file.Close()
		return nil, err
	}
	return file, nil
}
