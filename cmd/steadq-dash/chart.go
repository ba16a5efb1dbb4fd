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
	Values [3]string // at the top, the middle and the bottom
	Times  [4]string // evenly spaced, from the left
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

// An axis has round numbers at its top and its middle.
type axis struct {
	roundUp func(float64) float64
	format  func(float64) string
}

var (
	jobAxis  = axis{func(n float64) float64 { return roundUp(max(n, 10)) }, wholeJobs}
	rateAxis = axis{func(n float64) float64 { return roundUp(max(n, 1)) }, perSecond}
	timeAxis = axis{roundUpSeconds, seconds}
)

func (t timeline) charts() []chart {
	if len(t) == 0 {
		return nil
	}
	return []chart{
		t.chart("Jobs", jobAxis,
			measure{"Ready", "ready", func(s sample) float64 { return float64(s.ready) }},
			measure{"Active", "leased", func(s sample) float64 { return float64(s.leased) }},
			measure{"Delayed", "delayed", func(s sample) float64 { return float64(s.delayed) }}),
		t.chart("Throughput", rateAxis,
			measure{"Put", "ready", func(s sample) float64 { return t.rate(s, puts) }},
			measure{"Acked", "receipt", func(s sample) float64 { return t.rate(s, acks) }},
			measure{"Failed", "dead", func(s sample) float64 { return t.rate(s, failures) }}),
		t.chart("Waiting time", timeAxis,
			measure{"Average", "ready", func(s sample) float64 { return s.averageWait.Seconds() }},
			measure{"Oldest ready", "delayed", func(s sample) float64 { return s.oldest.Seconds() }}),
	}
}

func puts(t core.Totals) uint64     { return t.Puts }
func acks(t core.Totals) uint64     { return t.Acks }
func failures(t core.Totals) uint64 { return t.Retries + t.Buries }

func (t timeline) chart(title string, a axis, measures ...measure) chart {
	last, top := t[len(t)-1], 0.0
	for _, m := range measures {
		for _, s := range t {
			top = max(top, m.of(s))
		}
	}
	top = a.roundUp(top)
	span := t.span()
	ago := func(d time.Duration) string { return display.Duration(d) + " ago" }
	c := chart{
		Title:  title,
		Values: [...]string{a.format(top), a.format(top / 2), "0"},
		Times:  [...]string{ago(span), ago(span * 2 / 3), ago(span / 3), "now"},
	}
	x := func(s sample) float64 { return chartSize * (1 - last.at.Sub(s.at).Seconds()/span.Seconds()) }
	for _, m := range measures {
		var points []string
		for _, s := range t {
			points = append(points, fmt.Sprintf("%.0f %.0f", x(s), chartSize*(1-m.of(s)/top)))
		}
		path := "M" + strings.Join(points, "L")
		area := fmt.Sprintf("%sV%dH%.0fZ", path, chartSize, x(t[0]))
		c.Series = append(c.Series, line{m.name, m.color, a.format(m.of(last)), path + "h0", area})
	}
	return c
}

// span is a time that holds all the samples, and whose thirds are round.
func (t timeline) span() time.Duration {
	for _, span := range []time.Duration{time.Minute, 90 * time.Second, 3 * time.Minute, 6 * time.Minute} {
		if t[len(t)-1].at.Sub(t[0].at) <= span {
			return span
		}
	}
	return historySpan
}

// roundUp returns the least of 1, 2, 4 or 6 times a power of ten that is not under n.
func roundUp(n float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(n))))
	for _, step := range []float64{1, 2, 4, 6} {
		if step*power >= n {
			return step * power
		}
	}
	return 10 * power
}

// roundUpSeconds rounds in the unit that the result is shown in.
func roundUpSeconds(n float64) float64 {
	for _, unit := range []float64{display.Day.Seconds(), time.Hour.Seconds(), time.Minute.Seconds(), 1} {
		if n > unit {
			return unit * roundUp(n/unit)
		}
	}
	return roundUp(max(n, 0.1))
}

func wholeJobs(n float64) string { return count(int64(n)) }

func seconds(n float64) string {
	return display.Duration(time.Duration(n * float64(time.Second)).Round(time.Microsecond))
}

func perSecond(n float64) string {
	if n < 10 {
		return fmt.Sprintf("%.2g/s", n)
	}
	return count(int64(math.Round(n))) + "/s"
}
