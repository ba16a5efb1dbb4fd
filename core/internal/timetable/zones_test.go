package timetable

import (
	"archive/zip"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// allZones lists the zones that come with Go.
func allZones(t *testing.T) []string {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Skipf("no Go toolchain to list the zones of: %v", err)
	}
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib/time/zoneinfo.zip"))
	if err != nil {
		t.Skipf("this Go toolchain has no list of zones: %v", err)
	}
	defer archive.Close()
	var zones []string
	for _, file := range archive.File {
		zones = append(zones, file.Name)
	}
	return zones
}

// reading is what the clocks of at's zone show, as a time in UTC.
func reading(at time.Time) time.Time {
	_, offset := at.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// clockChanges finds, to the day, the changes of a zone's offset from 1980 to 2045.
func clockChanges(zone *time.Location) (days []time.Time) {
	const day = 24 * time.Hour
	offset := func(at time.Time) int {
		_, seconds := at.Zone()
		return seconds
	}
	for at := time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC).In(zone); at.Year() < 2045; {
		before := offset(at)
		if at = at.Add(28 * day); offset(at) == before {
			continue
		}
		for offset(at.Add(-day)) != before {
			at = at.Add(-day)
		}
		days = append(days, at)
	}
	return days
}

// sample is an expression, with its meaning stated apart from the parser.
type sample struct {
	expression string
	fixed      bool
	matches    func(reading time.Time) bool
}

// samplesNear favours the hours and the day on which the clock changes.
func samplesNear(r *rand.Rand, readings []time.Time) []sample {
	near := readings[len(readings)/2]
	for i := 1; i < len(readings); i++ {
		if readings[i].Sub(readings[i-1]) != time.Minute {
			near = readings[i-1].Add(time.Duration(r.IntN(150)-75) * time.Minute)
		}
	}
	minute, hour, date, weekday, step := near.Minute(), near.Hour(), near.Day(), r.IntN(8), 1+r.IntN(30)
	return []sample{
		{fmt.Sprintf("%d %d * * *", minute, hour), true, func(at time.Time) bool {
			return at.Minute() == minute && at.Hour() == hour
		}},
		{fmt.Sprintf("0-59/%d 0-3,23 * * *", step), true, func(at time.Time) bool {
			return at.Minute()%step == 0 && (at.Hour() <= 3 || at.Hour() == 23)
		}},
		{fmt.Sprintf("0 %d %d * %d", hour, date, weekday), true, func(at time.Time) bool {
			return at.Minute() == 0 && at.Hour() == hour && (at.Day() == date || int(at.Weekday()) == weekday%7)
		}},
		{fmt.Sprintf("%d * * * *", minute), false, func(at time.Time) bool { return at.Minute() == minute }},
		{fmt.Sprintf("*/%d %d * * *", step, hour), false, func(at time.Time) bool {
			return at.Minute()%step == 0 && at.Hour() == hour
		}},
	}
}

// byTheMinute watches the clock, and returns the indexes of the readings at which s fires.
func byTheMinute(s sample, readings []time.Time) (fired []int) {
	latest := readings[0]
	for i := 1; i < len(readings); i++ {
		fires := !s.fixed && s.matches(readings[i])
		for s.fixed && latest.Before(readings[i]) {
			latest = latest.Add(time.Minute)
			fires = fires || s.matches(latest)
		}
		if fires {
			fired = append(fired, i)
		}
	}
	return fired
}

// checkAround compares Next with byTheMinute for three days, from each firing and from random instants.
func checkAround(t *testing.T, r *rand.Rand, middle time.Time) {
	start := middle.Add(-48 * time.Hour)
	instant := func(i int) time.Time { return start.Add(time.Duration(i) * time.Minute) }
	readings := make([]time.Time, 72*60)
	for i := range readings {
		readings[i] = reading(instant(i))
	}
	samples := samplesNear(r, readings)
	if testing.Short() {
		samples = samples[r.IntN(len(samples)):][:1]
	}
	for _, s := range samples {
		c := mustParse(t, s.expression, middle.Location().String())
		fired := byTheMinute(s, readings)
		froms := append([]int{0}, fired...)
		for range 50 {
			froms = append(froms, r.IntN(len(readings)))
		}
		for _, from := range froms {
			after := instant(from).Add(time.Duration(r.IntN(2)) * (time.Minute - 1))
			got, _ := c.Next(after)
			next, _ := slices.BinarySearch(fired, from+1)
			if next == len(fired) && got.Before(instant(len(readings))) {
				t.Fatalf("%q in %v after %v: got %v, want none so soon", s.expression, c.zone, after, got)
			}
			if next < len(fired) && !got.Equal(instant(fired[next])) {
				t.Fatalf("%q in %v after %v: got %v, want %v", s.expression, c.zone, after, got, instant(fired[next]))
			}
		}
	}
}

// Each zone has five of its changes checked, and the end of a leap year. Under -short it has one, with one sample.
func TestEveryZoneAgainstSearchByTheMinute(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 16))
	checked := 0
	for _, name := range allZones(t) {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		days := clockChanges(zone)
		r.Shuffle(len(days), func(i, j int) { days[i], days[j] = days[j], days[i] })
		days = append(days[:min(len(days), 5)], time.Date(2041, 1, 1, 0, 0, 0, 0, time.UTC).In(zone))
		if testing.Short() {
			days = days[:1]
		}
		for _, middle := range days {
			checkAround(t, r, middle)
			checked++
		}
	}
	if checked < 400 {
		t.Errorf("only %d spans were checked", checked)
	}
}
