package main

import (
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestThroughputChartSurvivesTotalsThatStartAgain(t *testing.T) {
	var h history
	for i, puts := range []uint64{9000, 0, 30, 0, 60} {
		h.add(sample{at: time.Unix(int64(i)*20+min(int64(i), 1)*3600, 0), totals: core.Totals{Puts: puts}})
	}
	c := h.timeline().charts()[1]
	if put := c.Series[0]; put.Now != "3/s" || put.Path != "M0 1000L333 625L667 1000L1000 250h0" {
		t.Errorf("got %+v", put)
	}
	if c.Values != [...]string{"4/s", "2/s", "0"} || c.Times != [...]string{"1m ago", "40s ago", "20s ago", "now"} {
		t.Errorf("the axes are %q and %q", c.Values, c.Times)
	}
}

func TestTheTimeAxisEndsOnARoundTime(t *testing.T) {
	for n, want := range map[float64]string{0: "100ms", 0.3: "400ms", 45: "1m", 61: "2m", 1500: "40m", 9e4: "2d"} {
		if got := seconds(roundUpSeconds(n)); got != want {
			t.Errorf("%v s: got %s, want %s", n, got, want)
		}
	}
}
