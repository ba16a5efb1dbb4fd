package records

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// LockPath is an empty file. Each of its byte offsets is a lock.
var LockPath = names.Path{Dir: Dir, File: "lock"}

// Lock is one of those offsets.
type Lock int64

// Locks are taken in this order, after the recovery lock.
const (
	IntentLock   Lock = 1
	FirstKeyLock Lock = 1 << 32 // and up: one for each concurrency limit, of which one is held at a time
	SettingsLock Lock = 0
)

// Lock waits for a lock. Close unlocks.
func (r *Records) Lock(ctx context.Context, lock Lock) (*executor.File, error) {
	file, err := r.disk.OpenOrCreate(LockPath)
	if err != nil {
		return nil, err
	}
	if err := file.Lock(ctx, fslinux.Exclusive, fslinux.Span{Start: int64(lock), Length: 1}); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
