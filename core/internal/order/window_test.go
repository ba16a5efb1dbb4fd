package order

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// A window that is far smaller than its set must still give that set in order, whatever comes and goes.
func TestWindowAgainstASortedSet(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		set, w := map[uint64]bool{}, window{capacity: 1 + random.IntN(3*maxRun)}
		scan := func(offer func(item)) error {
			for n := range set {
				offer(item{key: timeKey(n)})
			}
			return nil
		}
		for step := 0; step < 2000 || len(set) > 0; step++ {
			switch n, choice := random.Uint64N(1500), random.IntN(10); {
			case step < 2000 && choice < 7:
				set[n] = true
				w.add(item{key: timeKey(n)})
			case choice == 7:
				delete(set, n)
				w.remove(item{key: timeKey(n)})
			case len(set) > 0:
				if w.exhausted() {
					_ = w.refill(scan)
				}
				want := slices.Min(slices.Collect(maps.Keys(set)))
				if got, _ := w.pop(); got.key.time() != want {
					t.Fatalf("seed %d: got %d, want %d", seed, got.key.time(), want)
				}
				delete(set, want)
			}
			if w.size > w.capacity {
				t.Fatalf("seed %d: %d items in a window of %d", seed, w.size, w.capacity)
			}
		}
	}
}
