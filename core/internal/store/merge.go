package store

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// MergedPath says for which boot, and which copy of the queue, the merge has been done.
var MergedPath = names.Path{Dir: ExtDir, File: "merged"}

// MergeOncePerBoot leaves each job one name. A power cut can leave both ends of a rename, and the
// stale one must go before any transition, or it could overtake the other.
func (s *Store) MergeOncePerBoot(ctx context.Context) error {
	if done, err := s.isMerged(); done || err != nil {
		return err
	}
	lock, err := s.Disk.Lock(ctx, RecoveryLock, fslinux.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Close()
	if done, err := s.isMerged(); done || err != nil {
		return err
	}
	if err := s.Merge(ctx); err != nil {
		return err
	}
	_ = s.recordMerged() // without the record, the next handle merely looks again
	s.merged.Store(true)
	return nil
}

// refuseUnchecked stops at a filesystem that has crashed and has not been through e2fsck. Its kernel
// would give the inode or block of a job to the next new file, even a watermark.
func (s *Store) refuseUnchecked() error {
	if !s.Disk.Unjournaled() {
		return nil
	}
	if done, err := s.isMerged(); done || err != nil {
		return err
	}
	if !s.Sys.StaleBitmaps(s.Disk.Root) {
		_ = s.MergeOncePerBoot(context.Background()) // its record spares the next handle this walk
		return nil
	}
	return errs.New(errs.ErrCorrupt, "%s has files that are damaged or in blocks that are marked free: the filesystem was not checked after a crash, "+
		"and a new file could overwrite a job; unmount it and run `e2fsck -f`", s.Disk.Root)
}

func (s *Store) mergedRecord() ([]byte, error) {
	root, err := s.Disk.Stat(names.Path{})
	return fmt.Appendf(nil, "1 %s %d %d\n", s.Disk.Boot, root.Device, root.Inode), err
}

func (s *Store) isMerged() (bool, error) {
	if s.merged.Load() {
		return true, nil
	}
	want, err := s.mergedRecord()
	if err != nil {
		return false, err
	}
	if have, _ := s.Disk.ReadFile(MergedPath); !slices.Equal(have, want) {
		return false, nil
	}
	s.merged.Store(true)
	return true, nil
}

func (s *Store) recordMerged() error {
	record, err := s.mergedRecord()
	if err != nil {
		return err
	}
	return s.Disk.WriteFile(MergedPath, record, executor.Advisory)
}

// Merge finds every job with several names and keeps the one that has Precedence. It changes
// nothing if the filesystem's link counts are wrong. The caller holds the recovery lock.
func (s *Store) Merge(ctx context.Context) error {
	twins, err := s.Twins(ctx)
	if err != nil {
		return err
	}
	for _, pair := range twins {
		if err := s.dropTwin(ctx, pair[0], pair[1]); err != nil {
			return err
		}
	}
	return s.mergeMoves(ctx)
}

// looseFiles returns, by inode, the files that have no job name but may be a job's other name.
func (s *Store) looseFiles() (map[uint64]names.Path, error) {
	dirs, err := s.TempDirs()
	if err != nil {
		return nil, err
	}
	loose := map[uint64]names.Path{}
	for dirs = append(dirs, "", "control", "quarantine", ExtDir); len(dirs) > 0; dirs = dirs[1:] {
		for entry, err := range s.Disk.List(dirs[0]) {
			path := names.Path{Dir: dirs[0], File: entry.Name}
			switch {
			case err != nil:
				return nil, err
			case entry.Type == fs.ModeDir && strings.HasPrefix(path.Dir, ExtDir) && !strings.HasPrefix(path.File, "."):
				dirs = append(dirs, path.String())
			case entry.Type == 0:
				if other, seen := loose[entry.Inode]; seen {
					if _, err := s.coexist(other, path); err != nil {
						return nil, err
					}
				}
				loose[entry.Inode] = path
			}
		}
	}
	return loose, nil
}

// findTwins returns pairs of a name to keep and a name to drop, from the directories of one shard.
func (s *Store) findTwins(ctx context.Context, dirs []string, loose map[uint64]names.Path) (twins [][2]Entry, err error) {
	seen := map[names.JobID]uint8{}
	var repeated []names.JobID
	for _, dir := range dirs {
		for job, err := range s.Scan(ctx, dir) {
			if other, shared := loose[job.Inode]; shared && err == nil {
				_, err = s.coexist(other, job.Path)
			}
			if err != nil {
				return nil, err
			}
			if seen[job.Name.ID] = min(seen[job.Name.ID]+1, 3); seen[job.Name.ID] == 2 {
				repeated = append(repeated, job.Name.ID)
			}
		}
	}
	for _, id := range repeated {
		found, err := s.twinsOf(ctx, id)
		if err != nil {
			return nil, err
		}
		twins = append(twins, found...)
	}
	return twins, nil
}

func (s *Store) twinsOf(ctx context.Context, id names.JobID) (twins [][2]Entry, err error) {
	entries, err := s.SearchAll(ctx, id)
	for i := 1; i < len(entries) && err == nil; i++ {
		var both bool
		if both, err = s.coexist(entries[i].Path, entries[0].Path); both {
			twins = append(twins, [2]Entry{entries[0], entries[i]})
		}
	}
	return twins, err
}

// MergeTwins is Merge for one job, whose next name turned out to be taken. The error is ENOENT if
// that has cleared the way.
func (s *Store) MergeTwins(ctx context.Context, id names.JobID) error {
	twins, err := s.twinsOf(ctx, id)
	for _, pair := range twins {
		if err == nil {
			err = s.dropTwin(ctx, pair[0], pair[1])
		}
	}
	return cmp.Or(err, errs.New(syscall.ENOENT, "job %s had another name", id))
}

// coexist reports whether two names are there at one time, rather than one after the other. It fails
// if they are one file that counts one link, since unlinking either would free it under the other.
func (s *Store) coexist(a, b names.Path) (bool, error) {
	var infos [3]fslinux.Info
	for i, path := range []names.Path{a, b, a} {
		var err error
		if infos[i], err = s.Disk.Stat(path); err != nil {
			return false, errs.IgnoreAbsent(err)
		}
	}
	if a != b && infos[0].Inode == infos[1].Inode && infos[2].Inode == infos[1].Inode && infos[0].Links < 2 && infos[2].Links < 2 {
		return false, errUnchecked(s.Disk.Abs(a.String()), s.Disk.Abs(b.String()))
	}
	return a != b, nil
}

func errUnchecked(a, b string) error {
	return errs.New(errs.ErrCorrupt, "%s and %s are one file with a link count of 1: the filesystem was not checked after a crash; "+
		"unmount it and run `e2fsck -f`", a, b)
}

// dropTwin unlinks a stale name of the same job. Anything else under that id is quarantined, and so
// is a winner that is corrupt while its twin is a sound copy.
func (s *Store) dropTwin(ctx context.Context, keep, drop Entry) error {
	kept, err := s.OpenVerified(ctx, keep)
	if corrupt, quarantineErr := s.Quarantine(err); corrupt {
		return quarantineErr
	} else if err != nil {
		return errs.IgnoreAbsent(err)
	}
	kept.Close()
	dropped, err := s.Open(drop)
	if err == nil {
		dropped.Close()
		if dropped.Header.EnvelopeDigest != kept.Header.EnvelopeDigest {
			err = s.corruption(drop.Path, names.DuplicateStateConflict, "another job has this id")
		}
	}
	if corrupt, quarantineErr := s.Quarantine(err); corrupt {
		return quarantineErr
	} else if err != nil {
		return errs.IgnoreAbsent(err)
	}
	if err := s.Disk.SyncDir(keep.Path.Dir); err != nil {
		return err
	}
	return errs.IgnoreAbsent(s.Disk.Do(executor.Move{From: drop.Path}))
}
