// Package schedule puts jobs at set times, with no daemon: schedules are records in the queue, and any
// worker fires them. spec/schedules.md describes the files.
//
// A time must make exactly one job, even if its firing is cut short and the job has since been run and
// forgotten. So the job's file is the token. It is first staged under ext/, then one write of the
// schedule's record both moves on to the next time and names that file, and only then is the file renamed
// into the queue. Whoever finds the record naming a file that is still there finishes the rename.
//
// record.go has the record, edit.go an operator's changes, fire.go the steps above, hints.go how due
// schedules are found without reading the others, and watch.go a worker's loop.
package schedule

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/timetable"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	rootDir    = records.Dir + "/schedules"
	recordsDir = rootDir + "/records"
	stagedDir  = engine.StagedDir
	hintsDir   = rootDir + "/due"
)

// The metadata of a scheduled job.
const (
	nameField = engine.ScheduleKey
	timeField = engine.ReservedPrefix + "scheduled_for"
)

// The policies for times that were missed.
const (
	MissedOnce = "once"
	MissedSkip = "skip"
	MissedAll  = "all"
)

// Timing says when a schedule fires. It has either Cron or Every.
type Timing struct {
	Cron  string        `json:"cron,omitzero"`
	Zone  string        `json:"zone,omitzero"`
	Every time.Duration `json:"every_ns,omitzero"`
}

// Definition is a schedule as it was added, but for its job.
type Definition struct {
	Name string `json:"name"`
	Timing
	Missed      string `json:"missed"`
	SkipOverlap bool   `json:"skip_overlap,omitzero"`
}

// Status is a schedule and how far it has got. Its times keep the offset of the schedule's zone.
type Status struct {
	Definition
	Paused  bool        `json:"paused,omitzero"`
	Next    time.Time   `json:"next,omitzero"` // zero if it is paused
	Last    time.Time   `json:"last,omitzero"`
	LastJob names.JobID `json:"last_job_id,omitzero"`
}

// record is the file of one schedule.
type record struct {
	Status
	Start   time.Time `json:"start"`            // from which an interval counts
	Through time.Time `json:"through,omitzero"` // no time up to this one fires again
	// Pending is where the last job goes, until it is known to have got there.
	Pending string   `json:"pending,omitzero"`
	Job     template `json:"job"`
}

// template is what each job is made from.
type template struct {
	Extension   []byte        `json:"extension"` // as in a job file
	Priority    int16         `json:"priority,omitzero"`
	MaxAttempts uint32        `json:"max_attempts,omitzero"`
	Delay       time.Duration `json:"delay_ns,omitzero"`
	Payload     []byte        `json:"payload,omitempty"`
}

func (t template) equal(u template) bool {
	return t.Priority == u.Priority && t.MaxAttempts == u.MaxAttempts && t.Delay == u.Delay &&
		bytes.Equal(t.Extension, u.Extension) && bytes.Equal(t.Payload, u.Payload)
}

// newJob returns the job for one time.
func (r *record) newJob(at time.Time) (engine.NewJob, error) {
	extension, err := format.DecodeExtension(r.Job.Extension)
	extension.Metadata = engine.With(extension.Metadata, nameField, format.Text(r.Name))
	extension.Metadata[timeField] = format.Text(at.Format(time.RFC3339Nano))
	job := engine.NewJob{Extension: extension, Priority: r.Job.Priority, MaxAttempts: r.Job.MaxAttempts}
	job.Delay = r.Job.Delay
	return job, err
}

// Origin returns the schedule and the time that a job was made for. Both are zero for any other job.
func Origin(metadata format.Metadata) (name string, at time.Time) {
	name, _ = metadata[nameField].Text()
	if text, ok := metadata[timeField].Text(); ok {
		at, _ = time.Parse(time.RFC3339, text) // zero if another program wrote nonsense
	}
	return name, at
}

func (r *record) timetable() (timetable.Timetable, error) {
	if r.Every > 0 {
		return timetable.Interval{Start: r.Start, Every: r.Every}, nil
	}
	table, err := timetable.ParseCron(r.Cron, r.Zone)
	if err != nil {
		return nil, errs.New(errs.ErrInvalid, "%v", err)
	}
	return table, nil
}

// restart sets the next time to the first that is still to come and has not been fired.
func (r *record) restart(now time.Time) error {
	table, err := r.timetable()
	if err != nil {
		return err
	}
	next, fires := table.Next(slices.MaxFunc([]time.Time{now, r.Through}, time.Time.Compare))
	if !fires {
		return errs.New(errs.ErrInvalid, "cron expression %.80q never fires; check its day and month", r.Cron)
	}
	r.Next = next
	if r.Paused {
		r.Next = time.Time{}
	}
	return nil
}

// key stands for a schedule's name in paths.
type key string

const keyBytes = 16

func keyOf(name string) key {
	sum := sha256.Sum256([]byte("SteadQ-1-s\x00" + name))
	return key(hex.EncodeToString(sum[:keyBytes]))
}

func parseKey(text string) (key, bool) {
	raw, err := hex.DecodeString(text)
	return key(text), err == nil && len(raw) == keyBytes
}

func (k key) path() names.Path { return names.Path{Dir: recordsDir, File: string(k)} }

func (k key) stagedPath(id names.JobID) names.Path {
	return names.Path{Dir: stagedDir, File: string(k) + "." + id.String()}
}

// lockPath is an empty file, with a byte to lock for each schedule.
var lockPath = names.Path{Dir: rootDir, File: "lock"}

func (k key) lockSpan() fslinux.Span {
	offset, _ := strconv.ParseInt(string(k[:15]), 16, 64) // a key is hex
	return fslinux.Span{Start: offset, Length: 1}
}

func read(d *queuedir.Dir, k key) (record, error) {
	r, err := records.Read[record](d.Records, k.path())
	if err == nil && (keyOf(r.Name) != k || !r.sound(d)) {
		return record{}, errs.Repair.Errorf(errs.ErrCorrupt, "%s is damaged", d.Disk.Abs(k.path().String()))
	}
	return r, err
}

func (r *record) sound(d *queuedir.Dir) bool {
	_, extensionErr := format.DecodeExtension(r.Job.Extension)
	_, pendingErr := d.Catalog.Parse(names.SplitPath(r.Pending))
	return extensionErr == nil && (r.Pending == "" || pendingErr == nil) && (r.Cron == "") == (r.Every > 0)
}

// keys lists the records, in order.
func keys(d *queuedir.Dir) ([]key, error) {
	files, err := d.Records.Names(recordsDir, 0)
	all := make([]key, 0, len(files))
	for _, file := range files {
		if k, ok := parseKey(file); ok {
			all = append(all, k)
		}
	}
	return all, err
}

func byName(a, b Status) int { return cmp.Compare(a.Name, b.Name) }
