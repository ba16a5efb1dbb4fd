package main

import (
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestSchedulesAndTheirJobs(t *testing.T) {
	s := newSite(t, "q")
	for _, schedule := range []core.Schedule{
		{Name: "<night>", Cron: "30 2 * * *", Zone: "Europe/Berlin"}, {Name: "<night>s", Every: time.Hour},
	} {
		if _, _, err := s.q.AddSchedule(t.Context(), schedule); err != nil {
			t.Fatal(err)
		}
	}
	s.shows("tab=schedules", "<code>30 2 * * *</code> Europe/Berlin", "every 1h", "Idle.")
	fired := must(s.q.FireSchedule(t.Context(), "<night>"))
	must(s.q.FireSchedule(t.Context(), "<night>s"))
	s.lists(s.link("tab=schedules", "<night>"), fired)
	s.shows("job="+fired.String(), "&lt;night&gt;</a>, for ")
}
