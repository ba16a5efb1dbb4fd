package core

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Count is how many jobs are in a state.
type Count struct {
	Jobs   int64
	Oldest time.Time // when the oldest was put; zero if there is none
}

// Counts has a [Count] for every state.
type Counts map[State]Count

// Counts reads the names of all jobs. On a busy queue a job that moves meanwhile may be missed, or
// counted in two states.
func (q *Queue) Counts(ctx context.Context) (Counts, error) {
	return call(q, func() (Counts, error) {
		c := census{q: q, parked: map[uint64]int64{}}
		return c.take(ctx)
	})
}

// census is one pass over the names of all jobs.
type census struct {
	q     *Queue
	bytes bool // stat every file

	tally     [Quarantine + 1]Count
	urgent    int64
	parked    map[uint64]int64 // by not-before time
	usedBytes int64
	blockSize int64
}

func (c *census) take(ctx context.Context) (Counts, error) {
	s := c.q.store
	if c.bytes {
		filesystem, err := s.Disk.Filesystem()
		if err != nil {
			return nil, err
		}
		c.blockSize = max(filesystem.BlockSize, 1)
	}
	for _, state := range []State{Delayed, Leased, Dead, Receipt} { // the directories of Leased hold Ready too
		dirs, err := s.Dirs(state)
		for _, dir := range dirs {
			if err == nil {
				err = c.countDir(ctx, dir)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	for file, err := range s.WalkQuarantine() {
		if err == nil {
			err = c.countFile(Quarantine, file.Path)
		}
		if err != nil {
			return nil, err
		}
	}
	counts := Counts{}
	for state := Ready; state <= Quarantine; state++ {
		counts[state] = c.tally[state]
	}
	return counts, nil
}

func (c *census) countDir(ctx context.Context, dir string) error {
	for job, err := range c.q.store.Scan(ctx, dir) {
		if err != nil {
			return err
		}
		priority, micro, ordered := job.Name.ID.Order()
		if store.Parked(job.Name) {
			c.parked[job.Name.NotBefore]++
		} else if job.Name.State == Ready && ordered && priority < 0 {
			c.urgent++
		}
		if ordered && neverDelayed(job) && !c.bytes {
			c.tally[job.Name.State].add(time.UnixMicro(int64(micro)))
		} else if err := c.countFile(job.Name.State, job.Path); err != nil {
			return err
		}
	}
	return nil
}

// neverDelayed reports whether a job has made too few transitions to have been promoted. Its id then
// holds the time of its put, not its due time, and it needs no stat.
func neverDelayed(job store.Listed) bool {
	switch job.Name.State {
	case Ready:
		return job.Name.Generation == 0
	case Leased:
		return job.Name.Generation == 1
	}
	return job.Name.State != Delayed && job.Name.Generation == 2
}

func (c *census) countFile(state State, path names.Path) error {
	info, err := c.q.store.Disk.Stat(path)
	if err != nil {
		return errs.IgnoreAbsent(err)
	}
	if c.tally[state].add(info.Modified); c.bytes {
		c.usedBytes += (info.Size + c.blockSize - 1) / c.blockSize * c.blockSize
	}
	return nil
}

func (c *Count) add(put time.Time) {
	if c.Jobs++; c.Jobs == 1 || put.Before(c.Oldest) {
		c.Oldest = put
	}
}
