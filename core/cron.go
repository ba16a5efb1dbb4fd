package core

import (
	"iter"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/timetable"
)

// CronTimes yields the times of a cron expression that come after the given one, in an IANA time
// zone, which is UTC if empty. It fails with [ErrInvalid] for an expression that never fires.
//
// The expression is a crontab's five time fields, or a word such as @daily. A fixed time that a change
// of the clocks skips fires as the gap ends, and one that a change repeats fires the first time only.
// An expression whose minute or hour begins with * fires whenever the clocks show a match.
func CronTimes(expression, zone string, after time.Time) (iter.Seq[time.Time], error) {
	table, err := timetable.ParseCron(expression, zone)
	if err != nil {
		return nil, errs.New(ErrInvalid, "%v", err)
	}
	if _, fires := table.Next(after); !fires {
		return nil, errs.New(ErrInvalid, "cron expression %.80q never fires; check its day and month", expression)
	}
	return timetable.After(table, after), nil
}
