package main

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func (s site) post(query, body string) (answer reply) {
	s.Helper()
	if err := json.Unmarshal(s.send(form("/TOKEN/action?"+query, body)).Body.Bytes(), &answer); err != nil {
		s.Fatal(err)
	}
	return answer
}

func (s site) ask(query, body string) *question {
	s.Helper()
	answer := s.post(query, body)
	if answer.Question == nil {
		s.Fatalf("%s asks nothing, and says %q", body, answer.Message)
	}
	return answer.Question
}

func (s site) agree(q *question) string { return s.post("", "do=agree&question="+q.ID).Message }

func (s site) says(got, want string) {
	s.Helper()
	if !strings.Contains(got, want) {
		s.Errorf("got %q, want %q", got, want)
	}
}

func picked(state string, ids ...core.JobID) (fields string) {
	for _, id := range ids {
		fields += "&pick=" + id.String() + ":" + state
	}
	return fields
}

func (s site) ackNext() {
	s.Helper()
	if err := must(s.q.TryLease(s.Context(), 0)).Ack(); err != nil {
		s.Fatal(err)
	}
}

func TestAJobThatRanMeanwhileIsNotReportedAsRemoved(t *testing.T) {
	s := newSite(t, "q")
	ran := s.put("a", nil)
	s.shows("", `name="pick" value="`+ran.String()+`:ready"`)
	asked := s.ask("", "do=remove"+picked("ready", ran))
	s.ackNext()
	s.says(s.agree(asked), "nothing was changed")
	s.says(s.post("", "do=remove"+picked("ready", ran)).Message, "nothing was changed")

	asked = s.ask("", "do=remove"+picked("ready", s.put("b", nil)))
	s.says(s.agree(asked), "Removed job")
	s.says(s.agree(asked), "has been answered")
	if s.count(core.Ready) != 0 || s.count(core.Receipt) != 1 {
		t.Errorf("the queue has %v", must(s.q.Counts(t.Context())))
	}
}

func TestRemovingADamagedCopyKeepsTheSoundJob(t *testing.T) {
	s := newSite(t, "q")
	id := s.put("a", nil)
	path := s.file(id)
	sound := must(os.ReadFile(path))
	if err := os.Truncate(path, int64(len(sound)-1)); err != nil {
		t.Fatal(err)
	}
	_, _ = s.q.TryLease(t.Context(), 0) // it quarantines the file
	if err := os.WriteFile(path, sound, 0o600); err != nil {
		t.Fatal(err)
	}
	s.says(s.post("", "do=remove"+picked("quarantine", id)).Message, "nothing was changed")
	s.says(s.agree(s.ask("tab=quarantine", "do=remove-all")), "Removed job")
	if s.count(core.Ready) != 1 || s.count(core.Quarantine) != 0 {
		t.Errorf("the queue has %v", must(s.q.Counts(t.Context())))
	}
}

func TestAllThatMatchAreThoseThatWereCounted(t *testing.T) {
	s := newSite(t, "q")
	s.dead("", "timeout", nil)
	gone := s.dead("", "timeout", nil)
	s.dead("", "timeout", nil)
	other := s.dead("", "refused", nil)
	asked := s.ask(s.link("tab=dead", "timeout"), "do=requeue-all")
	s.says(asked.Text, "Requeue 3 jobs (dead)?")
	late := s.dead("", "timeout", nil)
	if err := s.q.Remove(t.Context(), gone); err != nil {
		t.Fatal(err)
	}
	s.says(s.agree(asked), "Requeued 2 of 3 jobs. The others had moved on.")
	s.lists("tab=dead", other, late)
}

func TestASelectionAcrossStates(t *testing.T) {
	s := newSite(t, "q")
	s.put("mine", nil)
	s.ackNext()
	dead, kept := s.dead("mine", "no", nil), s.dead("mine", "no", nil)
	later := s.put("mine", &core.JobOptions{Delay: time.Hour})
	asked := s.ask("search=mine", "do=remove-all")
	s.says(asked.Text, "Delete 3 jobs (2 dead, 1 delayed)?")
	s.says(asked.Warning, "leaves out 1 job")
	s.says(s.agree(s.ask("", "do=remove"+picked("dead", dead)+picked("delayed", later))), "Removed 2 jobs.")
	s.lists("tab=dead", kept)
}

