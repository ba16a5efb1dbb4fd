package main

import (
	"testing"
	"time"
)

func TestProgressBar(t *testing.T) {
	for _, c := range []struct {
		progress progress
		columns  int
		want     string
	}{
		{progress{left: 8}, 80, "[------------------------] 0/8"},
		{progress{acked: 48, dead: 2, left: 150, elapsed: 20 * time.Second}, 80,
			"[######------------------] 50/200  2.5/s  1m1s left  2 dead"},
		{progress{acked: 3, left: -1, elapsed: time.Minute}, 80, "3 done  3.0/min"},
		{progress{acked: 500, elapsed: time.Second}, 80, "[########################] 500/500  500/s"},
		{progress{acked: 1, left: 1, elapsed: time.Hour}, 5, "[###"},
		{progress{}, 80, "0 done"},
	} {
		if got := c.progress.render(c.columns); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.progress, got, c.want)
		}
	}
}
