package recovery

import (
	"io/fs"
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/names"
)

// pruneMargin, in ns, covers a writer that read the clock just before its bucket ended.
const pruneMargin = 60e9

// prune removes the empty directories that nobody will write to again. The original remembers its
// directories for good, so one that it might still use has to stay. Those of receipts go as their
// receipts do.
func prune(p *Pass) error {
	past := p.Floor - min(p.Floor, pruneMargin)
	var stale []string
	keepPast := func(buckets []string, current names.Bucket) {
		for _, dir := range buckets {
			if catalog.BucketOf(dir) < current {
				stale = append(stale, dir)
			}
		}
	}
	dead, err := p.Catalog.BucketDirs(names.Dead)
	p.Fail(err)
	keepPast(dead, p.Format.TerminalBucket(past))
	delayed, err := p.dueBuckets()
	p.Fail(err)
	keepPast(delayed, p.Format.DelayedBucket(past))
	for _, top := range []string{"leased", "tmp"} {
		boots, err := p.Catalog.BootDirs(top)
		p.Fail(err)
		stale = append(stale, slices.DeleteFunc(boots, func(dir string) bool { return ofThisBoot(p.Dir, dir) })...)
	}
	slices.Sort(stale)
	p.Each(stale, func(dir string) error {
		_, err := p.removeEmpty(dir)
		return err
	})
	return nil
}

// removeEmpty works from the bottom up, and leaves every directory that is not ours.
func (p *Pass) removeEmpty(dir string) (gone bool, err error) {
	var children []string
	for entry, err := range p.Disk.List(dir) {
		_, shard := names.ParseShard(entry.Name)
		_, bucket := names.ParseBucket(entry.Name)
		if err != nil {
			return false, err
		} else if entry.Type == fs.ModeDir && (shard || bucket) {
			children = append(children, dir+"/"+entry.Name)
		} else if _, isShard := names.ParseShard(names.SplitPath(dir).File); isShard {
			return false, nil // it has files, perhaps very many
		}
	}
	slices.Sort(children)
	for _, child := range children {
		// Dead jobs stay for long, and a look at each of their shards would make every pass dear.
		if gone, err := p.removeEmpty(child); !gone {
			return false, err
		}
	}
	gone, err = p.Disk.RemoveDir(dir)
	if gone {
		p.Ops++
	}
	return gone, err
}
