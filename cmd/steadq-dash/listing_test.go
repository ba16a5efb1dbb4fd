package main

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
)

// link returns the query of the first link that has this text, or "".
func (s site) link(query, text string) string {
	pattern := regexp.MustCompile(`href="\?([^"]*)"[^>]*>` + regexp.QuoteMeta(html.EscapeString(text)) + `</a>`)
	if found := pattern.FindStringSubmatch(s.page(query)); found != nil {
		return html.UnescapeString(found[1])
	}
	return ""
}

func (s site) lists(query string, want ...core.JobID) {
	s.Helper()
	if got := s.rows(query); !slices.Equal(got, want) {
		s.Errorf("%s lists %v, want %v", query, got, want)
	}
}

func TestPagesHoldEveryJobOnceInOrder(t *testing.T) {
	s := newSite(t, "q")
	var put []core.JobID
	for range scanSize + pageSize + 1 {
		put = append(put, s.put("a", nil))
	}
	for _, first := range []string{"tab=ready", "search=a"} {
		var listed []core.JobID
		for query := first; query != ""; query = s.link(query, "Next") {
			listed = append(listed, s.rows(query)...)
		}
		if !slices.Equal(listed, put) {
			t.Errorf("%s: listed %d jobs of %d, or out of order", first, len(listed), len(put))
		}
		s.shows(first, "1–50 of 551")
		last := s.link(first, "Last")
		s.shows(last, "551–551 of 551")
		s.lists(s.link(last, "First"), put[:pageSize]...)
	}
	s.lists("page=-1", put[len(put)-pageSize:]...)
	s.shows("page=13", "past the end")
}

func TestSearchCoversEveryState(t *testing.T) {
	s := newSite(t, "q")
	const orderNumber = "5f1c0de5f1c0de5f1c0de5f1c0de5f1c"
	failed := s.dead("", "Disk quota exceeded", nil)
	done := s.put("order "+orderNumber, nil)
	if err := must(s.q.TryLease(t.Context(), 0)).Ack(); err != nil {
		t.Fatal(err)
	}
	byID := s.put("", nil)
	for search, id := range map[string]core.JobID{
		"disk QUOTA":                   failed,
		orderNumber:                    done,
		"needle":                       s.put(strings.Repeat("x", 4000)+"needle", nil),
		"order-7":                      s.put("", &core.JobOptions{Key: "order-7", Delay: 1 << 50}),
		"nightly":                      s.put("", &core.JobOptions{Group: "nightly"}),
		"tenant=5":                     s.put("", &core.JobOptions{Metadata: core.Metadata{"tenant": core.Int(5)}}),
		strings.ToUpper(shortID(byID)): byID,
		byID.String():                  byID,
	} {
		s.lists("search="+url.QueryEscape(search), id)
	}
	s.shows("search=absent", "No job matches")
	s.shows("search=needle&tab=dead", "No job in this state matches")
}

func TestAGroupsLinksLeadToThatGroupAlone(t *testing.T) {
	s := newSite(t, "q")
	member := s.dead("", "no", &core.JobOptions{Group: "batch-1"})
	s.dead("batch-1", "no", &core.JobOptions{Group: "batch-10"})
	followers := []core.JobID{s.put("", &core.JobOptions{After: "batch-1"}), s.put("", &core.JobOptions{After: "batch-1"})}
	s.put("", &core.JobOptions{After: "batch-10"})
	s.lists(s.link("tab=groups", "batch-1"), member)
	s.lists(s.link("tab=groups", "1"), member)
	s.lists(s.link("tab=groups", "2"), followers...)
}

func TestDeadJobsAreGroupedByCause(t *testing.T) {
	s := newSite(t, "q")
	var timedOut []core.JobID
	for i := range 3 {
		timedOut = append(timedOut, s.dead("", fmt.Sprintf("order %d timed out", 1000+i), nil))
	}
	other := s.dead("", "<no> such\r\nuser", nil)
	s.lists(s.link("tab=dead", "order … timed out"), timedOut...)
	s.lists(s.link("tab=dead", `<no> such\r\nuser`), other)
	if page := s.page("tab=dead"); !regexp.MustCompile(`(?s)<b>3</b>.*timed out</a>.*<b>1</b>`).MatchString(page) {
		t.Errorf("the commonest cause is not first, with its count:\n%s", page)
	}
}

func TestCauseOf(t *testing.T) {
	for _, c := range []struct{ payload, err, want string }{
		{"a.png\n", "exit status 3: cannot open a.png", "exit status 3: cannot open …"},
		{"", "GET /users/42: HTTP 503", "GET /users/…: HTTP 503"},
		{"", "no row 0b9e-77aa-c1 after 1.5s", "no row … after ….…"},
		{"err", "an error", "an error"},
	} {
		job := found{core.Job{Preview: []byte(c.payload)}, []core.Failure{{Error: c.err}}}
		if got := causeOf(job); got != c.want {
			t.Errorf("%q: got %q, want %q", c.err, got, c.want)
		}
	}
	buried := found{core.Job{State: core.Dead, Attempt: 2, DeadReason: core.AdministrativeBury},
		[]core.Failure{{Attempt: 1, Error: "an earlier error"}}}
	if got := causeOf(buried); got != "administrative_bury" {
		t.Errorf("a job that was buried by hand: %q", got)
	}
}
