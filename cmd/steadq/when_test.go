package main

import (
	"math"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestSecondsSaturate(t *testing.T) {
	if got := seconds(math.MaxUint64); got < 290*365*24*time.Hour {
		t.Errorf("too many seconds wrapped round to %v", got)
	}
}

func TestTimes(t *testing.T) {
	for _, test := range []struct{ zone, now, text, want string }{
		{"Europe/Paris", "2030-01-31T01:59:00Z", "03:00", "2030-01-31T02:00:00Z"},
		{"Europe/Paris", "2030-01-31T02:00:00Z", "03:00", "2030-02-01T02:00:00Z"},
		{"Europe/Paris", "2030-01-31T23:30:00Z", " 3:00:05 ", "2030-02-01T02:00:05Z"},
		{"Europe/Paris", "2030-01-31T00:00:00Z", "2099-12-27", "2099-12-26T23:00:00Z"},
		{"Europe/Paris", "2030-01-31T00:00:00Z", "2030-07-01 09:00", "2030-07-01T07:00:00Z"},
		{"Europe/Paris", "2030-01-31T00:00:00Z", "2030-07-01t09:00z", "2030-07-01T09:00:00Z"},
		{"Europe/Paris", "2030-01-31T00:00:00Z", "2030-07-01 09:00:00.5-0500", "2030-07-01T14:00:00.5Z"},
		// Summer time: a day of 23 hours, and times that are skipped on either side of Greenwich.
		{"Europe/Paris", "2026-03-28T12:00:00Z", "09:00", "2026-03-29T07:00:00Z"},
		{"Europe/Paris", "2026-03-28T12:00:00Z", "02:30", "2026-03-29T01:00:00Z"},
		{"America/New_York", "2026-03-07T12:00:00Z", "02:30", "2026-03-08T07:00:00Z"},
		{"America/Havana", "2026-01-01T00:00:00Z", "2026-03-08", "2026-03-08T05:00:00Z"},
	} {
		zone, err := time.LoadLocation(test.zone)
		if err != nil {
			t.Fatal(err)
		}
		now, _ := time.Parse(time.RFC3339, test.now)
		got, err := parseTimeFrom(now.In(zone), test.text)
		if err != nil || got.UTC().Format(time.RFC3339Nano) != test.want {
			t.Errorf("%+v: got %v, %v", test, got.UTC(), err)
		}
	}
	for _, text := range []string{"", "3", "24:00", "3pm", "01/02/2030", "2030-02-30", "1900000000"} {
		if got, err := parseTime(text); err == nil {
			t.Errorf("%q was accepted as %v", text, got)
		}
	}
}
