// Package counters keeps a queue's running totals and timings. They are advisory: they take no
// barrier, fail no operation, and start again if their file is damaged.
package counters

import (
	"math"
	"slices"
	"time"
)

const (
	// alpha is the weight of the newest sample in a moving average.
	alpha = 0.1
	// Slow divides processing times into two classes.
	Slow = 100 * time.Millisecond
	// keptSamples is how many of each class the percentiles are taken from.
	keptSamples = 1000
)

// Total names one count.
type Total uint8

// The order is that of the file.
const (
	Puts Total = iota
	Claims
	Acks
	Retries
	Renewals
	Timeouts
	Buries
	Removals
	Duplicates
	totals
)

// Series sums up samples in a form that can be joined to an earlier one.
type Series struct {
	Count    uint64
	Min, Max time.Duration
	First    time.Duration
	Average  float64 // in ns, starting from First
}

func seriesOf(sample time.Duration) Series { return Series{1, sample, sample, sample, float64(sample)} }

// then gives what observing the samples of later, one by one, would have.
func (s Series) then(later Series) Series {
	if s.Count == 0 {
		return later
	} else if later.Count == 0 {
		return s
	}
	carried := math.Pow(1-alpha, float64(later.Count)) * (s.Average - float64(later.First))
	return Series{s.Count + later.Count, min(s.Min, later.Min), max(s.Max, later.Max), s.First, later.Average + carried}
}

// Class is the fast or the slow processing times.
type Class struct {
	Series
	recent []float32 // in seconds, oldest first; only the last keptSamples count
}

func (c *Class) join(later Series, recent ...float32) {
	c.Series = c.then(later)
	c.recent = append(c.recent, recent...)
	if len(c.recent) > 2*keptSamples {
		c.recent = slices.Clone(c.kept())
	}
}

func (c *Class) kept() []float32 { return c.recent[max(len(c.recent)-keptSamples, 0):] }

// Figures is everything that is counted.
type Figures struct {
	Totals              [totals]uint64
	Processing, Waiting Series
	Fast, Slow          Class
}

func (f *Figures) processed(took time.Duration) {
	class := &f.Fast
	if took >= Slow {
		class = &f.Slow
	}
	f.Processing = f.Processing.then(seriesOf(took))
	class.join(seriesOf(took), float32(took.Seconds()))
}

func (f *Figures) join(later *Figures) {
	for i, n := range later.Totals {
		f.Totals[i] += n
	}
	f.Processing, f.Waiting = f.Processing.then(later.Processing), f.Waiting.then(later.Waiting)
	f.Fast.join(later.Fast.Series, later.Fast.kept()...)
	f.Slow.join(later.Slow.Series, later.Slow.kept()...)
}

// Percentiles are by nearest rank, of the recent slow samples, or of the fast ones if there is none.
func (f *Figures) Percentiles() (p50, p95, p99 time.Duration) {
	samples := f.Slow.kept()
	if len(samples) == 0 {
		samples = f.Fast.kept()
	}
	if len(samples) == 0 {
		return 0, 0, 0
	}
	samples = slices.Sorted(slices.Values(samples))
	at := func(percent int) time.Duration {
		seconds := float64(samples[(len(samples)*percent+99)/100-1])
		return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
	}
	return at(50), at(95), at(99)
}
