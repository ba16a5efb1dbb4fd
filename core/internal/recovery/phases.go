package recovery

import (
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

const (
	// choresPerBarrier keeps the time between two looks at the budget short.
	choresPerBarrier = 256
	// foreignTempAge is how long a temporary file of this boot is left if its maker cannot be asked.
	foreignTempAge = 24 * time.Hour
)

func reap(p *Pass) error {
	dirs, err := p.Store.Dirs(names.Leased)
	p.Each(dirs, func(dir string) error {
		return p.tendDir(dir, func(name names.Name) bool { return name.State == names.Leased && p.Store.Expired(name) })
	})
	return err
}

// dueBuckets returns the delayed buckets whose time has come. There may be very many others, so a
// pass lists them once, and keeps none of them.
func (p *Pass) dueBuckets() ([]string, error) {
	if p.due != nil {
		return p.due, nil
	}
	due, current := []string{}, p.Store.Format.DelayedBucket(p.Floor)
	for entry, err := range p.Store.Disk.List(names.Delayed.Dir()) {
		if err != nil {
			return nil, err
		}
		if bucket, ok := names.ParseBucket(entry.Name); ok && bucket <= current && entry.Type.IsDir() {
			due = append(due, names.Delayed.Dir()+"/"+entry.Name)
		}
	}
	slices.Sort(due)
	p.due = due
	return due, nil
}

func promote(p *Pass) error {
	buckets, err := p.dueBuckets()
	p.Each(buckets, func(bucket string) error {
		shards, err := p.Store.ShardDirs(bucket)
		p.Each(shards, func(dir string) error {
			return p.tendDir(dir, func(name names.Name) bool {
				return name.State == names.Delayed && name.NotBefore <= p.Floor && !store.Parked(name)
			})
		})
		return err
	})
	return err
}

func (p *Pass) tendDir(dir string, ripe func(names.Name) bool) error {
	var paths []names.Path
	for job, err := range p.Store.Scan(p.Ctx, dir) {
		if err != nil {
			return err
		}
		if ripe(job.Name) {
			paths = append(paths, names.Path{Dir: dir, File: strings.Clone(job.Path.File)})
		}
	}
	slices.SortFunc(paths, func(a, b names.Path) int { return strings.Compare(a.File, b.File) })
	for len(paths) > 0 && !p.Stop(dir) {
		n := min(len(paths), p.Room(), choresPerBarrier)
		tended, err := Tend(p.Ctx, p.Store, paths[:n])
		p.Reaped, p.Promoted, p.Dead = p.Reaped+tended.Reaped, p.Promoted+tended.Promoted, p.Dead+tended.Dead
		p.Ops += n - len(tended.Left)
		if err != nil {
			return err // and on to the next directory, or this one would hold up all the rest
		}
		paths = paths[n:]
	}
	return nil
}

func sweepTemp(p *Pass) error {
	dirs, err := p.Store.TempDirs()
	p.Each(dirs, func(dir string) error {
		for entry, err := range p.Store.Disk.List(dir) {
			if err != nil {
				return err
			}
			path := names.Path{Dir: dir, File: entry.Name}
			abandoned, err := Abandoned(p.Store, path)
			if p.Fail(err); !abandoned || entry.Type != 0 {
				continue
			}
			if p.Stop(dir) {
				return nil
			}
			err = p.Store.Disk.Unlink(path)
			if p.Fail(err); err == nil {
				p.Ops++
				p.TempDeleted++
			}
		}
		return nil
	})
	return err
}

func ofThisBoot(s *store.Store, dir string) bool {
	return strings.Contains(dir, "/"+s.Disk.Boot.String())
}

// Abandoned reports whether path is a temporary file that nobody will publish.
func Abandoned(s *store.Store, path names.Path) (bool, error) {
	created, random, ok := names.ParseTempFile(path.File)
	if !ok || !ofThisBoot(s, path.Dir) {
		return ok, nil
	}
	if maker, ours := executor.MakerOf(random); ours {
		alive, err := s.Disk.Alive(maker)
		return err == nil && !alive, err
	}
	return created < uint64(max(s.Sys.Boottime()-foreignTempAge, 0)), nil
}
