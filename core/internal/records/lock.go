package records

import (
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// LockPath is an empty file. Each of its byte offsets is a lock.
var LockPath = names.Path{Dir: Dir, File: "lock"}

// Lock is one of those offsets.
type Lock int64

// The fixed ones.
const (
	SettingsLock  Lock = 0
	IntentLock    Lock = 1 // release 1 takes it for itself, and later ones share it
	FirstLaneLock Lock = 2
)

// HashLock returns the offset for whatever has this hash.
func HashLock(hash uint64) Lock { return 1<<32 + Lock(hash>>2) }

// Span returns the lock's byte.
func (l Lock) Span() fslinux.Span { return fslinux.Span{Start: int64(l), Length: 1} }
