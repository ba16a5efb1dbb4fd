package core

import (
	"cmp"
	"context"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/schedule"
)

// MaxSchedulePayload is the largest payload of a [Schedule], in bytes.
const MaxSchedulePayload = 1 << 20

// Schedule puts a job at set times. It is stored in the queue, and [Work] and [Queue.Recover] fire it.
// Each time makes exactly one job, with any number of workers and a crash at any point.
type Schedule struct {
	// Name is UTF-8 text of 1 to 255 bytes, with no control character.
	Name string
	// Cron is an expression as for [CronTimes], in the time zone TZ. Default zone: UTC.
	Cron, TZ string
	// Every is an interval of at least 100 ms, counted from when it was first given. Set this or Cron.
	Every time.Duration
	// Missed says what the times that nobody was there for make. Default [MissedOnce].
	Missed MissedPolicy
	// SkipOverlap drops a time that comes while the last job is waiting or leased.
	SkipOverlap bool

	Payload []byte
	// Job has the options of each job. NotBefore cannot be set.
	Job JobOptions
}

// MissedPolicy applies once a time is a minute old, or the next has come, and nobody has fired it.
type MissedPolicy string

// The policies.
const (
	MissedOnce MissedPolicy = schedule.MissedOnce // one job, for the latest time
	MissedSkip MissedPolicy = schedule.MissedSkip // no job until the next time
	MissedAll  MissedPolicy = schedule.MissedAll  // a job for each time, up to the latest 1,000
)

// ScheduleStatus describes a schedule at one moment.
type ScheduleStatus struct {
	// These are as in [Schedule].
	Name, Cron, TZ string
	Every          time.Duration
	Missed         MissedPolicy
	SkipOverlap    bool

	Paused  bool
	Next    time.Time // zero while it is paused, and in the past until somebody fires it
	Last    time.Time // the time that its last job was made for, if any
	LastJob JobID
}

// AddSchedule stores a schedule durably, in place of any with its name, and reports whether that changed
// anything. A pause stays, and so does the next time if Cron, TZ and Every are as before. After a
// failure the queue has either the old schedule or the new, and the call can be repeated.
func (q *Queue) AddSchedule(ctx context.Context, s Schedule) (status ScheduleStatus, changed bool, err error) {
	job, err := s.Job.newJob()
	if err = cmp.Or(s.check(), err); err != nil {
		return status, false, err
	}
	d := schedule.Definition{Name: s.Name, Missed: string(cmp.Or(s.Missed, MissedOnce)), SkipOverlap: s.SkipOverlap}
	d.Every = s.Every
	if s.Every == 0 {
		d.Cron, d.Zone = strings.Join(strings.Fields(strings.TrimPrefix(s.Cron, "\uFEFF")), " "), cmp.Or(s.TZ, "UTC")
	}
	status, err = call(q, func() (ScheduleStatus, error) {
		stored, differs, err := schedule.Of(q.engine).Add(ctx, d, job, s.Payload)
		changed = differs
		return scheduleStatus(stored), err
	})
	return status, changed, err
}

func (s Schedule) check() error {
	const maxName, minEvery = 255, 100 * time.Millisecond
	switch {
	case s.Name == "" || len(s.Name) > maxName:
		return errs.New(ErrInvalid, "a schedule's name has from 1 to %d bytes, not %d", maxName, len(s.Name))
	case !utf8.ValidString(s.Name) || strings.ContainsFunc(s.Name, unicode.IsControl):
		return errs.New(ErrInvalid, "the schedule name %q has a control character, or is not UTF-8", s.Name)
	case s.Cron == "" && s.Every < minEvery:
		return errs.New(ErrInvalid, "a schedule needs a cron expression, or an interval of at least %v", minEvery)
	case s.Every != 0 && (s.Cron != "" || s.TZ != ""):
		return errs.New(ErrInvalid, "a schedule with an interval has no cron expression and no time zone")
	case s.Missed != "" && s.Missed != MissedOnce && s.Missed != MissedSkip && s.Missed != MissedAll:
		return errs.New(ErrInvalid, "the policy for missed times is once, skip or all, not %q", s.Missed)
	case len(s.Payload) > MaxSchedulePayload:
		return errs.New(ErrInvalid, "a schedule's payload may have 1 MiB; store the data elsewhere, and name it there")
	case !s.Job.NotBefore.IsZero():
		return errs.New(ErrInvalid, "a scheduled job cannot have a time of its own; give it a delay")
	}
	return nil
}

func scheduleStatus(s schedule.Status) ScheduleStatus {
	return ScheduleStatus{
		Name: s.Name, Cron: s.Cron, TZ: s.Zone, Every: s.Every, Missed: MissedPolicy(s.Missed),
		SkipOverlap: s.SkipOverlap, Paused: s.Paused, Next: s.Next, Last: s.Last, LastJob: s.LastJob,
	}
}

// Schedules lists the schedules by name. If one cannot be read, it returns the others with the error.
func (q *Queue) Schedules(ctx context.Context) ([]ScheduleStatus, error) {
	return call(q, func() ([]ScheduleStatus, error) {
		stored, err := schedule.Of(q.engine).List(ctx)
		all := make([]ScheduleStatus, len(stored))
		for i, s := range stored {
			all[i] = scheduleStatus(s)
		}
		return all, err
	})
}

// RemoveSchedule deletes a schedule, and leaves the jobs that it has made. Like the next three, it fails
// with [ErrNotFound] if there is none with that name.
func (q *Queue) RemoveSchedule(ctx context.Context, name string) error {
	return q.run(func() error { return schedule.Of(q.engine).Remove(ctx, name) })
}

// PauseSchedule lets a schedule make no jobs until [Queue.ResumeSchedule].
func (q *Queue) PauseSchedule(ctx context.Context, name string) error {
	return q.run(func() error { return schedule.Of(q.engine).SetPaused(ctx, name, true) })
}

// ResumeSchedule ends a pause. The times that passed during it make no job.
func (q *Queue) ResumeSchedule(ctx context.Context, name string) error {
	return q.run(func() error { return schedule.Of(q.engine).SetPaused(ctx, name, false) })
}

// FireSchedule puts a schedule's job now, beside those of its timetable, even if it is paused or its last
// job is unfinished. Its results are those of [Queue.Enqueue].
func (q *Queue) FireSchedule(ctx context.Context, name string) (JobID, error) {
	return call(q, func() (JobID, error) { return schedule.Of(q.engine).Fire(ctx, name) })
}
