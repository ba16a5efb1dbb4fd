package admin

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/steadq-go/steadq/names"
)

// A Waiter is a job that is to be removed, and that the removal of another could set free.
type Waiter struct {
	Index           int // its place in the caller's list
	ID              names.JobID
	Group, After    string
	OrderKey, Place string
}

// RemovalOrder sorts waiters so that each comes before the members of the group that it waits for and the
// earlier jobs with its order key, and otherwise the last in line comes first. Wherever a removal in that
// order stops, it has freed none of them.
func RemovalOrder(waiters []Waiter) []Waiter {
	slices.SortFunc(waiters, func(a, b Waiter) int {
		return cmp.Or(cmp.Compare(a.OrderKey, b.OrderKey), cmp.Compare(b.Place, a.Place), bytes.Compare(b.ID[:], a.ID[:]))
	})
	// A job with an order key now comes just before the one that it is behind.
	behindNext := func(i int) bool {
		return waiters[i].OrderKey != "" && i+1 < len(waiters) && waiters[i+1].OrderKey == waiters[i].OrderKey
	}
	followers, members := map[string]int{}, map[string][]int{}
	for i, w := range waiters {
		if w.After != "" {
			followers[w.After]++
		}
		members[w.Group] = append(members[w.Group], i)
	}
	var order []int
	holds := make([]int, len(waiters)) // 1 if its group still has followers, and 1 if a job is still behind it
	for i, w := range waiters {
		holds[i] = min(followers[w.Group], 1)
		if i > 0 && behindNext(i-1) {
			holds[i]++
		}
		if holds[i] == 0 {
			order = append(order, i)
		}
	}
	for done := 0; done < len(order); done++ {
		i := order[done]
		var freed []int
		followers[waiters[i].After]--
		if followers[waiters[i].After] == 0 {
			freed = members[waiters[i].After]
		}
		if behindNext(i) {
			freed = append(freed, i+1)
		}
		for _, next := range freed {
			holds[next]--
			if holds[next] == 0 {
				order = append(order, next)
			}
		}
	}
	ordered := make([]Waiter, 0, len(waiters))
	for _, i := range order {
		ordered = append(ordered, waiters[i])
	}
	for i, w := range waiters {
		if holds[i] > 0 { // it is on a circle, or behind one
			ordered = append(ordered, w)
		}
	}
	return ordered
}
