package store

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Twins returns a pair of a name to keep and a name to drop for each surplus name of a job. It
// changes nothing, and fails with ErrCorrupt if the filesystem's link counts are wrong.
func (s *Store) Twins(ctx context.Context) (twins [][2]catalog.Entry, err error) {
	loose, err := s.looseFiles()
	if err != nil {
		return nil, err
	}
	byShard := map[string][]string{}
	for _, state := range []names.State{names.Delayed, names.Leased, names.Dead, names.Receipt} {
		dirs, err := s.catalog.Dirs(state)
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			shard := names.SplitPath(dir).File
			byShard[shard] = append(byShard[shard], dir)
		}
	}
	for _, shard := range slices.Sorted(maps.Keys(byShard)) {
		found, err := s.findTwins(ctx, byShard[shard], loose)
		if err != nil {
			return nil, err
		}
		twins = append(twins, found...)
	}
	return twins, nil
}

// looseFiles returns, by inode, the files that have no job name but may be a job's other name.
func (s *Store) looseFiles() (map[uint64]names.Path, error) {
	dirs, err := s.catalog.TempDirs()
	if err != nil {
		return nil, err
	}
	loose := map[uint64]names.Path{}
	for dirs = append(dirs, "", "control", "quarantine", records.Dir); len(dirs) > 0; dirs = dirs[1:] {
		for entry, err := range s.disk.List(dirs[0]) {
			path := names.Path{Dir: dirs[0], File: entry.Name}
			switch {
			case err != nil:
				return nil, err
			case entry.Type == fs.ModeDir && strings.HasPrefix(path.Dir, records.Dir) && !strings.HasPrefix(path.File, "."):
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
func (s *Store) findTwins(
	ctx context.Context, dirs []string, loose map[uint64]names.Path,
) (twins [][2]catalog.Entry, err error) {
	seen := map[names.JobID]uint8{}
	var repeated []names.JobID
	for _, dir := range dirs {
		for job, err := range s.catalog.Scan(ctx, dir) {
			if other, shared := loose[job.Inode]; shared && err == nil {
				_, err = s.coexist(other, job.Path)
			}
			if err != nil {
				return nil, err
			}
			seen[job.Name.ID] = min(seen[job.Name.ID]+1, 3)
			if seen[job.Name.ID] == 2 {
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

func (s *Store) twinsOf(ctx context.Context, id names.JobID) (twins [][2]catalog.Entry, err error) {
	entries, err := s.catalog.SearchAll(ctx, id)
	for i := 1; i < len(entries) && err == nil; i++ {
		var both bool
		if both, err = s.coexist(entries[i].Path, entries[0].Path); both {
			twins = append(twins, [2]catalog.Entry{entries[0], entries[i]})
		}
	}
	return twins, err
}

// coexist reports whether two names are there at one time, rather than one after the other. It fails
// if they are one file that counts one link, since unlinking either would free it under the other.
func (s *Store) coexist(a, b names.Path) (bool, error) {
	var infos [3]fslinux.Info
	for i, path := range []names.Path{a, b, a} {
		var err error
		if infos[i], err = s.disk.Stat(path); err != nil {
			return false, errs.IgnoreAbsent(err)
		}
	}
	if a != b && infos[0].Inode == infos[1].Inode && infos[2].Inode == infos[1].Inode && infos[0].Links < 2 &&
		infos[2].Links < 2 {
		return false, errUnchecked(s.disk.Abs(a.String()), s.disk.Abs(b.String()))
	}
	return a != b, nil
}

func errUnchecked(a, b string) error {
	return errs.New(errs.ErrCorrupt,
		"%s and %s are one file with a link count of 1: the filesystem was not checked after a crash; "+
			"unmount it and run `e2fsck -f`", a, b)
}
