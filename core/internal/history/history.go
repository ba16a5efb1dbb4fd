// Package history keeps what went wrong with a job's attempts. It is advisory: it runs no barrier,
// and a damaged file counts as none. spec/workers.md has the format.
package history

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

const (
	version = 1
	root    = store.ExtDir + "/history"

	// These keep a file far below the limit for one that is read whole, even if every byte is escaped.
	maxEntries = 10
	maxText    = 4096

	// looks is how many listings must miss a job, since one can miss a job that is being renamed.
	looks = 3
)

// Entry is one failed attempt.
type Entry struct {
	Attempt  uint32        `json:"attempt"`
	Kind     string        `json:"kind"`
	Ended    time.Time     `json:"ended"`
	Elapsed  time.Duration `json:"elapsed_ns,omitempty"`
	Worker   string        `json:"worker,omitempty"`
	Error    string        `json:"error,omitempty"`
	ExitCode int           `json:"exit_code,omitempty"`
	Output   []byte        `json:"output,omitempty"`
}

type file struct {
	Version  int     `json:"version"`
	Failures []Entry `json:"failures"`
}

func pathOf(s *store.Store, id names.JobID) names.Path {
	return names.Path{Dir: root + "/" + s.Format.Shard(id).String(), File: id.String()}
}

// Read returns a job's entries, oldest first.
func Read(s *store.Store, id names.JobID) ([]Entry, error) {
	data, err := s.Disk.ReadFile(pathOf(s, id))
	if err != nil && !errors.Is(err, errs.ErrCorrupt) {
		return nil, errs.IgnoreAbsent(err)
	}
	var f file
	if json.Unmarshal(data, &f) != nil || f.Version != version {
		return nil, nil
	}
	return f.Failures, nil
}

// Append adds entries, and drops the oldest if there are too many.
func Append(s *store.Store, id names.JobID, added ...Entry) error {
	entries, err := Read(s, id)
	if err != nil {
		return err
	}
	for _, entry := range added {
		entry.Error, entry.Output = entry.Error[:min(len(entry.Error), maxText)], entry.Output[max(0, len(entry.Output)-maxText):]
		entries = append(entries, entry)
	}
	data, err := json.Marshal(file{version, entries[max(0, len(entries)-maxEntries):]})
	if err != nil {
		return err
	}
	return s.Disk.WriteFile(pathOf(s, id), data, executor.Advisory)
}

// Remove deletes a job's history, if it has one.
func Remove(s *store.Store, id names.JobID) error {
	return errs.IgnoreAbsent(s.Disk.Unlink(pathOf(s, id)))
}

// Sweep is the recovery phase that deletes the histories of jobs that are gone.
func Sweep(p *recovery.Pass) error {
	dirs, err := p.Store.ShardDirs(root)
	p.Each(dirs, func(dir string) error {
		orphans, err := orphansIn(p, dir)
		for _, id := range orphans {
			if p.Stop(dir) {
				break
			}
			if err := Remove(p.Store, id); err != nil {
				return err
			}
			p.Ops++
		}
		return err
	})
	return err
}

func orphansIn(p *recovery.Pass, dir string) (orphans []names.JobID, err error) {
	var ids []names.JobID
	unseen := map[names.JobID]bool{}
	for entry, err := range p.Store.Disk.List(dir) {
		if err != nil {
			return nil, err
		}
		if id, err := names.ParseJobID(entry.Name); err == nil && pathOf(p.Store, id) == (names.Path{Dir: dir, File: entry.Name}) {
			ids, unseen[id] = append(ids, id), true
		}
	}
	shard, _ := names.ParseShard(strings.TrimPrefix(dir, root+"/"))
	for look := 0; look < looks && len(unseen) > 0; look++ {
		for job, err := range p.Store.WalkShard(p.Ctx, shard) {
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
