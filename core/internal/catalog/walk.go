package catalog

import (
	"context"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/names"
)

// JobStates are the states that have job names, in the order that a job passes through them.
var JobStates = []names.State{names.Delayed, names.Ready, names.Leased, names.Dead, names.Receipt}

// level tells the directories that belong at one depth from strays.
type level func(name string) bool

func isBucket(name string) bool { _, ok := names.ParseBucket(name); return ok }
func isShard(name string) bool  { _, ok := names.ParseShard(name); return ok }
func isBoot(name string) bool {
	boot, err := names.ParseBootID(name)
	return err == nil && boot.String() == name
}

// descend returns, sorted, the directories below dir that pass a level at each depth.
func (c *Catalog) descend(dir string, levels ...level) ([]string, error) {
	if len(levels) == 0 {
		return []string{dir}, nil
	}
	var children, leaves []string
	for entry, err := range c.disk.List(dir) {
		if err != nil {
			return nil, err
		}
		if entry.Type == fs.ModeDir && levels[0](entry.Name) {
			children = append(children, dir+"/"+entry.Name)
		}
	}
	slices.Sort(children)
	for _, child := range children {
		below, err := c.descend(child, levels[1:]...)
		if err != nil {
			return nil, err
		}
		leaves = append(leaves, below...)
	}
	return leaves, nil
}

// BucketDirs returns the buckets of the delayed, dead or receipt state, oldest first.
func (c *Catalog) BucketDirs(state names.State) ([]string, error) {
	return c.descend(state.Dir(), isBucket)
}

// BucketOf returns the number of a directory from BucketDirs.
func BucketOf(bucketDir string) names.Bucket {
	bucket, _ := names.ParseBucket(names.SplitPath(bucketDir).File)
	return bucket
}

// ShardDirs returns the shards of one bucket.
func (c *Catalog) ShardDirs(bucketDir string) ([]string, error) { return c.descend(bucketDir, isShard) }

// BootDirs returns the directories for each boot in tmp/ or leased/.
func (c *Catalog) BootDirs(top string) ([]string, error) { return c.descend(top, isBoot) }

// TempDirs returns the directories that hold temporary files, of every boot.
func (c *Catalog) TempDirs() ([]string, error) { return c.descend("tmp", isBoot, isShard) }

// OldLeaseDirs returns the directories in which an older layout kept leases.
func (c *Catalog) OldLeaseDirs() ([]string, error) {
	return c.descend("leased", isBoot, isBucket, isShard)
}

// Dirs returns, sorted, the directories that hold one state's files.
func (c *Catalog) Dirs(state names.State) (dirs []string, err error) {
	switch state {
	case names.Quarantine:
		return []string{state.Dir()}, nil
	case names.Delayed, names.Dead, names.Receipt:
		return c.descend(state.Dir(), isBucket, isShard)
	case names.Leased:
		dirs, err = c.OldLeaseDirs()
	}
	for _, shard := range c.ShardNames() {
		dirs = append(dirs, "ready/"+shard)
	}
	return dirs, err
}

// Listed is a file that has the grammar of a job. Its tag is unchecked, its Name lacks the terminal
// bucket, and its Path.File shares memory with its neighbours.
type Listed struct {
	Entry
	Inode uint64
}

// Scan yields the jobs in one directory, and passes over everything else.
func (c *Catalog) Scan(ctx context.Context, dir string) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		if err := ctx.Err(); err != nil {
			yield(Listed{}, err)
			return
		}
		for entry, err := range c.disk.List(dir) {
			if err != nil {
				yield(Listed{}, err)
				return
			}
			if name, ok := c.ParseLoosely(dir, entry.Name); ok && entry.Type == 0 {
				if !yield(Listed{Entry{name, names.Path{Dir: dir, File: entry.Name}}, entry.Inode}, nil) {
					return
				}
			}
		}
	}
}

// ParseLoosely reads a file's name without hashing it, except in the older lease layout, where the
// directory holds part of the name.
func (c *Catalog) ParseLoosely(dir, file string) (names.Name, bool) {
	if strings.HasPrefix(dir, "leased/") {
		name, err := c.layout.Parse(names.Path{Dir: dir, File: file})
		return name, err == nil
	}
	return names.ParseFile(file)
}

// Walk yields the jobs of one state, directory by directory. It stops at an error.
func (c *Catalog) Walk(ctx context.Context, state names.State) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		dirs, err := c.Dirs(state)
		if err != nil {
			yield(Listed{}, err)
			return
		}
		for _, dir := range dirs {
			for job, err := range c.Scan(ctx, dir) {
				if (err != nil || job.Name.State == state) && !yield(job, err) || err != nil {
					return
				}
			}
		}
	}
}

// Quarantined is a file that was set aside.
type Quarantined struct {
	ID     names.QuarantineID
	Reason names.QuarantineReason
	Path   names.Path
}

// WalkQuarantine yields the quarantined files.
func (c *Catalog) WalkQuarantine() iter.Seq2[Quarantined, error] {
	return func(yield func(Quarantined, error) bool) {
		for entry, err := range c.disk.List(names.Quarantine.Dir()) {
			id, reason, ok := names.ParseQuarantineFile(entry.Name)
			if (err != nil || ok && entry.Type == 0) && !yield(Quarantined{id, reason, names.QuarantinePath(id, reason)}, err) {
				return
			}
		}
	}
}

// ReadyDirOf returns the directory in ready/ that has the same shard as dir.
func ReadyDirOf(dir string) string { return names.Ready.Dir() + "/" + names.SplitPath(dir).File }
