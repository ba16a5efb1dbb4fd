package counters

import (
	"encoding/binary"
	"hash/adler32"
	"math"
	"slices"
	"time"
)

const (
	trendMagic = "SDQTRD1\x00"
	// trendStep is how often the totals are noted while they change.
	trendStep = time.Second
	maxPoints = 128

	pointSize = 8 * (1 + int(totals))
	trendSize = len(trendMagic) + 4 + maxPoints*pointSize + 4
)

// Point is what the totals were at one time.
type Point struct {
	At     time.Time
	Totals [totals]uint64
}

// A trend is points, oldest first, and ever further apart the older they are.
type trend []Point

// follows reports whether p can come after earlier. It cannot if the clock was set back, or the totals
// have started again.
func (p Point) follows(earlier Point) bool {
	for i, n := range p.Totals {
		if n < earlier.Totals[i] {
			return false
		}
	}
	return p.At.After(earlier.At)
}

// add drops the points that p contradicts.
func (t trend) add(p Point) trend {
	// A file's time is a tick or two behind the clock, which is no contradiction.
	if n := len(t); n > 0 && !p.At.After(t[n-1].At) && t[n-1].At.Sub(p.At) < trendStep {
		p.At = t[n-1].At.Add(1)
	}
	for len(t) > 0 && !p.follows(t[len(t)-1]) {
		t = t[:len(t)-1]
	}
	return append(t, p)
}

// hold adds that the totals have stood still from their last change until now.
func (t trend) hold(last Point, now time.Time) trend {
	if last.At.Before(now) {
		t = t.add(last)
	}
	return t.add(Point{now, last.Totals})
}

// thin drops the points that are missed least: those that leave the smallest gap for their age.
func (t trend) thin() trend {
	for len(t) > maxPoints {
		now, drop, least := t[len(t)-1].At, 0, math.Inf(1)
		for i := 1; i < len(t)-1; i++ {
			if loss := t[i+1].At.Sub(t[i-1].At).Seconds() / now.Sub(t[i].At).Seconds(); loss < least {
				drop, least = i, loss
			}
		}
		t = slices.Delete(t, drop, drop+1)
	}
	return t
}

// encode has a fixed size, so that the file never needs another block.
func (t trend) encode() []byte {
	be := binary.BigEndian
	out := be.AppendUint32(append(make([]byte, 0, trendSize), trendMagic...), uint32(len(t)))
	for _, p := range t {
		out = be.AppendUint64(out, uint64(p.At.UnixNano()))
		for _, n := range p.Totals {
			out = be.AppendUint64(out, n)
		}
	}
	out = out[:trendSize-4]
	return be.AppendUint32(out, adler32.Checksum(out))
}

func decodeTrend(data []byte) (t trend, valid bool) {
	be := binary.BigEndian
	if !isRecord(data, trendMagic, trendSize) {
		return nil, false
	}
	points := int(min(be.Uint32(data[len(trendMagic):]), maxPoints))
	for record := range slices.Chunk(data[len(trendMagic)+4:][:points*pointSize], pointSize) {
		p := Point{At: time.Unix(0, int64(be.Uint64(record)))}
		for i := range p.Totals {
			p.Totals[i] = be.Uint64(record[8+8*i:])
		}
		t = t.add(p)
	}
	return t, true
}
