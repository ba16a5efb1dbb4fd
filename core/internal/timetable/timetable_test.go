package timetable

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func parseTime(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func mustParse(t *testing.T, expression, zone string) *Cron {
	t.Helper()
	c, err := ParseCron(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestKnownTimes(t *testing.T) {
	const friday, newYork = "2027-01-01T00:00:00Z", "America/New_York"
	for _, c := range []struct{ expression, zone, from, want string }{
		{"30 2 * * *", newYork, "2027-03-13T12:00:00Z", "2027-03-14T03:00:00-04:00 2027-03-15T02:30:00-04:00"},
		{"0,30 2,3 * * *", newYork, "2027-03-13T12:00:00Z", "2027-03-14T03:00:00-04:00 2027-03-14T03:30:00-04:00"},
		{"30 1 * * *", newYork, "2027-11-06T12:00:00Z", "2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"30 1 * * *", newYork, "2027-11-07T06:10:00Z", "2027-11-08T01:30:00-05:00"},
		{"@hourly", newYork, "2027-11-07T04:30:00Z", "2027-11-07T01:00:00-04:00 2027-11-07T01:00:00-05:00"},
		{"30 * * * *", newYork, "2027-03-14T06:00:00Z", "2027-03-14T01:30:00-05:00 2027-03-14T03:30:00-04:00"},
		{"0 12 * * *", newYork, "2040-12-30T20:00:00Z", "2040-12-31T12:00:00-05:00 2041-01-01T12:00:00-05:00"},
		{"0 9 * * *", "Pacific/Apia", "2011-12-29T20:00:00Z", "2011-12-31T00:00:00+14:00 2011-12-31T09:00:00+14:00"},
		{"15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z", "2027-10-03T02:30:00+11:00"},
		{"0 0 * * 7", "", friday, "2027-01-03T00:00:00Z 2027-01-10T00:00:00Z"},
		{"0 0 * * 6-7", "", friday, "2027-01-02T00:00:00Z 2027-01-03T00:00:00Z 2027-01-09T00:00:00Z"},
		{"0 0 * * sat-SUN", "", friday, "2027-01-02T00:00:00Z 2027-01-03T00:00:00Z 2027-01-09T00:00:00Z"},
		{"05 04 * FEB,jul Wed", "", friday, "2027-02-03T04:05:00Z"},
		{"0 0 * * THU", "", friday, "2027-01-07T00:00:00Z"},
		{"0 0 13 * fri", "", friday, "2027-01-08T00:00:00Z 2027-01-13T00:00:00Z 2027-01-15T00:00:00Z"},
		{"0 0 */2 * fri", "", friday, "2027-01-15T00:00:00Z 2027-01-29T00:00:00Z"},
		{"0 0 1-31 * fri", "", friday, "2027-01-02T00:00:00Z"},
		{"0 0 30 2 mon", "", friday, "2027-02-01T00:00:00Z"},
		{"*/90 1-9/4 * * *", "", friday, "2027-01-01T01:00:00Z 2027-01-01T05:00:00Z"},
		{"0 0 29 2 */7", "", "2088-03-01T00:00:00Z", "2128-02-29T00:00:00Z"},
		{"\uFEFF 0\t0  * * *\r\n", "UTC", friday, "2027-01-02T00:00:00Z"},
		{"@daily", "", friday, "2027-01-02T00:00:00Z"},
		{"@midnight", "", friday, "2027-01-02T00:00:00Z"},
		{"@WEEKLY", "", friday, "2027-01-03T00:00:00Z"},
		{"@monthly", "", friday, "2027-02-01T00:00:00Z"},
		{"@yearly", "", friday, "2028-01-01T00:00:00Z"},
		{"@annually", "", friday, "2028-01-01T00:00:00Z"},
	} {
		var got []string
		want := strings.Fields(c.want)
		for at := range After(mustParse(t, c.expression, c.zone), parseTime(t, c.from)) {
			if got = append(got, at.Format(time.RFC3339)); len(got) == len(want) {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q in %q after %s: got %v, want %v", c.expression, c.zone, c.from, got, want)
		}
	}
}

func TestNeverFires(t *testing.T) {
	// The last is every minute of the hour that New York skips.
	for _, expression := range []string{"0 0 30 2 *", "0 0 31 4,6 *", "* 2 8-14 3 */7"} {
		if at, ok := mustParse(t, expression, "America/New_York").Next(parseTime(t, "2027-01-01T00:00:00Z")); ok {
			t.Errorf("%q fires at %v", expression, at)
		}
	}
}

func TestRefused(t *testing.T) {
	for _, c := range []struct{ expression, zone, want string }{
		{"", "", "five fields"},
		{"0 0 0 * * *", "", "five fields"},
		{"@every 5m", "", "five fields"},
		{"CRON_TZ=UTC 0 0 * * *", "", "five fields"},
		{"@reboot", "", "start-up script"},
		{"60 * * * *", "", "60"},
		{"0 0 0 * *", "", "below minimum"},
		{"0 0 * * 8", "", "8"},
		{"*/0 * * * *", "", "step"},
		{", * * * *", "", "empty item"},
		{"@daily", "Mars/Olympus", "unknown"},
		{"@daily", "../../etc/passwd", "unknown"},
		{"@daily", "Local", "differ between workers"},
	} {
		if _, err := ParseCron(c.expression, c.zone); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q in %q: got %v, want %q", c.expression, c.zone, err, c.want)
		}
	}
}

func TestInterval(t *testing.T) {
	start := parseTime(t, "2027-01-01T00:00:07Z")
	table := Interval{start, time.Minute}
	for after, want := range map[time.Duration]time.Duration{
		-time.Hour: time.Minute, 0: time.Minute, time.Minute - 1: time.Minute, time.Minute: 2 * time.Minute,
	} {
		if got, ok := table.Next(start.Add(after)); !ok || got.Sub(start) != want {
			t.Errorf("after %v: got %v, want %v", after, got.Sub(start), want)
		}
	}
}

func TestLatest(t *testing.T) {
	first := parseTime(t, "2027-01-01T00:00:00Z")
	for _, table := range []Timetable{Interval{first, 7 * time.Hour}, mustParse(t, "*/20 0 1 * *", "")} {
		for _, downtime := range []time.Duration{0, time.Minute, 7 * time.Hour, 9000 * time.Hour} {
			now, all := first.Add(downtime), []time.Time{first}
			for at, _ := table.Next(first); !at.After(now); at, _ = table.Next(at) {
				all = append(all, at)
			}
			for _, n := range []int{1, 2, 1000} {
				got, want := Latest(table, first, now, n), all[max(len(all)-n, 0):]
				if !slices.EqualFunc(got, want, time.Time.Equal) {
					t.Errorf("the last %d of %v in %v: got %v, want %v", n, table, downtime, got, want)
				}
			}
		}
	}
}
