// Package attachments keeps what an attempt leaves beside its job: a result, a log and its progress.
//
// A result is named by the token of the lease that wrote it, and a receipt keeps the token that acked it. So the
// ack's rename is also what chooses the result, and a holder that has lost its lease writes a file that nobody
// reads. Logs and progress are advisory. spec/results.md has the formats.
package attachments

import (
	"cmp"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

// Dir exists once a queue has had an attachment. Until then, one stat is all that they cost its housekeeping.
const Dir = records.Dir + "/output"

func inUse(d *queuedir.Dir) (bool, error) { return d.Disk.Exists(names.SplitPath(Dir)) }

// Each of these has a directory for each shard.
const (
	ResultsDir  = Dir + "/results"
	LogsDir     = Dir + "/logs"
	ProgressDir = Dir + "/progress"
	MembersDir  = Dir + "/members"
)

func pathIn(d *queuedir.Dir, top string, id names.JobID, suffix string) names.Path {
	return names.Path{Dir: top + "/" + d.Format.Shard(id).String(), File: id.String() + suffix}
}

// resultPath takes the name of a lease or of a receipt.
func resultPath(d *queuedir.Dir, job names.Name) names.Path {
	return pathIn(d, ResultsDir, job.ID, "."+hex.EncodeToString(job.Token[:]))
}

func logPath(d *queuedir.Dir, id names.JobID, attempt uint32) names.Path {
	return pathIn(d, LogsDir, id, "."+strconv.FormatUint(uint64(attempt), 10))
}

func progressPath(d *queuedir.Dir, id names.JobID, attempt uint32) names.Path {
	return pathIn(d, ProgressDir, id, "."+strconv.FormatUint(uint64(attempt), 10))
}

// filesIn returns the files of one of those directories, each with the job that it is named for.
func filesIn(d *queuedir.Dir, dir string) (map[string]names.JobID, error) {
	files := map[string]names.JobID{}
	for entry, err := range d.Disk.List(dir) {
		if err != nil {
			return nil, err
		}
		text, _, _ := strings.Cut(entry.Name, ".")
		if id, err := names.ParseJobID(text); err == nil && entry.Type == 0 {
			files[entry.Name] = id
		}
	}
	return files, nil
}

// The limits of a queue that sets none.
const (
	DefaultMaxResult = 64 << 20
	DefaultMaxLog    = 1 << 20
)

// Limits are in bytes, and zero means the default. They are not among the settings, which release 1 would write
// back without them.
type Limits struct {
	MaxResult int64 `json:"max_result,omitzero"`
	MaxLog    int64 `json:"max_log,omitzero"`
}

var limitsPath = names.Path{Dir: records.Dir, File: "output-limits"}

// ReadLimits returns the limits as they were set. A damaged file gives the defaults, so that setting them mends it.
func ReadLimits(d *queuedir.Dir) (Limits, error) {
	limits, err := records.Read[Limits](d.Records, limitsPath)
	if records.Unusable(err) {
		return Limits{}, nil
	}
	return limits, err
}

// ChangeLimits replaces the limits durably. It writes even those that are as asked already, which may rest on a
// barrier that failed. The caller holds the lock of the settings.
func ChangeLimits(d *queuedir.Dir, before, after Limits) error {
	switch {
	case after.MaxResult < 0 || after.MaxLog < 0 || after.MaxLog > maxLogLimit:
		return errs.New(errs.ErrInvalid, "a limit cannot be negative, nor that of a log over 1 TiB")
	case before == Limits{} && after == before:
		return nil
	}
	return records.Write(d.Records, limitsPath, after, 0)
}

// OrDefaults returns the limits in force.
func (l Limits) OrDefaults() Limits {
	return Limits{cmp.Or(l.MaxResult, DefaultMaxResult), cmp.Or(l.MaxLog, DefaultMaxLog)}
}
