package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/duration"
)

func durationVar(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, usage string) {
	duration.Var(flags, target, name, value, usage)
}

func parseDuration(text string) (time.Duration, error) { return duration.Parse(text) }

// maxSeconds is the most that a Duration holds, some 292 years.
const maxSeconds = uint64(math.MaxInt64 / time.Second)

// seconds converts the value of a flag such as --lease-seconds. One too large for a Duration
// saturates, so that a range check refuses it.
func seconds(n uint64) time.Duration { return time.Duration(min(n, maxSeconds)) * time.Second }

var errTime = errors.New("want a time of day (03:00), a date (2030-01-31), both (2030-01-31 03:00), " +
	"or an RFC 3339 time (2030-01-31T03:00:00Z)")

// parseTime reads a time as people and date(1) write it. Without a zone it is local time, and
// without a date it is the next such time of day.
func parseTime(text string) (time.Time, error) { return parseTimeFrom(time.Now(), text) }

func parseTimeFrom(now time.Time, text string) (time.Time, error) {
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700"} {
			if t, err := time.Parse("2006-01-02T"+clock+zone, text); err == nil {
				return t, nil
			}
		}
		if t, err := time.Parse("2006-01-02T"+clock, text); err == nil {
			return inZone(t, now.Location()), nil
		}
		if t, err := time.Parse(clock, text); err == nil {
			return nextTimeOfDay(now, t), nil
		}
	}
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return inZone(t, now.Location()), nil
	}
	return time.Time{}, errTime
}

func nextTimeOfDay(now, clock time.Time) time.Time {
	today := time.Date(now.Year(), now.Month(), now.Day(),
		clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), time.UTC)
	if t := inZone(today, now.Location()); t.After(now) {
		return t
	}
	return inZone(today.AddDate(0, 0, 1), now.Location())
}

// inZone returns the moment at which the clocks of a zone show what those of UTC show at wall. A
// time that summer time skips gives the moment after the skip, since a job must not run early.
func inZone(wall time.Time, zone *time.Location) time.Time {
	t := time.Date(wall.Year(), wall.Month(), wall.Day(),
		wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), zone)
	_, offset := t.Zone()
	start, end := t.ZoneBounds()
	switch t.Add(time.Duration(offset) * time.Second).Compare(wall) {
	case -1:
		return end
	case 1:
		return start
	}
	return t
}

// mistakenUnits gives the unit of a present-day Unix time from its number of digits.
var mistakenUnits = map[int]string{10: "seconds", 13: "milliseconds", 16: "microseconds"}

// unitWarning returns a warning if notBefore looks as if it was not counted in nanoseconds.
func unitWarning(notBefore time.Time) (warning string, mistaken bool) {
	const nanosecondDigits = 19
	if notBefore.Unix() < 0 || notBefore.Year() > 1970 {
		return "", false
	}
	digits := strconv.FormatInt(notBefore.UnixNano(), 10)
	unit, mistaken := mistakenUnits[len(digits)]
	return fmt.Sprintf("warning: --not-before %s looks like %s, but it counts nanoseconds, so the job is ready now; "+
		"add %d zeros, or use --at", digits, unit, nanosecondDigits-len(digits)), mistaken
}
