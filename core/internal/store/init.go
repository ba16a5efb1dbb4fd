package store

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Plan is what Init is asked to make. The record's id and creation time are filled in.
type Plan struct {
	Record   format.Queue
	Settings Settings
	Shared   bool
}

// Init makes a queue. FORMAT comes last, so after a crash root is either a whole queue or not yet
// one, and Init can be run again.
func Init(sys fslinux.System, root string, plan Plan) error {
	sys.Random(plan.Record.Queue[:])
	plan.Record.Created = wall.Nanos(sys.Now())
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
	s := newStore(disk, plan.Record)
	disk.Volatile = plan.Settings.Volatile
	if err := s.checkVacant(plan); err != nil {
		return err
	}
	if err = s.claimRoot(plan.Shared); err == nil {
		err = s.furnish(plan.Settings)
	}
	if errors.Is(err, syscall.EIO) || errors.Is(err, errs.ErrNoSpace) {
		s.undoInit()
	}
	if err != nil {
		return err
	}
	if err := disk.WriteFile(FormatPath, record, executor.Exclusive|executor.ReadOnly); err != nil {
		return err
	}
	_ = disk.Erase("", initMarker.File) // the queue is whole; the next Open removes a marker that is left
	return nil
}

// undoInit has the next Init write its names again. After a failed fsync it would find them in
// place, and no barrier would put them on the disk.
func (s *Store) undoInit() {
	if s.refuseIfQueue() != nil {
		return
	}
	for _, path := range LockFiles {
		_ = s.Disk.Unlink(path)
	}
	for _, shard := range s.ShardNames() {
		_, _ = s.Disk.RemoveDir("ready/" + shard)
	}
	for _, dir := range append(slices.Clone(executor.TopDirs), ExtDir) {
		_, _ = s.Disk.RemoveDir(dir)
	}
}

func (s *Store) refuseIfQueue() error {
	exists, err := s.Disk.Exists(FormatPath)
	if !exists {
		return err
	}
	if _, err := readFormat(s.Disk); err != nil {
		return err
	}
	return errs.New(errs.ErrExists, "%s is already a queue", s.Disk.Root)
}

// checkVacant refuses to take over directories that are somebody else's, or that hold the jobs of a
// queue which has lost its FORMAT: a new queue id would disown them all.
func (s *Store) checkVacant(plan Plan) error {
	if err := s.refuseIfQueue(); err != nil {
		return err
	}
	if err := checkFilesystem(s.Disk, plan.Settings.AllowUnsupportedFS, plan.Settings.Volatile); err != nil {
		return err
	}
	for _, dir := range append(slices.Clone(executor.TopDirs), ExtDir) {
		err := s.refuseFiles(dir, dir == "ready")
		if dir == ExtDir && errors.Is(err, errs.ErrInvalid) {
			if unfinished, _ := s.Disk.Exists(initMarker); unfinished {
				continue // the files are those of an earlier init
			}
		}
		if err != nil {
			return errors.Join(s.refuseIfQueue(), err) // a rival may have finished and been used by now
		}
	}
	return nil
}

func (s *Store) inTheWay(path string) error {
	return errs.New(errs.ErrInvalid, "%s is in the way of a new queue; choose another directory, "+
		"or if this was a queue, restore its FORMAT file", s.Disk.Abs(path))
}

func (s *Store) refuseFiles(dir string, hasShards bool) error {
	switch info, err := s.Disk.Stat(names.SplitPath(dir)); {
	case err != nil:
		return errs.IgnoreAbsent(err)
	case info.Type != fs.ModeDir:
		return s.inTheWay(dir)
	case dir == "tmp" || dir == "control": // no name that a queue uses there is likely to be taken
		return nil
	}
	for entry, err := range s.Disk.List(dir) {
		if err != nil {
			return err
		}
		if hasShards && strings.HasPrefix(entry.Name, executor.DraftPrefix) {
			continue // left by an init that was cut short
		}
		if _, shard := names.ParseShard(entry.Name); !hasShards || !shard {
			return s.inTheWay(dir + "/" + entry.Name)
		}
		if err := s.refuseFiles(dir+"/"+entry.Name, false); err != nil {
			return err
		}
	}
	return nil
}

// claimRoot makes the top directories and the locks, and returns holding the maintenance lock.
func (s *Store) claimRoot(shared bool) error {
	rootInfo, err := s.Disk.Stat(names.Path{})
	if err != nil {
		return err
	}
	s.Disk.Access = s.Disk.AccessLike(rootInfo)
	if s.Disk.Access.Shared = shared; shared {
		if err := s.Disk.ShareRoot(); err != nil {
			return err
		}
	}
	if err := s.createEmpty(initMarker); err != nil {
		return err
	}
	if err := s.Disk.MakeDirs("", append(slices.Clone(executor.TopDirs), ExtDir)...); err != nil {
		return err
	}
	for _, path := range LockFiles {
		if err := s.createEmpty(path); err != nil {
			return err
		}
	}
	lock, err := s.Disk.OpenLock(MaintenanceLock)
	if err != nil {
		return err
	}
	// The users of a rival's finished queue hold the lock for as long as they like.
	return gate.Poll(context.Background(), func() (bool, error) {
		locked, err := lock.TryLock(fslinux.Exclusive, fslinux.Span{})
		if err == nil {
			err = s.refuseIfQueue()
		}
		return locked, err
	})
}

// createEmpty makes a file unless it exists. The name is durable after its directory's next barrier.
func (s *Store) createEmpty(path names.Path) error {
	file, err := s.Disk.Create(path)
	if errors.Is(err, syscall.EEXIST) {
		file, err = s.Disk.Open(path, fslinux.ReadOnly)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (s *Store) furnish(settings Settings) error {
	if err := s.Disk.MakeDirs("ready", s.ShardNames()...); err != nil {
		return err
	}
	if err := s.Wall.Reset(0); err != nil {
		return err
	}
	if err := s.WriteSettings(settings); err != nil {
		return err
	}
	if err := s.createEmpty(ExtLockPath); err != nil {
		return err
	}
	if err := reserve.Fill(s.Disk); err != nil {
		return err
	}
	return s.recordMerged()
}

// ShardNames returns the names of the directories in ready/.
func (s *Store) ShardNames() []string {
	shards := make([]string, s.Format.Shards)
	for i := range shards {
		shards[i] = names.Shard(i).String()
	}
	return shards
}

// finishInit covers for an init that stopped after FORMAT appeared. That name may not be durable,
// and if its fsync failed only writing it again will make it so.
func (s *Store) finishInit() error {
	if unfinished, err := s.Disk.Exists(initMarker); !unfinished {
		return err
	}
	record, err := s.Format.Encode()
	if err == nil {
		err = s.Disk.WriteFile(FormatPath, record, executor.ReadOnly)
	}
	if err != nil {
		return err
	}
	return s.Disk.Erase("", initMarker.File)
}
