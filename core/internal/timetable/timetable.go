// Package timetable says when a schedule fires: at the times of a cron expression in a time zone, or
// at a fixed interval. It does no I/O beyond loading a zone.
package timetable

import (
	"iter"
	"time"
)

// Timetable is a rising series of times.
type Timetable interface {
	// Next returns the first time after the given one, or false if there is none.
	Next(after time.Time) (time.Time, bool)
}

// Interval is the series Start + n*Every, for n from 1.
type Interval struct {
	Start time.Time
	Every time.Duration
}

// Next implements [Timetable].
func (i Interval) Next(after time.Time) (time.Time, bool) {
	elapsed := max(after.Sub(i.Start), 0)
	next := i.Start.Add(elapsed.Truncate(i.Every)).Add(i.Every)
	return next, next.After(after) // Sub saturates at 292 years
}

// After yields the times after the given one, in order.
func After(table Timetable, after time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		at, ok := table.Next(after)
		for ok && yield(at) {
			at, ok = table.Next(at)
		}
	}
}

// Latest returns, in order, the last n times from first up to now. first counts as one of the times,
// and must not be after now. The search widens backwards, so years of downtime cost no more than days.
func Latest(table Timetable, first, now time.Time, n int) []time.Time {
	for window := time.Second; ; window *= 2 {
		var times []time.Time
		from := now.Add(-window)
		whole := window <= 0 || !from.After(first)
		if whole {
			from, times = first, []time.Time{first}
		}
		for at := range After(table, from) {
			if at.After(now) {
				break
			}
			times = append(times, at)
		}
		if whole || len(times) >= n {
			return times[max(len(times)-n, 0):]
		}
	}
}
