package attachments

import (
	"errors"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/names"
)

// deletesPerBarrier keeps the time between two looks at the budget short.
const deletesPerBarrier = 256

// pathsOf returns the files under one of the directories that a job with this name may have.
func pathsOf(d *queuedir.Dir, top string, job names.Name) (paths []names.Path) {
	switch {
	case top == ResultsDir && (job.State == names.Leased || job.State == names.Receipt):
		paths = append(paths, resultPath(d, job))
	case top == ProgressDir && job.State == names.Leased:
		paths = append(paths, progressPath(d, job.ID, job.Attempt))
	case top == LogsDir:
		for _, attempt := range loggedAttempts(job) {
			paths = append(paths, logPath(d, job.ID, attempt))
		}
	}
	return paths
}

// belongs reports whether a file that is named for a job is still that job's.
func belongs(d *queuedir.Dir, path names.Path, job names.Name) bool {
	top := names.SplitPath(path.Dir).Dir
	return top == MembersDir || slices.Contains(pathsOf(d, top, job), path)
}

// Shelf is the lasting files of one shard's jobs. If the shard has none, using it costs no call.
type Shelf struct {
	d    *queuedir.Dir
	tops []string // those that have a directory for the shard
}

// ShelfOf returns the shelf that a job's files are on.
func ShelfOf(d *queuedir.Dir, id names.JobID) (Shelf, error) {
	s := Shelf{d: d}
	if used, err := inUse(d); !used {
		return s, err
	}
	for _, top := range []string{ResultsDir, LogsDir, MembersDir} {
		exists, err := d.Disk.Exists(names.SplitPath(pathIn(d, top, id, "").Dir))
		if err != nil {
			return s, err
		} else if exists {
			s.tops = append(s.tops, top)
		}
	}
	return s, nil
}

// Size returns the bytes that a job's files have.
func (s Shelf) Size(job names.Name) (size int64, err error) {
	for _, top := range s.tops {
		for _, path := range pathsOf(s.d, top, job) {
			info, err := s.d.Disk.Stat(path)
			if errs.IgnoreAbsent(err) != nil {
				return 0, err
			}
			size += info.Size
		}
	}
	return size, nil
}

// Erase deletes the files of some of the shard's jobs, whose absence is durable. What it leaves is swept.
func (s Shelf) Erase(jobs ...names.Name) {
	for _, top := range s.tops {
		dir := pathIn(s.d, top, jobs[0].ID, "").Dir
		if files := s.filesOf(top, dir, jobs); len(files) > 0 {
			_ = s.d.Disk.Erase(dir, files...)
		}
	}
}

func (s Shelf) filesOf(top, dir string, jobs []names.Name) (files []string) {
	wanted := map[names.JobID]bool{}
	for _, job := range jobs {
		wanted[job.ID] = true
		for _, path := range pathsOf(s.d, top, job) {
			files = append(files, path.File)
		}
	}
	if top == MembersDir { // a job's name does not say which group it was in
		listed, _ := filesIn(s.d, dir)
		maps.DeleteFunc(listed, func(_ string, id names.JobID) bool { return !wanted[id] })
		return slices.Sorted(maps.Keys(listed))
	}
	return files
}

// Erase is [Shelf.Erase] for jobs of any shards.
func Erase(d *queuedir.Dir, jobs ...names.Name) {
	byShard := map[names.Shard][]names.Name{}
	for _, job := range jobs {
		if job.Generation > 0 { // or else it has never been leased
			shard := d.Format.Shard(job.ID)
			byShard[shard] = append(byShard[shard], job)
		}
	}
	for _, shard := range slices.Sorted(maps.Keys(byShard)) {
		shelf, _ := ShelfOf(d, byShard[shard][0].ID)
		shelf.Erase(byShard[shard]...)
	}
}

// Phase is the housekeeping that deletes the files which no job has any more: those of lost leases, and those left
// by a crash or by a program that knows nothing of them.
func Phase() recovery.Phase { return recovery.Phase{Name: "attachments", Run: sweep} }

func sweep(p *recovery.Pass) error {
	if used, err := inUse(p.Dir); !used {
		return err
	}
	var dirs []string
	for _, top := range []string{LogsDir, MembersDir, ProgressDir, ResultsDir} { // in sorted order
		shards, err := p.Catalog.ShardDirs(top)
		if err != nil {
			return err
		}
		dirs = append(dirs, shards...)
	}
	p.Each(dirs, func(dir string) error { return sweepShard(p, dir) })
	return nil
}

func sweepShard(p *recovery.Pass, dir string) error {
	orphans, err := orphansIn(p, dir)
	if split := names.SplitPath(dir); len(orphans) > 0 && split.Dir == ResultsDir {
		err = syncReceipts(p, split.File)
	}
	for len(orphans) > 0 && err == nil && !p.Stop(dir) {
		n := min(len(orphans), p.Room(), deletesPerBarrier)
		err = p.Disk.Erase(dir, orphans[:n]...)
		p.Ops, orphans = p.Ops+n, orphans[n:]
	}
	return err
}

// syncReceipts is for a deletion that was cut off, or a power cut could bring a receipt back without its result.
func syncReceipts(p *recovery.Pass, shard string) error {
	buckets, err := p.Catalog.BucketDirs(names.Receipt)
	if err != nil {
		return err
	}
	dirs := []string{names.Receipt.Dir()}
	for _, bucket := range buckets {
		dirs = append(dirs, bucket, bucket+"/"+shard)
	}
	return p.Disk.SyncDirs(dirs...)
}

// orphansIn lists the files before the jobs, since a job has its name before it has a file.
func orphansIn(p *recovery.Pass, dir string) (orphans []string, err error) {
	unclaimed, err := filesIn(p.Dir, dir)
	if len(unclaimed) == 0 {
		return nil, err
	}
	shard, _ := names.ParseShard(names.SplitPath(dir).File)
	byJob := map[names.JobID][]string{}
	for file, id := range unclaimed {
		byJob[id] = append(byJob[id], file)
	}
	for job, err := range p.Catalog.WalkShard(p.Ctx, shard) {
		if err != nil {
			return nil, err
		}
		for _, file := range byJob[job.Name.ID] {
			if belongs(p.Dir, names.Path{Dir: dir, File: file}, job.Name) {
				delete(unclaimed, file)
			}
		}
	}

	// That listing may have missed a job that was moving, and a result must never go without proof.
	locator := p.Catalog.NewLocator()
	defer locator.Close()
	for _, file := range slices.Sorted(maps.Keys(unclaimed)) {
		job, err := locator.Locate(p.Ctx, unclaimed[file])
		switch {
		case errors.Is(err, catalog.ErrUnproven):
		case errors.Is(err, errs.ErrNotFound):
			orphans = append(orphans, file)
		case err != nil:
			return nil, err
		case !belongs(p.Dir, names.Path{Dir: dir, File: file}, job.Name):
			orphans = append(orphans, file)
		}
	}
	return orphans, nil
}
