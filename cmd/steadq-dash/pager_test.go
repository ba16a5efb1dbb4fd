package main

import (
	"fmt"
	"testing"
)

func TestALongListIsPagedFromBothEnds(t *testing.T) {
	scan := listing{rows: make([]row, scanSize+1), matched: scanSize + 1}
	for i := range scan.rows {
		scan.rows[i].Size = int64(i)
	}
	for page, want := range map[int]string{
		1:    "1-50 begins with 0, [{First 0} {Previous 0} {Next 2} {Last -1}]",
		200:  "9951-10000 begins with 450, [{First 1} {Previous 199} {Next 0} {Last -1}]",
		-1:   "999951-1000000 begins with 49, [{First 1} {Previous -2} {Next 0} {Last 0}]",
		-200: "990001-990050 begins with 499, [{First 1} {Previous 0} {Next -199} {Last -1}]",
	} {
		p := pageOf(route{Page: page}, scan, 1e6)
		if got := fmt.Sprintf("%d-%d begins with %d, %v", p.First, p.Last, p.Rows[0].Size, p.Links()); got != want {
			t.Errorf("page %d: got %s, want %s", page, got, want)
		}
	}
}
