package query

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// Count is how many jobs are in a state, and when the oldest was put.
type Count struct {
	Jobs   int64
	Oldest time.Time
}

// Census is what one pass over the names of all jobs has found.
type Census struct {
	States    [names.Quarantine + 1]Count
	Urgent    int64            // ready jobs with a priority below 0
	Parked    map[uint64]int64 // by not-before time
	UsedBytes int64

	waiting  Count                  // ready or overdue, and since when
	expired  Count                  // leases, and since when
	attempts map[names.JobID]uint32 // of the leased jobs

	d         *queuedir.Dir
	now       time.Time
	bytes     bool
	blockSize int64
}

// TakeCensus makes that pass. With bytes it also adds up the blocks in use, at a stat for each file.
func TakeCensus(ctx context.Context, d *queuedir.Dir, bytes bool) (*Census, error) {
	c := &Census{Parked: map[uint64]int64{}, attempts: map[names.JobID]uint32{}, d: d, now: d.Sys.Now(), bytes: bytes}
	return c, c.take(ctx)
}

func (c *Census) take(ctx context.Context) error {
	if c.bytes {
		filesystem, err := c.d.Disk.Filesystem()
		if err != nil {
			return err
		}
		c.blockSize = max(filesystem.BlockSize, 1)
	}
	// The directories of leases hold the ready jobs too.
	for _, state := range []names.State{names.Delayed, names.Leased, names.Dead, names.Receipt} {
		dirs, err := c.d.Catalog.Dirs(state)
		for _, dir := range dirs {
			if err == nil {
				err = c.countDir(ctx, dir)
			}
		}
		if err != nil {
			return err
		}
	}
	for file, err := range c.d.Catalog.WalkQuarantine() {
		if err == nil {
			_, err = c.countFile(names.Quarantine, file.Path)
			err = errs.IgnoreAbsent(err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Census) countDir(ctx context.Context, dir string) error {
	for job, err := range c.d.Catalog.Scan(ctx, dir) {
		if err != nil {
			return err
		}
		priority, micro, ordered := job.Name.ID.Order()
		if catalog.Parked(job.Name) {
			c.Parked[job.Name.NotBefore]++
		} else if job.Name.State == names.Ready && ordered && priority < 0 {
			c.Urgent++
		}
		renamed := time.UnixMicro(int64(micro))
		if ordered && neverDelayed(job) && !c.bytes {
			c.States[job.Name.State].add(renamed)
		} else if renamed, err = c.countFile(job.Name.State, job.Path); errs.Absent(err) {
			continue
		} else if err != nil {
			return err
		}
		c.countWait(job.Name, renamed)
	}
	return nil
}

// countWait notes a job that somebody should be dealing with.
func (c *Census) countWait(job names.Name, renamed time.Time) {
	switch {
	case job.State == names.Ready:
		c.waiting.add(renamed)
	case job.State == names.Delayed && !catalog.Parked(job) && job.NotBefore <= wall.Nanos(c.now):
		c.waiting.add(wall.Time(job.NotBefore))
	case job.State == names.Leased:
		c.attempts[job.ID] = job.Attempt
		if ends := c.d.Store.LeaseEnds(job); ends.Before(c.now) {
			c.expired.add(ends)
		}
	}
}

// neverDelayed reports whether a job has made too few transitions to have been promoted. Its id then
// holds the time of its put, not its due time, and it needs no stat.
func neverDelayed(job catalog.Listed) bool {
	switch job.Name.State {
	case names.Ready:
		return job.Name.Generation == 0
	case names.Leased:
		return job.Name.Generation == 1
	}
	return job.Name.State != names.Delayed && job.Name.Generation == 2
}

// countFile returns when the file got its name, or at least a time that is no earlier.
func (c *Census) countFile(state names.State, path names.Path) (renamed time.Time, err error) {
	info, err := c.d.Disk.Stat(path)
	if err != nil {
		return renamed, err
	}
	c.States[state].add(info.Modified)
	if c.bytes {
		c.UsedBytes += (info.Size + c.blockSize - 1) / c.blockSize * c.blockSize
	}
	return info.Changed, nil
}

func (c *Count) add(put time.Time) {
	c.Jobs++
	if c.Jobs == 1 || put.Before(c.Oldest) {
		c.Oldest = put
	}
}
