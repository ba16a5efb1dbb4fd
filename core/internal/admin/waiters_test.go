package admin

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestNoWaiterOutlastsAMemberOfTheGroupThatItWaitsFor(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		waiters := make([]Waiter, 50)
		for i := range waiters {
			after := random.IntN(10)
			waiters[i] = Waiter{Index: i, After: strconv.Itoa(after), Group: strconv.Itoa(after + 1 + random.IntN(3))}
			waiters[i].ID[0] = byte(random.Uint32())
			switch random.IntN(4) {
			case 0:
				waiters[i].Group = ""
			case 1:
				waiters[i].After = "" // it waits for a slot
			}
		}
		ordered, seen := RemovalOrder(waiters), map[int]bool{}
		for i, w := range ordered {
			seen[w.Index] = true
			if w.Group != "" && slices.ContainsFunc(ordered[i:], func(later Waiter) bool { return later.After == w.Group }) {
				t.Fatalf("%+v goes before one that waits for it", w)
			}
		}
		if len(seen) != len(waiters) || len(ordered) != len(waiters) {
			t.Fatalf("%d of %d are in a list of %d", len(seen), len(waiters), len(ordered))
		}
	}
}

func TestWaitersInACircleAreKept(t *testing.T) {
	if got := RemovalOrder([]Waiter{{Group: "a", After: "b"}, {Group: "b", After: "a"}}); len(got) != 2 {
		t.Errorf("got %+v", got)
	}
}
