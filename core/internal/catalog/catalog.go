// Package catalog lists and finds jobs by their names alone. It changes nothing.
//
// A listing can miss a job that is being renamed, so "not there" needs proof: see [Locator].
package catalog

import (
	"errors"
	"fmt"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Catalog is the job names of one queue. It is safe for many goroutines.
type Catalog struct {
	disk   *executor.Executor
	sys    fslinux.System
	layout format.Queue
}

// New touches nothing on disk.
func New(disk *executor.Executor, layout format.Queue) *Catalog {
	return &Catalog{disk, disk.Sys, layout}
}

// Entry is a job's name, and where it was seen.
type Entry struct {
	Name names.Name
	Path names.Path
}

// EntryOf returns the entry that a name has in the current layout.
func (c *Catalog) EntryOf(name names.Name) Entry { return Entry{name, c.layout.Path(name)} }

// Parse checks a path's tag. The error is names.ErrSyntax for a stray file, else a *Corruption.
func (c *Catalog) Parse(path names.Path) (Entry, error) {
	name, err := c.layout.Parse(path)
	if errors.Is(err, names.ErrTag) {
		err = c.Corrupt(path, names.FilenameTagFailed, "the name does not belong in this place of this queue")
	}
	return Entry{name, path}, err
}

// Corruption is proof that a file is not what its name says. An I/O error is never one.
type Corruption struct {
	Path   names.Path
	Reason names.QuarantineReason
	Detail string
	root   string
}

func (c *Corruption) Error() string {
	return fmt.Sprintf("%s/%s: %s (%s)", c.root, c.Path, c.Reason, c.Detail)
}

func (c *Corruption) Unwrap() error { return errs.ErrCorrupt }

// Corrupt returns a *Corruption.
func (c *Catalog) Corrupt(path names.Path, reason names.QuarantineReason, detail string) error {
	return &Corruption{path, reason, detail, c.disk.Root}
}

// ShardNames returns the names of the directories in ready/.
func (c *Catalog) ShardNames() []string {
	shards := make([]string, c.layout.Shards)
	for i := range shards {
		shards[i] = names.Shard(i).String()
	}
	return shards
}
