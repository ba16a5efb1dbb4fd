package store

import (
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
)

// Merged reports whether this boot's merge is done. Until then a receipt may be all that keeps a
// stale name of its job from being delivered.
func (s *Store) Merged() bool {
	done, _ := s.isMerged()
	return done
}

// TryLockRecovery returns nil where LockRecovery would have to wait or to merge.
func (s *Store) TryLockRecovery() (*executor.File, error) {
	if !s.Merged() {
		return nil, nil
	}
	file, err := s.Disk.OpenLock(RecoveryLock)
	if err != nil {
		return nil, err
	}
	if locked, err := file.TryLock(fslinux.Exclusive, fslinux.Span{}); !locked {
		file.Close()
		return nil, err
	}
	return file, nil
}
