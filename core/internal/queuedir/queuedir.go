// Package queuedir makes and opens a queue's directory, and hands the layers above the parts that it
// is read and changed through. None of those parts exposes another.
package queuedir

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/counters"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// MaintenanceLock is held by every open handle. It leaves out the byte that init locks, so that an init
// which is suspended holds up nobody once the queue exists.
var MaintenanceLock = executor.Lock{
	Path: names.Path{Dir: "control", File: "maintenance.lock"}, Mode: fslinux.Shared, Span: fslinux.Span{Start: 1},
	Holder: "a program that needs the queue to itself",
}

// LockFiles are those that init makes in control/.
var LockFiles = []names.Path{MaintenanceLock.Path, records.RecoveryLockPath, wall.Lock.Path}

var initMarker = names.Path{File: ".initializing"}

// Dir is one open queue. It is safe for many goroutines.
type Dir struct {
	Root   string // the path that it was opened by
	Boot   names.BootID
	Format format.Queue

	Sys      fslinux.System     // clocks and randomness
	Disk     *executor.Executor // paths and barriers
	Records  *records.Records   // small files under ext/
	Settings *settings.File
	Wall     *wall.Clock
	Counters *counters.Recorder
	Catalog  *catalog.Catalog // job names
	Store    *store.Store     // job files
}

func assemble(disk *executor.Executor, layout format.Queue) *Dir {
	d := &Dir{Root: disk.Root, Boot: disk.Boot, Format: layout, Sys: disk.Sys, Disk: disk}
	d.Records = records.New(disk)
	d.Settings = settings.New(disk, d.Records)
	d.Wall = wall.New(disk, layout.DelayedWidth)
	d.Counters = counters.New(disk)
	d.Catalog = catalog.New(disk, layout)
	d.Store = store.New(disk, layout, d.Counters)
	return d
}

// Open opens a queue, waiting while anyone has it exclusively.
func Open(sys fslinux.System, root string, allowUnsupportedFS bool) (*Dir, error) {
	d, err := OpenDamaged(sys, root)
	if err != nil {
		return nil, err
	}
	if err := d.start(allowUnsupportedFS); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// OpenDamaged needs nothing but a valid FORMAT, and takes no lock. It is for checks and repairs.
func OpenDamaged(sys fslinux.System, root string) (*Dir, error) {
	disk, layout, err := store.OpenRoot(sys, root)
	if err != nil {
		return nil, err
	}
	return assemble(disk, layout), nil
}

// OpenTarget opens the other queue of a move.
func (d *Dir) OpenTarget(target ticket.Target) (*Dir, error) {
	other, err := Open(d.Sys, string(target.Root), true)
	if err == nil && other.Format.Queue != target.Queue {
		other.Close()
		return nil, errs.New(errs.ErrNotQueue, "%s is not queue %s", target.Root, target.Queue)
	}
	return other, err
}

func (d *Dir) start(allowUnsupportedFS bool) error {
	current, err := d.Settings.Get()
	if err != nil {
		return err
	}
	d.Disk.Volatile = current.Volatile
	if err := checkFilesystem(d.Disk, allowUnsupportedFS || current.AllowUnsupportedFS, current.Volatile); err != nil {
		return err
	}
	if _, err := d.Disk.Lock(context.Background(), MaintenanceLock); err != nil { // until Close
		return err
	}
	if err := d.Store.RefuseUnchecked(); err != nil {
		return err
	}
	return d.finishInit()
}

// Close frees every descriptor. No call may be in progress.
func (d *Dir) Close() { d.Disk.Close() }
