package main

import (
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestVerdict(t *testing.T) {
	start := time.Unix(0, 0)
	after := func(ready, leased int64, claims uint64, oldest time.Duration) timeline {
		return timeline{
			{at: start, ready: 100},
			{at: start.Add(time.Minute), ready: ready, leased: leased, oldest: oldest, totals: core.Totals{Claims: claims}},
		}
	}
	working := core.Stats{Workers: 1}
	for want, got := range map[string]verdict{
		"Paused: No job is claimed until you resume.":                judge(core.Stats{Paused: true}, after(5, 0, 0, 0)),
		"Idle: No job is ready.":                                     judge(working, after(0, 0, 0, 0)),
		"Nobody is working: Jobs are ready, and there is no worker.": judge(core.Stats{}, after(100, 0, 0, time.Hour)),
		"Keeping up: Jobs start soon after they are put.":            judge(core.Stats{}, after(3, 0, 9, time.Second)),

		"No live worker: Jobs are held by a worker that has died, or by a program that only leases.": judge(
			core.Stats{}, after(0, 2, 0, 0)),

		"Working: The trend shows in a few seconds.":             judge(working, after(3, 1, 9, time.Hour)[1:]),
		"Falling behind: The backlog grows by 1,200 a minute.":   judge(working, after(1300, 1, 9, time.Hour)),
		"Catching up: At this rate the backlog is gone in 3m1s.": judge(working, after(75, 1, 25, time.Hour)),
		"Holding steady: The backlog neither grows nor shrinks.": judge(working, after(100, 1, 9, time.Hour)),
		"Not moving: No job was claimed in the last 1m.":         judge(working, after(100, 1, 0, time.Hour)),
	} {
		if got.Headline+": "+got.More != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}
