package fsck

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// A judge checks one entry of a directory, and reports whether it belongs there.
type judge func(path names.Path, kind fs.FileMode) bool

func (c *checker) walk(dir string, belongs judge) {
	if c.reported[dir] {
		return
	}
	for entry, err := range c.Disk.List(dir) {
		path := names.Path{Dir: dir, File: entry.Name}
		switch {
		case c.stopped():
			return
		case err != nil:
			c.incomplete = true
			c.unreadable(dir, err)
		case c.reported[path.String()] || isDraft(entry.Name) || belongs(path, entry.Type):
		default:
			c.stray(path, entry.Type)
		}
	}
}

// isDraft knows the names under which either implementation prepares a directory, a compact receipt
// or a control file.
func isDraft(name string) bool {
	return strings.HasPrefix(name, ".mkdir-") || strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".tmp")
}

func (c *checker) stray(path names.Path, kind fs.FileMode) {
	if _, err := c.Disk.Stat(path); !errs.Absent(err) {
		c.emit(Finding{Path: path.String(), Kind: kindStray,
			Detail: typeName(kind) + " that is not the queue's; left alone", Warning: true})
	}
}

func typeName(kind fs.FileMode) string {
	switch kind {
	case regular:
		return "a file"
	case fs.ModeDir:
		return "a directory"
	}
	return "a link or special file"
}

// dirs returns the judge for a level of directories, whose entries follow the judge below.
func (c *checker) dirs(named func(string) bool, below judge) judge {
	return func(path names.Path, kind fs.FileMode) bool {
		if kind != fs.ModeDir || !named(path.File) {
			return false
		}
		c.walk(path.String(), below)
		return true
	}
}

func (c *checker) isShard(name string) bool {
	shard, ok := names.ParseShard(name)
	return ok && uint32(shard) < c.Format.Shards
}

func (c *checker) root(path names.Path, _ fs.FileMode) bool {
	shards := c.dirs(c.isShard, c.job)
	buckets := c.dirs(isBucket, shards)
	var below judge
	switch path.File {
	// The last if the queue has a filesystem to itself.
	case store.FormatPath.File, ".initializing", records.Dir, "lost+found":
		return true
	case "control":
		below = isControl
	case "tmp":
		below = c.dirs(isBoot, c.dirs(c.isShard, isTemp))
	case "ready":
		below = shards
	case "leased":
		below = c.dirs(isBoot, buckets)
	case "delayed", "dead", "receipts":
		below = buckets
	case "quarantine":
		below = c.quarantined
	default:
		return false
	}
	c.walk(path.File, below)
	return true
}

func isControl(path names.Path, _ fs.FileMode) bool {
	return path == wall.MarkPath || slices.Contains(queuedir.LockFiles, path) || path.File == "recovery-cursor.json"
}

func isTemp(path names.Path, kind fs.FileMode) bool {
	_, _, ok := names.ParseTempFile(path.File)
	return ok && kind == regular
}

func (c *checker) quarantined(path names.Path, kind fs.FileMode) bool {
	if _, _, ok := names.ParseQuarantineFile(path.File); !ok || kind != regular {
		return false
	}
	c.report.Quarantined++
	return true
}

func isBucket(name string) bool { _, ok := names.ParseBucket(name); return ok }

func isBoot(name string) bool {
	boot, err := names.ParseBootID(name)
	return err == nil && boot.String() == name
}
