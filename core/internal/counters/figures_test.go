package counters

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestJoiningEqualsObservingOneByOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var stored, pending Figures
	var want float64
	for i := range 500 {
		sample := time.Duration(random.Int64N(int64(time.Second)))
		if want = 0.1*float64(sample) + 0.9*want; i == 0 {
			want = float64(sample)
		}
		if pending.processed(sample); random.IntN(7) == 0 || i == 499 {
			stored.join(&pending)
			stored, _ = decode(stored.encode())
			pending = Figures{}
		}
	}
	if got := stored.Processing; got.Count != 500 || math.Abs(got.Average-want) > 1 ||
		stored.Fast.Count+stored.Slow.Count != 500 || stored.Fast.Max >= Slow {
		t.Errorf("got %+v, want an average of %v", got, want)
	}
}

func TestPercentilesPreferRecentSlowSamples(t *testing.T) {
	var f Figures
	expect := func(want [3]time.Duration) {
		t.Helper()
		if p50, p95, p99 := f.Percentiles(); [3]time.Duration{p50, p95, p99} != want {
			t.Errorf("got %v %v %v, want %v", p50, p95, p99, want)
		}
	}
	expect([3]time.Duration{})
	for i := range time.Duration(100) {
		f.processed((i + 1) * time.Microsecond)
	}
	expect([3]time.Duration{50 * time.Microsecond, 95 * time.Microsecond, 99 * time.Microsecond})
	for i := range time.Duration(3000) {
		f.processed((i + 1) * time.Second)
	}
	expect([3]time.Duration{2500 * time.Second, 2950 * time.Second, 2990 * time.Second})
}

func FuzzDecode(f *testing.F) {
	var figures Figures
	figures.processed(time.Second)
	f.Add(figures.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if decoded, valid := decode(data); valid {
			if again, valid := decode(decoded.encode()); !valid || !bytes.Equal(again.encode(), decoded.encode()) {
				t.Error("a valid record does not survive being written again")
			}
		} else if decoded.Totals != (Figures{}).Totals {
			t.Error("a damaged record gave figures")
		}
	})
}