func TestRemovingAGroupsLastMemberWarns(t *testing.T) {
	s := newSite(t, "q")
	member := &core.JobOptions{Group: "parts"}
	dead, ready := s.dead("run 7", "no", member), s.put("run 7", member)
	s.put("run 7", &core.JobOptions{After: "parts"})
	if asked := s.ask("", "do=remove"+picked("dead", dead)); asked.Warning != "" {
		t.Errorf("while a member is left: %q", asked.Warning)
	}
	if asked := s.ask("search=run+7", "do=remove-all"); asked.Warning != "" {
		t.Errorf("when the follower goes too: %q", asked.Warning)
	}
	const warning = "This completes group parts, so 1 job that waited for it will start."
	s.says(s.ask("", "do=remove"+picked("dead", dead)+picked("ready", ready)).Warning, warning)

	s.agree(s.ask("", "do=remove"+picked("dead", dead)))
	if err := os.Truncate(s.file(ready), 100); err != nil {
		t.Fatal(err)
	}
	s.claimsNothing()
	asked := s.ask("", "do=remove"+picked("quarantine", ready))
	s.says(asked.Warning, warning)
	s.agree(asked)
	s.ackNext()
}

func TestRunNowGoesBeforeTheBacklog(t *testing.T) {
	s := newSite(t, "q")
	later, backlog := s.put("", &core.JobOptions{Delay: time.Hour}), s.put("", nil)
	s.says(s.post("job="+later.String(), "do=requeue"+picked("delayed", later)).Message, "is ready")
	s.lists("tab=ready", later, backlog)
	if first := must(s.q.TryLease(t.Context(), 0)).Job().ID; first != later {
		t.Errorf("job %s ran first", first)
	}
}

func TestARequeuedJobsOldAddressLeadsToIt(t *testing.T) {
	s := newSite(t, "q")
	old := s.dead("", "no", nil)
	second := must(s.q.Requeue(t.Context(), old, nil))
	s.kill("no")
	latest := must(s.q.Requeue(t.Context(), second, nil))
	var to string
	for to == "" && !t.Failed() {
		w := s.send(httptest.NewRequest("GET", "/TOKEN/?job="+old.String(), nil))
		if to = w.Header().Get("Location"); to == "" {
			s.says(w.Body.String(), "aria-busy")
		}
	}
	s.says(to, "/TOKEN/?job="+latest.String())
	s.lists("search="+old.String(), latest)
}

func TestStoppingAJobHitsOnlyTheAttemptThatWasShown(t *testing.T) {
	s := newSite(t, "q")
	id := s.put("", nil)
	running := s.hold(func(*core.Task) {})
	shown := regexp.MustCompile(`name="pick" value="(\d+)"`).FindStringSubmatch(s.page("tab=leased"))[1]
	asked := s.ask("job="+id.String(), "do=cancel&pick="+shown)
	if err := s.q.Release(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	<-running
	s.says(s.agree(asked), "is over")
	s.says(s.post("job="+id.String(), "do=cancel&pick="+shown).Message, "is over")
	if s.count(core.Leased) != 1 {
		t.Error("the later attempt was stopped")
	}
}

// hold starts a worker whose jobs never end, and waits for its first. The channel tells of each later one.
func (s site) hold(begin func(*core.Task)) <-chan struct{} {
	running, ended := make(chan struct{}, 10), make(chan error)
	go func() {
		ended <- s.q.Work(s.Context(), func(ctx context.Context, task *core.Task) error {
			begin(task)
			running <- struct{}{}
			<-ctx.Done()
			return ctx.Err()
		}, nil)
	}()
	s.Cleanup(func() { <-ended })
	<-running
	return running
}
