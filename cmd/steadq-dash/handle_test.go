package main

import (
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/steadq-go/steadq/core"
)

func TestTheDashboardFollowsThePathToANewQueue(t *testing.T) {
	s := newSite(t, "q")
	t.Cleanup(s.queues[0].close)
	dir := s.q.Dir()
	s.put("old", nil)
	if err := os.Rename(dir, dir+".old"); err != nil {
		t.Fatal(err)
	}
	s.shows("", "no longer a queue")
	if w := s.send(action("do=pause")); w.Code != http.StatusConflict {
		t.Errorf("paused a queue that has gone: %d %s", w.Code, w.Body)
	}

	s.q = must(core.Init(dir, &core.InitOptions{Shards: 1, Volatile: true}))
	defer s.q.Close()
	id := s.put("new", nil)
	if w := s.send(action("do=pause")); !must(s.q.Stats(t.Context(), nil)).Paused {
		t.Errorf("the new queue is not paused: %d %s", w.Code, w.Body)
	}
	if rows := s.rows(""); !slices.Equal(rows, []core.JobID{id}) {
		t.Errorf("got %v, want %v", rows, id)
	}
}
