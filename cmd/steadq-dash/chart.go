package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// chartSize is the width and height of the coordinates that queue.html draws in.
const chartSize = 1000

type chart struct {
	Title  string
	Top    string // the value at the upper edge
	Span   time.Duration
	Series []line
}

type line struct {
	Name, Color, Now string
	Path, Area       string // SVG path data
}

type measure struct {
	name, color string
	of          func(sample) float64
}

func (t timeline) charts() []chart {
	if len(t) == 0 {
		return nil
	}
	rate := func(total func(core.Totals) uint64) func(sample) float64 {
		return func(s sample) float64 { return t.rate(s, total) }
	}
	seconds := func(n float64) string { return display.Duration(time.Duration(n * float64(time.Second))) }
	return []chart{
		t.chart("Depth", 10, func(n float64) string { return count(int64(n)) },
			measure{"Ready", "ready", func(s sample) float64 { return float64(s.ready) }},
			measure{"Active", "leased", func(s sample) float64 { return float64(s.leased) }},
			measure{"Delayed", "delayed", func(s sample) float64 { return float64(s.delayed) }}),
		t.chart("Throughput", 1, perSecond,
			measure{"Put", "ready", rate(func(t core.Totals) uint64 { return t.Puts })},
			measure{"Acked", "receipt", rate(func(t core.Totals) uint64 { return t.Acks })},
			measure{"Failed", "dead", rate(func(t core.Totals) uint64 { return t.Retries + t.Buries })}),
		t.chart("Waiting time", 0.1, seconds,
			measure{"Average", "ready", func(s sample) float64 { return s.averageWait.Seconds() }},
			measure{"Oldest ready", "delayed", func(s sample) float64 { return s.oldest.Seconds() }}),
	}
}

func (t timeline) chart(title string, minTop float64, format func(float64) string, measures ...measure) chart {
	last, top := t[len(t)-1], minTop
	for _, m := range measures {
		for _, s := range t {
			top = max(top, m.of(s))
		}
	}
	top = roundUp(top)
	c := chart{Title: title, Top: format(top), Span: max(last.at.Sub(t[0].at), time.Minute).Round(time.Second)}
	x := func(s sample) float64 { return chartSize * (1 - last.at.Sub(s.at).Seconds()/c.Span.Seconds()) }
	for _, m := range measures {
		var points []string
		for _, s := range t {
			points = append(points, fmt.Sprintf("%.0f %.0f", x(s), chartSize*(1-m.of(s)/top)))
		}
		path := "M" + strings.Join(points, "L")
		area := fmt.Sprintf("%sV%dH%.0fZ", path, chartSize, x(t[0]))
		c.Series = append(c.Series, line{m.name, m.color, format(m.of(last)), path + "h0", area})
	}
	return c
}

// roundUp returns the least of 1, 2 or 5 times a power of ten that is not under n.
func roundUp(n float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(n))))
	for _, step := range []float64{1, 2, 5} {
		if step*power >= n {
			return step * power
		}
	}
	return 10 * power
}

func perSecond(n float64) string {
	if n < 10 {
		return fmt.Sprintf("%.2g/s", n)
	}
	return count(int64(math.Round(n))) + "/s"
}
