package main

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// subsetsPerFlush is how many random subsets of an epoch are drawn. The
// whole epoch needs no draw: it is the next epoch's empty subset, which has more promises to keep.
const subsetsPerFlush = 3

// cut is a power failure at the last instant before an epoch's flush.
type cut struct {
	epoch int
	kept  []int // the epoch's writes that reached the disk, in order
}

func (c cut) survivors(epochs []epoch) []write {
	writes := make([]write, len(c.kept))
	for i, index := range c.kept {
		writes[i] = epochs[c.epoch][index]
	}
	return writes
}

// planCuts returns distinct cuts in order of epoch: some for every epoch, or a random sample of
// those if they are more than limit.
func planCuts(epochs []epoch, limit int, random *rand.Rand) []cut {
	var cuts []cut
	for e, writes := range epochs {
		first := len(cuts)
		for _, kept := range subsets(len(writes), random) {
			repeated := slices.ContainsFunc(cuts[first:], func(c cut) bool { return slices.Equal(c.kept, kept) })
			if !repeated && (len(kept) == 0 || len(kept) < len(writes)) {
				cuts = append(cuts, cut{e, kept})
			}
		}
	}
	if len(cuts) > limit {
		random.Shuffle(len(cuts), func(i, j int) { cuts[i], cuts[j] = cuts[j], cuts[i] })
		cuts = cuts[:limit]
		slices.SortStableFunc(cuts, func(a, b cut) int { return cmp.Compare(a.epoch, b.epoch) })
	}
	return cuts
}

// subsets returns some subsets of n writes, which may repeat: the empty one, random ones, and all but the oldest.
// That last is the reordering which a commit record is most likely to suffer from, since its data comes first.
func subsets(n int, random *rand.Rand) [][]int {
	var allButOldest []int
	for i := 1; i < n; i++ {
		allButOldest = append(allButOldest, i)
	}
	all := [][]int{nil, allButOldest}
	for range subsetsPerFlush {
		// A fair coin would hardly ever lose just one write of many, or keep just one.
		chance := random.Float64()
		var kept []int
		for i := range n {
			if random.Float64() < chance {
				kept = append(kept, i)
			}
		}
		all = append(all, kept)
	}
	return all
}
