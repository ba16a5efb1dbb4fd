package main

import (
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestSchedulesAndTheirJobs(t *testing.T) {
	s := newSite(t, "q")
	for _, schedule := range []core.Schedule{
		{Name: "<night>", Cron: "30 2 * * *", TZ: "Europe/Berlin"}, {Name: "<night>s", Every: time.Hour},
	} {
		if _, _, err := s.q.AddSchedule(t.Context(), schedule); err != nil {
			t.Fatal(err)
		}
	}
	s.shows("tab=schedules", "<code>30 2 * * *</code> Europe/Berlin", "every 1h", "Idle.")
	fired := must(s.q.FireSchedule(t.Context(), "<night>"))
	must(s.q.FireSchedule(t.Context(), "<night>s"))
	s.lists(s.link("tab=schedules", "<night>"), fired)
	s.shows("job="+fired.String(), "&lt;night&gt;</a>, for ")
}

func TestARunningJobShowsItsProgressAndLog(t *testing.T) {
	s := newSite(t, "q")
	id := s.put("", nil)
	var log io.Writer
	s.hold(func(task *core.Task) {
		log = task.LogWriter()
		must(io.WriteString(log, "<first>\x1b\n"))
		if err := task.SetProgress(0.4, "<half>"); err != nil {
			t.Error(err)
		}
	})
	s.shows("tab=leased", "40.0% &lt;half&gt;")
	s.shows("job="+id.String(), `<progress value="0.4"`, `&lt;first&gt;\x1b`)
	must(io.WriteString(log, "second\n"))
	s.expire()
	s.shows("job="+id.String(), "\nsecond\n")
}

func TestAResultIsShownAndDownloaded(t *testing.T) {
	s := newSite(t, "q")
	id := s.put("", nil)
	lease := must(s.q.TryLease(t.Context(), 0))
	if w := s.download("result", id); w.Code != http.StatusNotFound {
		t.Errorf("before the ack: %d %s", w.Code, w.Body)
	}
	const result = `{"sum":3}`
	must(io.WriteString(lease.ResultWriter(), result))
	if err := lease.Ack(); err != nil {
		t.Fatal(err)
	}
	s.shows("job="+id.String(), "<h2>Result</h2>", "&#34;sum&#34;: 3")
	s.says(s.download("result", id).Body.String(), result)
}

func TestJobsBehindADeadOneInTheirOrder(t *testing.T) {
	s := newSite(t, "q")
	ordered := &core.JobOptions{OrderKey: "<7>"}
	head, next := s.dead("", "no", ordered), s.put("", ordered)
	s.claimsNothing()
	s.shows("tab=delayed", "Stuck.", "1 by their order", `an earlier job of <span class="mono">&lt;7&gt;`)
	s.lists(s.link("job="+next.String(), "<7>"), head, next)
	s.says(s.ask("", "do=remove"+picked("dead", head)).Warning, "later jobs with the same order key")
}

func TestWaitingForARateIsShownAndIsNoTrouble(t *testing.T) {
	s := newSite(t, "q")
	limited := &core.JobOptions{RateKey: "api", Rate: core.Rate{Count: 1, Per: time.Hour}}
	s.put("", limited)
	waiting := s.put("", limited)
	s.ackNext()
	s.claimsNothing()
	err := s.q.Configure(t.Context(), func(c *core.Config) { c.Rate = core.Rate{Count: 5000, Per: time.Minute} })
	if err != nil {
		t.Fatal(err)
	}
	s.shows("tab=delayed", "Idle.", `the rate of <span class="mono">api`, "limited to 5,000 in 1m")
	s.shows("job="+waiting.String(), "1 in 1h for")
}

// claimsNothing lets the rules set aside the jobs that they hold back.
func (s site) claimsNothing() {
	s.Helper()
	if _, err := s.q.TryLease(s.Context(), 0); !errors.Is(err, core.ErrEmpty) {
		s.Fatal(err)
	}
}
