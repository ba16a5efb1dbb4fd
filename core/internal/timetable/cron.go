package timetable

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const (
	day = 24 * 60 * 60
	// horizon bounds a search, in seconds. The rarest date, 29 February on one weekday, can be 40 years off.
	horizon = 41 * 366 * day
	// lookBack is more than any clock has been set back by.
	lookBack = 2 * day
)

// Cron is a crontab's five time fields, read on the clocks of one zone.
//
// The library only parses the fields. Changes of the clock follow the rule of cron(8). An expression
// whose minute or hour begins with * fires whenever the clock shows a match. Any other names fixed
// times: one that is skipped fires as the gap ends, and one that is repeated fires the first time.
type Cron struct {
	minutes, hours, days, months, weekdays set

	eitherDay bool // both day fields are restricted, so one match is enough
	fixed     bool
	zone      *time.Location
}

// set has bit n for the value n.
type set uint64

func (s set) has(n int) bool { return s&(1<<n) != 0 }

// ParseCron reads an expression for an IANA zone, which is UTC if empty.
func ParseCron(expression, zone string) (*Cron, error) {
	location, err := loadZone(zone)
	if err != nil {
		return nil, err
	}
	c, err := parseFields(expression)
	if err != nil {
		return nil, fmt.Errorf("cron expression %.80q: %w", expression, err)
	}
	c.zone = location
	return c, nil
}

func loadZone(name string) (*time.Location, error) {
	if name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("the time zone %q can differ between workers; name one, such as Europe/Berlin", name)
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("the time zone %.80q is unknown here; want a name such as Europe/Berlin or UTC", name)
	}
	return location, nil
}

func parseFields(expression string) (*Cron, error) {
	fields := strings.Fields(expand(strings.TrimPrefix(expression, "\uFEFF")))
	switch {
	case len(fields) == 1 && strings.EqualFold(fields[0], "@reboot"):
		return nil, errors.New("a queue has no boot of its own; put that job from a start-up script")
	case len(fields) != 5:
		return nil, errors.New("want five fields (minute, hour, day of the month, month, day of the week), " +
			"or one of @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually")
	}
	for _, field := range fields {
		if slices.Contains(strings.Split(field, ","), "") { // the library would pass over it
			return nil, fmt.Errorf("the list %.80q has an empty item", field)
		}
	}
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.LenientSteps)
	parsed, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	spec := parsed.(*cron.SpecSchedule) // all that this parser makes
	return &Cron{
		minutes: set(spec.Minute), hours: set(spec.Hour),
		days: set(spec.Dom), months: set(spec.Month), weekdays: set(spec.Dow),
		fixed:     !wild(fields[0]) && !wild(fields[1]),
		eitherDay: !wild(fields[2]) && !wild(fields[4]),
	}, nil
}

// wild looks only at the first character, as cron does: */2 is wild, and 0-59 is not.
func wild(field string) bool { return field[0] == '*' || field[0] == '?' }

func expand(expression string) string {
	switch strings.ToLower(strings.TrimSpace(expression)) {
	case "@hourly":
		return "0 * * * *"
	case "@daily", "@midnight":
		return "0 0 * * *"
	case "@weekly":
		return "0 0 * * 0"
	case "@monthly":
		return "0 0 1 * *"
	case "@yearly", "@annually":
		return "0 0 1 1 *"
	}
	return expression
}

// Next implements [Timetable]. The result is in the expression's zone.
//
// It walks the periods in which the zone's offset is constant. A reading is what the zone's clocks
// show, counted in seconds as if it were UTC; within a period it is the instant plus the offset.
func (c *Cron) Next(after time.Time) (time.Time, bool) {
	first := after.Unix() + 1
	limit := first + horizon
	start := first - lookBack
	unseen := start - day // the clocks have shown no reading from this one on
	for start < limit {
		offset, end := c.period(start, limit)
		from := max(start, first) + offset
		if c.fixed {
			if _, skipped := c.match(unseen, start+offset); skipped && start >= first {
				return time.Unix(start, 0).In(c.zone), true
			}
			from = max(from, unseen)
		}
		if reading, ok := c.match(from, end+offset); ok {
			return time.Unix(reading-offset, 0).In(c.zone), true
		}
		start, unseen = end, max(unseen, end+offset)
	}
	return time.Time{}, false
}

// period returns the zone's offset at an instant, and a later instant up to which that holds.
func (c *Cron) period(instant, limit int64) (offset, end int64) {
	at := time.Unix(instant, 0).In(c.zone)
	_, seconds := at.Zone()
	_, bound := at.ZoneBounds()
	switch {
	case bound.IsZero():
		return int64(seconds), limit
	case !bound.After(at): // past a zone's table, ZoneBounds ends a leap year a day early
		return int64(seconds), bound.Unix() + day
	}
	return int64(seconds), bound.Unix()
}

// match returns the first reading in [from, to) that the fields match.
func (c *Cron) match(from, to int64) (int64, bool) {
	at := time.Unix(from+59, 0).UTC().Truncate(time.Minute)
	for at.Unix() < to {
		year, month, date := at.Date()
		switch {
		case !c.months.has(int(month)):
			at = time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
		case !c.matchesDay(date, at.Weekday()):
			at = time.Date(year, month, date+1, 0, 0, 0, 0, time.UTC)
		case !c.hours.has(at.Hour()):
			at = at.Truncate(time.Hour).Add(time.Hour)
		case !c.minutes.has(at.Minute()):
			at = at.Add(time.Minute)
		default:
			return at.Unix(), true
		}
	}
	return 0, false
}

func (c *Cron) matchesDay(date int, weekday time.Weekday) bool {
	if c.eitherDay {
		return c.days.has(date) || c.weekdays.has(int(weekday))
	}
	return c.days.has(date) && c.weekdays.has(int(weekday))
}
