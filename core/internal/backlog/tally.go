package backlog

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/names"
)

const (
	// tick is more than a directory's change time can be behind the clock. A later change within it could
	// leave that time as it is.
	tick = 50 * time.Millisecond
	// A full queue is counted whole after recountAfter, or later if that would take over a 100th of the
	// time. That notices delayed jobs that were taken away by a process that was then killed.
	recountAfter, recountShare = 5 * time.Second, 100
)

// tally bounds the unfinished jobs of each shard from above.
type tally struct {
	Boot    string        `json:"boot"` // nothing here is synced
	Recount time.Duration `json:"recount_ns"`
	Shards  []shardTally  `json:"shards"`
}

type shardTally struct {
	Jobs int64 `json:"n,omitzero"`
	// Changed is the change time of the shard's directory in ready/, if Jobs is exact while that stays so.
	// Every job that is acked or dies leaves through that directory.
	Changed int64 `json:"changed_ns,omitzero"`
}

func (t *tally) total() (jobs int64) {
	for _, shard := range t.Shards {
		jobs += shard.Jobs
	}
	return jobs
}

func (t *tally) countAll(ctx context.Context, d *queuedir.Dir) error {
	begun := d.Sys.Boottime()
	*t = tally{Boot: d.Boot.String(), Shards: make([]shardTally, d.Format.Shards)}
	err := t.countChanged(ctx, d)
	ended := d.Sys.Boottime()
	t.Recount = ended + max(recountAfter, recountShare*(ended-begun))
	return err
}

// bringDown makes the tally exact.
func (t *tally) bringDown(ctx context.Context, d *queuedir.Dir) error {
	if d.Sys.Boottime() >= t.Recount {
		return t.countAll(ctx, d)
	}
	return t.countChanged(ctx, d)
}

func (t *tally) countChanged(ctx context.Context, d *queuedir.Dir) error {
	stale := map[string]*census{}
	var dirs []string
	for i, shard := range d.Catalog.ShardNames() {
		changed, err := changeTime(d, "ready/"+shard)
		if err != nil {
			return err
		}
		if changed == 0 || changed != t.Shards[i].Changed {
			t.Shards[i].Changed = changed
			stale[shard], dirs = &census{&t.Shards[i], map[names.JobID]struct{}{}}, append(dirs, "ready/"+shard)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	// A listing can miss a job that is being renamed, so those of ready/ stand on both sides of delayed/.
	if err := list(ctx, d, dirs, stale); err != nil {
		return err
	}
	delayed, err := d.Catalog.Dirs(names.Delayed)
	if err != nil {
		return err
	}
	if err := list(ctx, d, delayed, stale); err != nil {
		return err
	}
	return list(ctx, d, slices.DeleteFunc(dirs, func(dir string) bool {
		changed, _ := changeTime(d, dir) // the listing reports a failure
		return changed != 0 && changed == stale[path.Base(dir)].Changed
	}), stale)
}

// census is a shard that is being counted.
type census struct {
	*shardTally
	seen map[names.JobID]struct{}
}

// list counts the jobs in those of the directories whose shard is stale.
func list(ctx context.Context, d *queuedir.Dir, dirs []string, stale map[string]*census) error {
	for _, dir := range dirs {
		c, counting := stale[path.Base(dir)]
		if !counting {
			continue
		}
		for job, err := range d.Catalog.Scan(ctx, dir) {
			if err != nil {
				return err
			}
			c.seen[job.Name.ID] = struct{}{}
		}
		c.Jobs = int64(len(c.seen))
	}
	return nil
}

// changeTime returns 0 for a directory that has changed too lately to tell.
func changeTime(d *queuedir.Dir, dir string) (int64, error) {
	now := d.Sys.Now()
	info, err := d.Disk.Stat(names.Path{Dir: dir})
	if err != nil || now.Sub(info.Changed) < tick {
		return 0, err
	}
	return info.Changed.UnixNano(), nil
}
