package queuedir

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// rivalWait bounds the wait for another init of the same directory, since Init takes no context.
const rivalWait = 2 * time.Minute

// Plan is what Init is asked to make. A record with no id is given one, and its creation time.
type Plan struct {
	Record   format.Queue
	Settings settings.Settings
	Shared   bool
	// Fill, if set, adds to the queue just before it becomes one, and makes that durable.
	Fill func(*Dir) error
}

// Init makes a queue. FORMAT comes last, so after a crash root is either a whole queue or not yet
// one, and Init can be run again.
func Init(sys fslinux.System, root string, plan Plan) error {
	if plan.Record.Queue == (names.QueueID{}) {
		sys.Random(plan.Record.Queue[:])
		plan.Record.Created = wall.Nanos(sys.Now())
	}
	record, err := plan.Record.Encode()
	if err != nil {
		return err
	}
	if err := executor.MakeRoot(sys, root, !plan.Settings.Volatile); err != nil {
		return err
	}
	disk, err := executor.Open(sys, root)
	if err != nil {
		return err
	}
	defer disk.Close()
	d := assemble(disk, plan.Record)
	disk.Volatile = plan.Settings.Volatile
	if err := d.checkVacant(plan); err != nil {
		return err
	}
	if err = d.claimRoot(plan.Shared); err == nil {
		err = d.populate(plan.Settings)
	}
	if errors.Is(err, syscall.EIO) || errors.Is(err, errs.ErrNoSpace) {
		d.undoInit()
	}
	if err == nil && plan.Fill != nil {
		err = plan.Fill(d)
	}
	if err != nil {
		return err
	}
	if err := disk.WriteFile(store.FormatPath, record, executor.Exclusive|executor.ReadOnly); err != nil {
		return err
	}
	_ = disk.Erase("", initMarker.File) // the queue is whole; the next Open removes a marker that is left
	return nil
}

// undoInit has the next Init write its names again. After a failed fsync it would find them in
// place, and no barrier would put them on the disk.
func (d *Dir) undoInit() {
	if d.refuseIfQueue() != nil {
		return
	}
	for _, path := range LockFiles {
		_ = d.Disk.Unlink(path)
	}
	for _, shard := range d.Catalog.ShardNames() {
		_, _ = d.Disk.RemoveDir("ready/" + shard)
	}
	for _, dir := range append(slices.Clone(executor.TopDirs), records.Dir) {
		_, _ = d.Disk.RemoveDir(dir)
	}
}

func (d *Dir) refuseIfQueue() error {
	exists, err := d.Disk.Exists(store.FormatPath)
	if !exists {
		return err
	}
	if _, err := store.ReadFormat(d.Disk); err != nil {
		return err
	}
	return errs.New(errs.ErrExists, "%s is already a queue", d.Root)
}

// checkVacant refuses to take over directories that are somebody else's, or that hold the jobs of a
// queue which has lost its FORMAT: a new queue id would disown them all.
func (d *Dir) checkVacant(plan Plan) error {
	if err := d.refuseIfQueue(); err != nil {
		return err
	}
	if err := checkFilesystem(d.Disk, plan.Settings.AllowUnsupportedFS, plan.Settings.Volatile); err != nil {
		return err
	}
	for _, dir := range append(slices.Clone(executor.TopDirs), records.Dir) {
		err := d.refuseFiles(dir, dir == "ready")
		if dir == records.Dir && errors.Is(err, errs.ErrInvalid) {
			if unfinished, _ := d.Disk.Exists(initMarker); unfinished {
				continue // the files are those of an earlier init
			}
		}
		if err != nil {
			return errors.Join(d.refuseIfQueue(), err) // a rival may have finished and been used by now
		}
	}
	return nil
}

func (d *Dir) inTheWay(path string) error {
	return errs.New(errs.ErrInvalid, "%s is in the way of a new queue; choose another directory, "+
		"or if this was a queue, restore its FORMAT file", d.Disk.Abs(path))
}

func (d *Dir) refuseFiles(dir string, hasShards bool) error {
	switch info, err := d.Disk.Stat(names.SplitPath(dir)); {
	case err != nil:
		return errs.IgnoreAbsent(err)
	case info.Type != fs.ModeDir:
		return d.inTheWay(dir)
	case dir == "tmp" || dir == "control": // no name that a queue uses there is likely to be taken
		return nil
	}
	for entry, err := range d.Disk.List(dir) {
		if err != nil {
			return err
		}
		if hasShards && strings.HasPrefix(entry.Name, executor.DraftPrefix) {
			continue // left by an init that was cut short
		}
		if _, shard := names.ParseShard(entry.Name); !hasShards || !shard {
			return d.inTheWay(dir + "/" + entry.Name)
		}
		if err := d.refuseFiles(dir+"/"+entry.Name, false); err != nil {
			return err
		}
	}
	return nil
}

// claimRoot makes the top directories and the locks, and returns holding the maintenance lock.
func (d *Dir) claimRoot(shared bool) error {
	rootInfo, err := d.Disk.Stat(names.Path{})
	if err != nil {
		return err
	}
	d.Disk.Access = d.Disk.AccessLike(rootInfo)
	d.Disk.Access.Shared = shared
	if shared {
		if err := d.Disk.ShareRoot(); err != nil {
			return err
		}
	}
	if err := d.createEmpty(initMarker); err != nil {
		return err
	}
	if err := d.Disk.MakeDirs("", append(slices.Clone(executor.TopDirs), records.Dir)...); err != nil {
		return err
	}
	for _, path := range LockFiles {
		if err := d.createEmpty(path); err != nil {
			return err
		}
	}
	lock, err := d.Disk.OpenLock(MaintenanceLock.Path)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), rivalWait)
	defer cancel()
	// Older programs that use a rival's finished queue hold the lock for as long as they like.
	return gate.Await(ctx, "another process that is making "+d.Root+", and may be suspended", func() (bool, error) {
		locked, err := lock.TryLock(fslinux.Exclusive, fslinux.Span{Length: 1})
		if err == nil {
			err = d.refuseIfQueue()
		}
		return locked, err
	})
}

// createEmpty makes a file unless it exists. The name is durable after its directory's next barrier.
func (d *Dir) createEmpty(path names.Path) error {
	file, err := d.Disk.Create(path)
	if errors.Is(err, syscall.EEXIST) {
		file, err = d.Disk.Open(path, fslinux.ReadOnly)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (d *Dir) populate(initial settings.Settings) error {
	if err := d.Disk.MakeDirs("ready", d.Catalog.ShardNames()...); err != nil {
		return err
	}
	if err := d.Wall.Create(); err != nil {
		return err
	}
	if err := d.Settings.Write(initial); err != nil {
		return err
	}
	if err := d.createEmpty(records.LockPath); err != nil {
		return err
	}
	if err := reserve.Fill(d.Disk, d.Format.Shards); err != nil {
		return err
	}
	return d.Store.RecordMerged()
}

// finishInit covers for an init that stopped after FORMAT appeared. That name may not be durable,
// and if its fsync failed only writing it again will make it so.
func (d *Dir) finishInit() error {
	if unfinished, err := d.Disk.Exists(initMarker); !unfinished {
		return err
	}
	record, err := d.Format.Encode()
	if err == nil {
		err = d.Disk.WriteFile(store.FormatPath, record, executor.ReadOnly)
	}
	if err != nil {
		return err
	}
	return d.Disk.Erase("", initMarker.File)
}
