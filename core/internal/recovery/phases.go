package recovery

import (
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/names"
)

const (
	// movesPerBarrier keeps the time between two looks at the budget short.
	movesPerBarrier = 256
	// foreignTempAge is how long a temporary file of this boot is left if its maker cannot be asked.
	foreignTempAge = 24 * time.Hour
)

func reap(p *Pass) error {
	dirs, err := p.Catalog.Dirs(names.Leased)
	p.Each(dirs, func(dir string) error {
		return p.moveDueIn(dir, func(name names.Name) bool { return expired(p.Dir, name) })
	})
	return err
}

// dueBuckets returns the delayed buckets whose time has come. There may be very many others, so a
// pass lists them once, and keeps none of them.
func (p *Pass) dueBuckets() ([]string, error) {
	if p.due != nil {
		return p.due, nil
	}
	buckets, current := []string{}, p.Format.DelayedBucket(p.Floor)
	for entry, err := range p.Disk.List(names.Delayed.Dir()) {
		if err != nil {
			return nil, err
		}
		if bucket, ok := names.ParseBucket(entry.Name); ok && bucket <= current && entry.Type.IsDir() {
			buckets = append(buckets, names.Delayed.Dir()+"/"+entry.Name)
		}
	}
	slices.Sort(buckets)
	p.due = buckets
	return buckets, nil
}

func promote(p *Pass) error {
	buckets, err := p.dueBuckets()
	p.Each(buckets, func(bucket string) error {
		shards, err := p.Catalog.ShardDirs(bucket)
		p.Each(shards, func(dir string) error {
			return p.moveDueIn(dir, func(name names.Name) bool { return due(name, p.Floor) })
		})
		return err
	})
	return err
}

func (p *Pass) moveDueIn(dir string, isDue func(names.Name) bool) error {
	var paths []names.Path
	for job, err := range p.Catalog.Scan(p.Ctx, dir) {
		if err != nil {
			return err
		}
		if isDue(job.Name) {
			paths = append(paths, names.Path{Dir: dir, File: strings.Clone(job.Path.File)})
		}
	}
	slices.SortFunc(paths, func(a, b names.Path) int { return strings.Compare(a.File, b.File) })
	for len(paths) > 0 && !p.Stop(dir) {
		n := min(len(paths), p.Room(), movesPerBarrier)
		moved, err := MoveDue(p.Ctx, p.Dir, paths[:n])
		p.Reaped, p.Promoted, p.Dead = p.Reaped+moved.Reaped, p.Promoted+moved.Promoted, p.Dead+moved.Dead
		p.Ops, p.Ended = p.Ops+n-len(moved.Left), append(p.Ended, moved.Ended()...)
		if err != nil {
			return err // and on to the next directory, or this one would hold up all the rest
		}
		paths = paths[n:]
	}
	return nil
}

func sweepTemp(p *Pass) error {
	dirs, err := p.Catalog.TempDirs()
	p.Each(dirs, func(dir string) error {
		for entry, err := range p.Disk.List(dir) {
			if err != nil {
				return err
			}
			path := names.Path{Dir: dir, File: entry.Name}
			abandoned, err := Abandoned(p.Dir, path)
			p.Fail(err)
			if !abandoned || entry.Type != 0 {
				continue
			}
			if p.Stop(dir) {
				return nil
			}
			err = p.Disk.Unlink(path)
			p.Fail(err)
			if err == nil {
				p.Ops++
				p.TempDeleted++
			}
		}
		return nil
	})
	return err
}

func ofThisBoot(d *queuedir.Dir, dir string) bool {
	return strings.Contains(dir, "/"+d.Boot.String())
}

// Abandoned reports whether path is a temporary file that nobody will publish.
func Abandoned(d *queuedir.Dir, path names.Path) (bool, error) {
	created, random, ok := names.ParseTempFile(path.File)
	if !ok || !ofThisBoot(d, path.Dir) {
		return ok, nil
	}
	if maker, ours := executor.MakerOf(random); ours {
		alive, err := d.Disk.Alive(maker)
		return err == nil && !alive, err
	}
	return created < uint64(max(d.Sys.Boottime()-foreignTempAge, 0)), nil
}
