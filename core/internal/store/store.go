// Package store gives a queue's directory its meaning: it reads and verifies job files, finds them,
// and turns transitions into moves for the executor.
package store

import (
	"context"
	"errors"
	"sync/atomic"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// ExtDir holds what this implementation adds to SteadQ/1. The original ignores it.
const ExtDir = "ext"

// IntentDir holds jobs between their staging and their publication. Once an intent is committed,
// even a poisoned handle may finish it.
const IntentDir = ExtDir + "/intent"

// The fixed files of a queue.
var (
	FormatPath      = names.Path{File: "FORMAT"}
	MaintenanceLock = names.Path{Dir: "control", File: "maintenance.lock"}
	RecoveryLock    = names.Path{Dir: "control", File: "recovery.lock"}
	LockFiles       = []names.Path{MaintenanceLock, RecoveryLock, wall.LockPath}
	initMarker      = names.Path{File: ".initializing"}
)

// Store is one open queue. It is safe for many goroutines.
type Store struct {
	Disk   *executor.Executor
	Sys    fslinux.System
	Format format.Queue
	Wall   *wall.Clock

	// These hooks are set before the store is shared, and may be nil.

	// MakeRoom frees space for a consumer on a full disk, and reports whether it found any.
	MakeRoom func() bool
	// Unpin returns those of the receipts that may be compacted or deleted, having first brought
	// the keys and groups that rest on them up to date.
	Unpin func(context.Context, []Entry) ([]Entry, error)
	// Committed sees every transition that this handle commits.
	Committed func(*Change)

	// Maintenance is the read lock that every open handle holds. It is nil after OpenDamaged.
	Maintenance *executor.File

	settings *executor.Followed[Settings]
	merged   atomic.Bool
	ids      idSource
}

// Open opens a queue, waiting while anyone has it exclusively.
func Open(sys fslinux.System, root string, allowUnsupportedFS bool) (*Store, error) {
	s, err := OpenDamaged(sys, root)
	if err != nil {
		return nil, err
	}
	if err := s.start(allowUnsupportedFS); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// OpenDamaged needs nothing but a valid FORMAT, and takes no lock. It is for checks and repairs.
func OpenDamaged(sys fslinux.System, root string) (*Store, error) {
	disk, err := executor.Open(sys, root)
	if errs.Absent(err) {
		return nil, errs.New(err, "%s does not exist; create a queue there with `steadq init`", root)
	} else if errors.Is(err, syscall.ENOTDIR) {
		return nil, errs.New(err, "%s is not a directory, so not a queue; create one with `steadq init`", root)
	} else if err != nil {
		return nil, err
	}
	record, err := readFormat(disk)
	if err == nil {
		err = adoptAccess(disk)
	}
	if err != nil {
		disk.Close()
		return nil, err
	}
	return newStore(disk, record), nil
}

func newStore(disk *executor.Executor, record format.Queue) *Store {
	s := &Store{Disk: disk, Sys: disk.Sys, Format: record, Wall: wall.New(disk, record.DelayedWidth)}
	s.settings = executor.Follow(disk, SettingsPath, s.decodeSettings)
	return s
}

func readFormat(disk *executor.Executor) (format.Queue, error) {
	data, err := disk.ReadFile(FormatPath)
	if errs.Absent(err) {
		return format.Queue{}, errs.New(errs.ErrNotQueue, "%s is not a queue (it has no FORMAT file); create one with `steadq init`", disk.Root)
	} else if err != nil {
		return format.Queue{}, err
	}
	record, err := format.DecodeQueue(data)
	if errors.Is(err, errs.ErrCorrupt) {
		err = errs.New(err, "%s is damaged (%v); restore it from a backup, since it cannot be rebuilt", disk.Abs("FORMAT"), err)
	} else if err != nil {
		err = errs.New(err, "%s: %v; use a newer version of steadq", disk.Abs("FORMAT"), err)
	}
	return record, err
}

// adoptAccess copies the audience of control/, which init made, or else of the root.
func adoptAccess(disk *executor.Executor) error {
	model, err := disk.Stat(names.Path{File: "control"})
	if errs.Absent(err) {
		model, err = disk.Stat(names.Path{})
	}
	disk.Access = disk.AccessLike(model)
	return err
}

func (s *Store) start(allowUnsupportedFS bool) (err error) {
	settings, err := s.Settings()
	if err != nil {
		return err
	}
	s.Disk.Volatile = settings.Volatile
	if err := checkFilesystem(s.Disk, allowUnsupportedFS || settings.AllowUnsupportedFS, settings.Volatile); err != nil {
		return err
	}
	if s.Maintenance, err = s.Disk.Lock(context.Background(), MaintenanceLock, fslinux.Shared); err != nil {
		return err
	}
	if err := s.refuseUnchecked(); err != nil {
		return err
	}
	return s.finishInit()
}

// Close frees every descriptor. No call may be in progress.
func (s *Store) Close() { s.Disk.Close() }

// WithRoom runs do, and again for as long as it finds the disk full and room can be made. It is for
// the steps that drain a queue, never for an enqueue.
func (s *Store) WithRoom(do func() error) error {
	for {
		if err := do(); !errors.Is(err, errs.ErrNoSpace) || s.MakeRoom == nil || !s.MakeRoom() {
			return err
		}
	}
}

// Floor returns the wall floor for a step that drains the queue.
func (s *Store) Floor(ctx context.Context) (floor uint64, err error) {
	err = s.WithRoom(func() (err error) {
		floor, err = s.Wall.Floor(ctx)
		return err
	})
	return floor, err
}

// Expired reports whether a lease has run out, or belongs to another boot.
func (s *Store) Expired(lease names.Name) bool {
	return lease.Boot != s.Disk.Boot || uint64(s.Sys.Boottime()) >= lease.BootDeadline
}
