package recovery

import (
	"strings"

	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/names"
)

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
	for entry, err := range p.Disk.List(dir) {
		if err != nil {
			return nil, err
		}
		id, err := names.ParseJobID(entry.Name)
		if err == nil && history.Path(p.Dir, id) == (names.Path{Dir: dir, File: entry.Name}) {
			ids = append(ids, id)
		}
	}
	shard, _ := names.ParseShard(strings.TrimPrefix(dir, history.Dir+"/"))
	unseen, err := history.AbsentFromShard(p.Ctx, p.Catalog, shard, ids)
	for _, id := range ids {
		if unseen[id] {
			orphans = append(orphans, id)
		}
	}
	return orphans, err
}
