package catalog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Precedence orders two names of one job, the one that counts first: a receipt, then a dead job,
// then the higher generation.
func Precedence(a, b Entry) int {
	terminal := func(e Entry) int { return slices.Index([]names.State{names.Dead, names.Receipt}, e.Name.State) }
	return cmp.Or(cmp.Compare(terminal(b), terminal(a)), cmp.Compare(b.Name.Generation, a.Name.Generation),
		strings.Compare(a.Path.String(), b.Path.String()))
}

// Search looks once through the given states and returns the job's valid names, by Precedence.
// Ready and Leased share a directory, so either finds both.
func (c *Catalog) Search(ctx context.Context, id names.JobID, states ...names.State) ([]Entry, error) {
	var found []Entry
	prefix := id.String()
	for _, state := range states {
		dirs, err := c.dirsOfShard(state, c.layout.Shard(id))
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			for file, err := range c.disk.List(dir) {
				if err != nil {
					return nil, err
				}
				if file.Type != 0 || !strings.HasPrefix(file.Name, prefix) {
					continue
				}
				if entry, err := c.Parse(names.Path{Dir: dir, File: strings.Clone(file.Name)}); err == nil {
					found = append(found, entry)
				}
			}
		}
	}
	slices.SortFunc(found, Precedence)
	return slices.Compact(found), ctx.Err()
}

func (c *Catalog) dirsOfShard(state names.State, shard names.Shard) ([]string, error) {
	suffix := "/" + shard.String()
	if state == names.Ready {
		return []string{"ready" + suffix}, nil
	}
	if state == names.Leased {
		dirs, err := c.OldLeaseDirs()
		return append(slices.DeleteFunc(dirs, func(dir string) bool { return !strings.HasSuffix(dir, suffix) }),
			"ready"+suffix), err
	}
	dirs, err := c.BucketDirs(state)
	for i := range dirs {
		dirs[i] += suffix
	}
	return dirs, err
}

// SearchAll is Search in every state.
func (c *Catalog) SearchAll(ctx context.Context, id names.JobID) ([]Entry, error) {
	return c.Search(ctx, id, names.Delayed, names.Leased, names.Dead, names.Receipt)
}

// WithJob finds a job and calls do, again if it reports ENOENT because the job has moved on.
func (c *Catalog) WithJob(ctx context.Context, id names.JobID, do func(Entry) error) error {
	for {
		entry, err := c.Find(ctx, id)
		if errors.Is(err, ErrUnproven) {
			return errs.New(errs.ErrNotFound, "job %s was not found in %s", id, c.disk.Root)
		} else if err != nil {
			return err
		}
		if err := do(entry); !errs.Absent(err) {
			return err
		} else if still, _ := c.disk.Exists(entry.Path); still {
			return err // something else is missing
		}
	}
}

// FindQuarantined returns the quarantined file whose header, valid or not, has this job id.
func (c *Catalog) FindQuarantined(id names.JobID) (Quarantined, bool, error) {
	for file, err := range c.WalkQuarantine() {
		if err != nil {
			return file, false, err
		}
		claimed, err := c.ClaimedID(file.Path)
		if err = errs.IgnoreAbsent(err); err != nil || claimed == id {
			return file, err == nil, err
		}
	}
	return Quarantined{}, false, nil
}

// ClaimedID returns the bytes where a job file has its id, valid or not.
func (c *Catalog) ClaimedID(path names.Path) (id names.JobID, err error) {
	const idOffset = 32
	file, err := c.disk.Open(path, fslinux.ReadOnly)
	if err != nil {
		return id, err
	}
	defer file.Close()
	var head [idOffset + len(id)]byte
	if _, err := file.ReadAt(head[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return id, err
	}
	return names.JobID(head[idOffset:]), nil
}
