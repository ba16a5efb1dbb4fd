// Package roundrobin shares turns out by weight, spread evenly: weights 3 and 1 give a a b a, for ever.
package roundrobin

import (
	"iter"
	"sync"
)

// Turns is a smooth weighted round robin. It is safe for many goroutines.
type Turns struct {
	weights []int

	mu     sync.Mutex
	credit []int
}

// New takes weights that are all above zero.
func New(weights []int) *Turns { return &Turns{weights: weights, credit: make([]int, len(weights))} }

// Next yields the member whose turn it is, and then, for a caller that finds nothing there, each of
// the others. A turn is spent even then, so an idle member saves up no burst.
func (r *Turns) Next() iter.Seq[int] {
	return func(yield func(int) bool) {
		asked := make([]bool, len(r.weights))
		for range asked {
			next := r.pick(asked)
			if asked[next] = true; !yield(next) {
				return
			}
		}
	}
}

func (r *Turns) pick(asked []bool) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	best, total := -1, 0
	for i, weight := range r.weights {
		if asked[i] {
			continue
		}
		r.credit[i] += weight
		total += weight
		if best < 0 || r.credit[i] > r.credit[best] {
			best = i
		}
	}
	r.credit[best] -= total
	return best
}
