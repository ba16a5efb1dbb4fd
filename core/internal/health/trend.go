package health

import (
	"slices"
	"time"
)

// Point holds a queue's running totals at one time.
type Point struct {
	At                                   time.Time
	Puts, Claims, Acks, Failures, Deaths int64 // a failure is any attempt that ended badly, a death included
}

// Trend is points in the order of time, the last of them now. No total ever falls.
type Trend []Point

// A measure is a figure of a point.
type measure func(Point) int64

func claims(p Point) int64     { return p.Claims }
func deaths(p Point) int64     { return p.Deaths }
func failures(p Point) int64   { return p.Failures }
func outcomes(p Point) int64   { return p.Acks + p.Deaths }
func attempts(p Point) int64   { return p.Acks + p.Failures }
func unfinished(p Point) int64 { return p.Puts - outcomes(p) }

// rise returns how much a measure grew from the first point to the last.
func (t Trend) rise(of measure) int64 {
	if len(t) == 0 {
		return 0
	}
	return of(t[len(t)-1]) - of(t[0])
}

// covering returns the shortest end of the trend over which a measure rose by n, or else all of it.
func (t Trend) covering(n int64, of measure) Trend {
	for i := range slices.Backward(t) {
		if t[i:].rise(of) >= n {
			return t[i:]
		}
	}
	return t
}

// lastRise returns the times between which a measure last rose. They are zero if it never did.
func (t Trend) lastRise(of measure) (after, by time.Time) {
	if last := t.covering(1, of); last.rise(of) > 0 {
		return last[0].At, last[1].At
	}
	return after, by
}

// from returns the end of the trend from the first point at or after start, and at least the last point.
func (t Trend) from(start time.Time) Trend {
	first := slices.IndexFunc(t, func(p Point) bool { return !p.At.Before(start) })
	if first < 0 {
		first = len(t) - 1
	}
	return t[first:]
}
