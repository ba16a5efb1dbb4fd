// Package store writes, verifies and moves job files. A transition is made in two steps, so that many
// can share their barriers: [Store.Begin] renames, and [Store.Commit] syncs.
//
// It knows nothing of rules, and deletes no receipts on a full disk: it reports ErrNoSpace, having
// changed nothing, and the engine makes room and tries again.
package store

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/counters"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// IntentDir, and the directory whose name begins like it, hold jobs between their staging and their
// publication. Once an intent is committed,
// even a poisoned handle may finish it.
const IntentDir = records.Dir + "/intent"

// FormatPath is the file that makes a directory a queue.
var FormatPath = names.Path{File: "FORMAT"}

// Store is the job files of one queue. It is safe for many goroutines.
type Store struct {
	disk    *executor.Executor
	sys     fslinux.System
	layout  format.Queue
	catalog *catalog.Catalog
	ext     *records.Records
	totals  *counters.Recorder

	merged atomic.Bool
	ids    idSource
	deaths deathLogs
}

// New touches nothing on disk. Every transition that the store commits is added to totals.
func New(disk *executor.Executor, layout format.Queue, totals *counters.Recorder) *Store {
	return &Store{
		disk: disk, sys: disk.Sys, layout: layout, catalog: catalog.New(disk, layout), ext: records.New(disk), totals: totals,
	}
}

var seeds = sync.Pool{New: func() any { return new([8]byte) }}

func (s *Store) random() uint64 {
	seed := seeds.Get().(*[8]byte)
	defer seeds.Put(seed)
	s.sys.Random(seed[:])
	return binary.BigEndian.Uint64(seed[:])
}

// OpenRoot opens a queue's directory and reads its FORMAT.
func OpenRoot(sys fslinux.System, root string) (disk *executor.Executor, layout format.Queue, err error) {
	disk, err = executor.Open(sys, root)
	switch {
	case errs.Absent(err):
		return nil, layout, errs.InitThere.Errorf(err, "%s does not exist", root)
	case errors.Is(err, syscall.ENOTDIR):
		return nil, layout, errs.Init.Errorf(err, "%s is not a directory, so not a queue", root)
	case err != nil:
		return nil, layout, err
	}
	if layout, err = ReadFormat(disk); err == nil {
		err = adoptAccess(disk)
	}
	if err != nil {
		disk.Close()
		return nil, layout, err
	}
	return disk, layout, nil
}

// ReadFormat fails with ErrNotQueue if there is no FORMAT.
func ReadFormat(disk *executor.Executor) (format.Queue, error) {
	data, err := disk.ReadFile(FormatPath)
	if errs.Absent(err) {
		return format.Queue{}, errs.Init.Errorf(errs.ErrNotQueue, "%s is not a queue (it has no FORMAT file)", disk.Root)
	} else if err != nil {
		return format.Queue{}, err
	}
	layout, err := format.DecodeQueue(data)
	path := disk.Abs(FormatPath.File)
	if errors.Is(err, errs.ErrCorrupt) {
		err = errs.New(err, "%s is damaged (%v); restore it from a backup, since it cannot be rebuilt", path, err)
	} else if err != nil {
		err = errs.New(err, "%s: %v; use a newer version of steadq", path, err)
	}
	return layout, err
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
