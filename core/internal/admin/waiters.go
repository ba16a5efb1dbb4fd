package admin

import (
	"bytes"
	"slices"

	"github.com/steadq-go/steadq/names"
)

// A Waiter is a job that is to be removed, and that the removal of another could set free.
type Waiter struct {
	Index        int // its place in the caller's list
	ID           names.JobID
	Group, After string
}

// RemovalOrder sorts waiters so that each comes before the members of the group that it waits for, and
// otherwise the last in line comes first. Wherever a removal in that order stops, it has freed none of them.
func RemovalOrder(waiters []Waiter) []Waiter {
	slices.SortFunc(waiters, func(a, b Waiter) int { return bytes.Compare(b.ID[:], a.ID[:]) })
	followers := map[string]int{}
	for _, w := range waiters {
		if w.After != "" {
			followers[w.After]++
		}
	}
	ordered := make([]Waiter, 0, len(waiters))
	held := map[string][]Waiter{} // the members of each group that still has followers
	for _, w := range waiters {
		if followers[w.Group] > 0 {
			held[w.Group] = append(held[w.Group], w)
		} else {
			ordered = append(ordered, w)
		}
	}
	for i := 0; i < len(ordered); i++ {
		group := ordered[i].After
		followers[group]--
		if followers[group] == 0 {
			ordered = append(ordered, held[group]...)
			delete(held, group)
		}
	}
	for _, w := range waiters {
		if _, circular := held[w.Group]; circular {
			ordered = append(ordered, w)
		}
	}
	return ordered
}
