package recovery

import (
	"strings"

	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/names"
)

// looks is how many listings must miss a job, since one can miss a job that is being renamed.
const looks = 3

// SweepHistories is the phase that deletes the histories of jobs that are gone.
func SweepHistories(p *Pass) error {
	dirs, err := p.Catalog.ShardDirs(history.Dir)
	p.Each(dirs, func(dir string) error {
		orphans, err := orphansIn(p, dir)
		for _, id := range orphans {
			if p.Stop(dir) {
				break
			}
			if err := history.Remove(p.Dir, id); err != nil {
				return err
			}
			p.Ops++
		}
		return err
	})
	return err
}

func orphansIn(p *Pass, dir string) (orphans []names.JobID, err error) {
	var ids []names.JobID
	unseen := map[names.JobID]bool{}
	for entry, err := range p.Disk.List(dir) {
		if err != nil {
			return nil, err
		}
		if id, err := names.ParseJobID(entry.Name); err == nil && history.Path(p.Dir, id) == (names.Path{Dir: dir, File: entry.Name}) {
			ids, unseen[id] = append(ids, id), true
		}
	}
	shard, _ := names.ParseShard(strings.TrimPrefix(dir, history.Dir+"/"))
	for look := 0; look < looks && len(unseen) > 0; look++ {
		for job, err := range p.Catalog.WalkShard(p.Ctx, shard) {
			if err != nil {
				return nil, err
			}
			if delete(unseen, job.Name.ID); len(unseen) == 0 {
				break
			}
		}
	}
	for _, id := range ids {
		if unseen[id] {
			orphans = append(orphans, id)
		}
	}
	return orphans, nil
}
