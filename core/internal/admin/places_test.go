package admin_test

import (
	"slices"
	"testing"

	"github.com/steadq-go/steadq/core/internal/admin"
	"github.com/steadq-go/steadq/names"
)

func TestARemovalGoesBackwardsThroughPlacesAndGroups(t *testing.T) {
	// Each waits for the one before, by its key or its group. The ids, as with priorities, say the opposite.
	chain := []admin.Waiter{
		{OrderKey: "a", Place: "1"},
		{OrderKey: "a", Place: "2", Group: "g"},
		{OrderKey: "b", Place: "0", After: "g"},
		{OrderKey: "b", Place: "3", Group: "h"},
		{After: "h"},
	}
	for i := range chain {
		chain[i].Index, chain[i].ID = i, names.JobID{byte(9 - i)}
	}
	var got []int
	for _, waiter := range admin.RemovalOrder(chain) {
		got = append(got, waiter.Index)
	}
	if want := []int{4, 3, 2, 1, 0}; !slices.Equal(got, want) {
		t.Errorf("removed in the order %v, want %v", got, want)
	}
}
