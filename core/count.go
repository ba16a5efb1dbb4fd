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
		var tally [Quarantine + 1]Count
		for _, state := range []State{Delayed, Leased, Dead, Receipt} { // the directories of Leased hold Ready too
			dirs, err := q.store.Dirs(state)
			for _, dir := range dirs {
				if err == nil {
					err = q.countDir(ctx, dir, tally[:])
				}
			}
			if err != nil {
				return nil, err
			}
		}
		for file, err := range q.store.WalkQuarantine() {
			if err == nil {
				err = q.countFile(&tally[Quarantine], file.Path)
			}
			if err != nil {
				return nil, err
			}
		}
		counts := Counts{}
		for state := Ready; state <= Quarantine; state++ {
			counts[state] = tally[state]
		}
		return counts, nil
	})
}

func (q *Queue) countDir(ctx context.Context, dir string, tally []Count) error {
	for job, err := range q.store.Scan(ctx, dir) {
		if err != nil {
			return err
		}
		count := &tally[job.Name.State]
		if _, micro, ordered := job.Name.ID.Order(); ordered && neverDelayed(job) {
			count.add(time.UnixMicro(int64(micro)))
		} else if err := q.countFile(count, job.Path); err != nil {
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

func (q *Queue) countFile(count *Count, path names.Path) error {
	info, err := q.store.Disk.Stat(path)
	if err == nil {
		count.add(info.Modified)
	}
	return errs.IgnoreAbsent(err)
}

func (c *Count) add(put time.Time) {
	if c.Jobs++; c.Jobs == 1 || put.Before(c.Oldest) {
		c.Oldest = put
	}
}
