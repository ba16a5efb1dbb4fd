// Package history keeps what went wrong with a job's attempts. It is advisory: it runs no barrier,
// and a damaged file counts as none. spec/workers.md has the format.
package history

import (
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/names"
)

const (
	// Dir has a directory for each shard.
	Dir = records.Dir + "/history"

	// These keep a file far below the limit for one that is read whole, even if every byte is escaped.
	maxEntries = 10
	maxText    = 4096

	shedAtOnce = 16
)

// The kinds of failure. Package core documents them.
const (
	Failed    = "error"
	TimedOut  = "timeout"
	Cancelled = "cancelled"
	Expired   = "lease_expired"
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
	Failures []Entry `json:"failures"`
}

// Path returns where a job's history is kept.
func Path(d *queuedir.Dir, id names.JobID) names.Path {
	return names.Path{Dir: Dir + "/" + d.Format.Shard(id).String(), File: id.String()}
}

// Read returns a job's entries, oldest first.
func Read(d *queuedir.Dir, id names.JobID) ([]Entry, error) {
	f, err := records.Read[file](d.Records, Path(d, id))
	if records.Unusable(err) {
		err = nil
	}
	return f.Failures, err
}

// Append adds entries, and drops the oldest if there are too many.
func Append(d *queuedir.Dir, id names.JobID, added ...Entry) error {
	if err := reserve.Spare(d.Disk); err != nil {
		return err
	}
	entries, err := Read(d, id)
	if err != nil {
		return err
	}
	for _, entry := range added {
		entry.Error = entry.Error[:min(len(entry.Error), maxText)]
		entry.Output = entry.Output[max(0, len(entry.Output)-maxText):]
		entries = append(entries, entry)
	}
	return records.Write(d.Records, Path(d, id), file{entries[max(0, len(entries)-maxEntries):]}, executor.Advisory)
}

// Remove deletes a job's history, if it has one.
func Remove(d *queuedir.Dir, id names.JobID) error {
	return errs.IgnoreAbsent(d.Disk.Unlink(Path(d, id)))
}

// Shed deletes a few histories to make room, and reports whether there were any.
func Shed(d *queuedir.Dir) bool {
	dirs, _ := d.Catalog.ShardDirs(Dir) // the caller reports the full disk
	for _, dir := range dirs {
		if files, _ := d.Records.Names(dir, 0); len(files) > 0 {
			return d.Disk.Erase(dir, files[:min(len(files), shedAtOnce)]...) == nil
		}
	}
	return false
}
