package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
)

func TestAJobThatRanMeanwhileIsNotReportedAsRemoved(t *testing.T) {
	s := newSite(t, "q")
	ran := s.put("a", nil)
	s.shows("", `name="state" value="ready"`)
	if err := must(s.q.TryLease(t.Context(), 0)).Ack(); err != nil {
		t.Fatal(err)
	}
	w := s.send(action("do=remove&state=ready&job=" + ran.String()))
	if w.Code != http.StatusConflict || !strings.Contains(w.Body.String(), "nothing was changed") {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
	w = s.send(action("do=remove&state=ready&job=" + s.put("b", nil).String()))
	if w.Code != http.StatusOK || len(s.rows("")) > 0 {
		t.Errorf("a job that is still ready: %d %s", w.Code, w.Body)
	}
}

func TestRemovingADamagedCopyKeepsTheSoundJob(t *testing.T) {
	s := newSite(t, "q")
	id := s.put("a", nil)
	path := filepath.Join(s.q.Dir(), must(s.q.Inspect(t.Context(), id)).Path)
	sound := must(os.ReadFile(path))
	if err := os.Truncate(path, int64(len(sound)-1)); err != nil {
		t.Fatal(err)
	}
	_, _ = s.q.TryLease(t.Context(), 0) // it quarantines the file
	if err := os.WriteFile(path, sound, 0o600); err != nil {
		t.Fatal(err)
	}
	s.shows("tab=quarantine", `name="state" value="quarantine"`)
	s.send(action("do=remove&state=quarantine&job=" + id.String()))
	if job, err := s.q.Inspect(t.Context(), id); err != nil || job.State != core.Ready {
		t.Errorf("the sound job is %v: %v", job.State, err)
	}
}
