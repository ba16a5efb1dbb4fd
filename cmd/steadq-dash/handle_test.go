package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
)

func TestTheDashboardFollowsThePathToANewQueue(t *testing.T) {
	s := newSite(t, "q")
	t.Cleanup(s.queues.close)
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

func TestAQueueAddedToTheFolderAppears(t *testing.T) {
	folder := t.TempDir()
	create := func(name string) {
		must(core.Init(folder+"/"+name, &core.InitOptions{Shards: 1, Volatile: true})).Close()
	}
	create("b")
	s := site{T: t, dashboard: &dashboard{token: testToken}}
	if err := s.queues.open(t.Context(), []string{folder}); err != nil {
		t.Fatal(err)
	}
	defer s.queues.close()
	create("a")
	s.queues.rescan(t.Context())
	s.queues.rescan(t.Context())
	s.shows("", `href="?queue=1"><b>`+folder+"/b", `href="?queue=2"><b>`+folder+"/a")
	metrics := s.send(httptest.NewRequest("GET", "/metrics", nil)).Body.String()
	if n := strings.Count(metrics, "\nsteadq_up{"); n != 2 {
		t.Errorf("the metrics have %d queues:\n%s", n, metrics)
	}
}
