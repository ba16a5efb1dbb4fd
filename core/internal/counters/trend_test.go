package counters

import (
	"slices"
	"testing"
	"time"
)

func pointAt(second int64, puts uint64) Point {
	return Point{time.Unix(second, 0), [totals]uint64{Puts: puts}}
}

func TestATrendKeepsItsStartAndIsDenseAtItsEnd(t *testing.T) {
	const seconds = 5000
	var points trend
	for second := range int64(seconds) {
		points = points.add(pointAt(second, uint64(second))).thin()
	}
	read, valid := decodeTrend(points.encode())
	if !valid || !slices.Equal(read, points) || len(read) != maxPoints || read[0] != pointAt(0, 0) {
		t.Fatalf("wrote %v and read %v", points, read)
	}
	for i := 1; i < len(read); i++ {
		gap, age := read[i].At.Sub(read[i-1].At), time.Unix(seconds, 0).Sub(read[i].At)
		if gap > max(time.Second, age/8) {
			t.Errorf("a gap of %v at the age of %v", gap, age)
		}
	}
}

func TestAPointDropsThoseThatItContradicts(t *testing.T) {
	for name, c := range map[string]struct {
		next Point
		kept int
	}{
		"all is well":                   {pointAt(30, 9), 3},
		"a file's time lags by a tick":  {Point{time.Unix(20, -4e6), [totals]uint64{Puts: 9}}, 3},
		"the clock was set back":        {pointAt(15, 9), 2},
		"the totals have started again": {pointAt(30, 1), 1},
	} {
		got := trend{pointAt(0, 0), pointAt(10, 5), pointAt(20, 7)}.add(c.next)
		if len(got) != c.kept+1 || !got[c.kept].follows(got[c.kept-1]) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestADamagedTrendHasNoPoints(t *testing.T) {
	data := trend{pointAt(1, 1)}.encode()
	data[20]++
	for _, damaged := range [][]byte{nil, data[:100], data} {
		if points, valid := decodeTrend(damaged); valid || points != nil {
			t.Errorf("%d bytes gave %v", len(damaged), points)
		}
	}
}
