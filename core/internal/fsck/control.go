package fsck

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const regular fs.FileMode = 0

// presence is what stands under one of the names that init makes.
type presence uint8

const (
	present presence = iota
	missing
	unusable // and reported
)

func (c *checker) look(path names.Path, want fs.FileMode) presence {
	if c.reported[path.Dir] {
		return unusable
	}
	info, err := c.Disk.Stat(path)
	switch {
	case errs.Absent(err):
		return missing
	case err != nil:
		c.unreadable(path.Dir, err)
		c.passOver(path.Dir)
	case info.Type != want:
		c.emit(Finding{Path: path.String(), Kind: kindWrongType,
			Detail: typeName(info.Type) + " stands where the queue needs " + typeName(want) + "; move it away, then repair"})
		c.passOver(path.String())
	default:
		return present
	}
	return unusable
}

func (c *checker) passOver(path string) { c.reported[path], c.incomplete = true, true }

func (c *checker) checkDirectories() {
	c.checkChildren("", executor.TopDirs)
	c.checkChildren("ready", c.Catalog.ShardNames())
	c.look(names.Path{File: records.Dir}, fs.ModeDir) // it is made on demand
}

// checkChildren makes all that are missing in one step, so that they share their barriers.
func (c *checker) checkChildren(parent string, children []string) {
	var lost []string
	for _, child := range children {
		if c.look(names.Path{Dir: parent, File: child}, fs.ModeDir) == missing {
			lost = append(lost, child)
		}
	}
	var err error
	if c.Repair && len(lost) > 0 && !c.stopped() {
		err = c.Disk.MakeDirs(parent, lost...)
	} else if c.Repair && !c.reported[parent] && !c.stopped() {
		// Everyone takes these directories for durable, but a repair that was killed may have made them.
		if err := c.Disk.SyncDir(parent); err != nil {
			c.unreadable(parent, err)
		}
	}
	for _, child := range lost {
		path := names.Path{Dir: parent, File: child}.String()
		c.mend(Finding{Path: path, Kind: kindMissingDirectory, Detail: "some ways of copying drop empty directories"},
			"made again", func() error {
				return err
			})
		if !c.Repair || err != nil {
			c.passOver(path)
		}
	}
}

// checkLocks ends by joining the queue's users, and so waits for any exclusive maintenance.
func (c *checker) checkLocks() {
	disk := c.Disk
	for _, path := range queuedir.LockFiles {
		if c.look(path, regular) != missing {
			continue
		}
		c.mend(Finding{Path: path.String(), Kind: kindMissingControl, Detail: "a lock file"}, "made again", func() error {
			if err := disk.WriteFile(path, nil, executor.Exclusive); !errors.Is(err, syscall.EEXIST) {
				return err
			}
			return nil
		})
	}
	maintenance := queuedir.MaintenanceLock
	if c.reported[maintenance.Path.Dir] || c.reported[maintenance.Path.String()] {
		return
	}
	lock, err := disk.Open(maintenance.Path, fslinux.ReadOnly) // a backup may be mounted read-only
	if err == nil {
		err = lock.Lock(c.ctx, maintenance.Mode, maintenance.Span, maintenance.Holder) // until the store is closed
	}
	if errs.IgnoreAbsent(err) != nil {
		c.unreadable(maintenance.Path.String(), err)
	}
}

func (c *checker) readWatermark() error {
	data, err := c.Disk.ReadFile(wall.MarkPath)
	if err == nil {
		_, err = format.DecodeWatermark(data)
	}
	return err
}

func needsRebuilding(err error) bool { return errs.Absent(err) || errors.Is(err, errs.ErrCorrupt) }

func (c *checker) checkWatermark() {
	if c.look(wall.MarkPath, regular) == unusable {
		return
	}
	f := Finding{Path: wall.MarkPath.String(), Kind: kindMissingControl, Detail: "the latest time that the queue has seen"}
	switch err := c.readWatermark(); {
	case err == nil:
		return
	case !needsRebuilding(err):
		c.unreadable(f.Path, err)
		return
	case !errs.Absent(err):
		f.Kind, f.Detail = kindDamagedControl, c.relative(err)
	}
	c.mend(f, "rebuilt from the clock", func() error { return c.Wall.Rebuild(c.ctx) })
}

// checkSettings accepts a queue that has none, as the original's have not.
func (c *checker) checkSettings() {
	if c.look(settings.Path, regular) != present {
		return
	}
	switch _, err := c.Settings.Get(); {
	case errors.Is(err, errs.ErrCorrupt):
		c.mend(Finding{Path: settings.Path.String(), Kind: kindDamagedControl, Detail: "the queue's settings cannot be read"},
			"rebuilt with the defaults, so set any config, pause or drain again", c.rebuildSettings)
	case err != nil:
		c.unreadable(settings.Path.String(), err)
	}
}

func (c *checker) rebuildSettings() error {
	lock, err := c.Settings.Lock(c.ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := c.Settings.Get(); !errors.Is(err, errs.ErrCorrupt) {
		return err // another repair came first
	}
	filesystem, err := c.Disk.Filesystem()
	if err != nil {
		return err
	}
	// A queue that is on such a filesystem was allowed there, and could not be opened otherwise.
	// Coordinated is the safe guess: it only makes consumers look for keys and groups.
	_, support := queuedir.Classify(filesystem.Magic)
	return c.Settings.Write(settings.Settings{AllowUnsupportedFS: support != queuedir.Durable, Coordinated: true})
}
