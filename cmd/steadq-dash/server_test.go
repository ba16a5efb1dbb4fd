package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

const testToken = "TOKEN"

type site struct {
	*testing.T
	*dashboard
	q *core.Queue
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(t *testing.T, name string) site {
	return serveQueue(t, must(core.Init(filepath.Join(t.TempDir(), name), &core.InitOptions{Shards: 2, Volatile: true})))
}

func serveQueue(t *testing.T, q *core.Queue) site {
	t.Cleanup(func() { q.Close() })
	h := &handle{dir: q.Dir(), queue: q, opened: must(identify(q.Dir()))}
	queues := []*watchedQueue{watch(t.Context(), h)}
	return site{t, &dashboard{token: testToken, queues: queueSet{lone: true, queues: queues}}, q}
}

func (s site) put(payload string, options *core.JobOptions) core.JobID {
	return must(s.q.Enqueue(s.Context(), []byte(payload), options))
}

// kill runs the next job, which fails for good.
func (s site) kill(why string) {
	s.Helper()
	fail := func(context.Context, *core.Task) error { return core.Permanent(errors.New(why)) }
	if err := s.q.Work(s.Context(), fail, &core.WorkOptions{MaxJobs: 1}); err != nil {
		s.Fatal(err)
	}
}

func (s site) dead(payload, why string, options *core.JobOptions) core.JobID {
	id := s.put(payload, options)
	s.kill(why)
	return id
}

func (s site) count(state core.State) int64 { return must(s.q.Counts(s.Context()))[state].Jobs }

func (s site) file(id core.JobID) string {
	return filepath.Join(s.q.Dir(), must(s.q.Inspect(s.Context(), id)).Path)
}

// expire makes the pages show what has been changed behind their back.
func (s site) expire() { s.queues.all()[0].expire() }

func (s site) send(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.handler().ServeHTTP(w, r)
	return w
}

// page returns a page once its scans have ended.
func (s site) page(query string) string {
	s.Helper()
	for {
		w := s.send(httptest.NewRequest("GET", "/"+testToken+"/?"+query, nil))
		if w.Code != http.StatusOK {
			s.Fatalf("%s: %d %s", query, w.Code, w.Body)
		} else if !strings.Contains(w.Body.String(), "aria-busy") {
			return w.Body.String()
		}
	}
}

func (s site) shows(query string, texts ...string) {
	s.Helper()
	page := s.page(query)
	for _, text := range texts {
		if !strings.Contains(page, text) {
			s.Errorf("%s lacks %q:\n%s", query, text, page)
		}
	}
}

var rowID = regexp.MustCompile(`<tr id="job-(\w+)"`)

func (s site) rows(query string) (ids []core.JobID) {
	for _, match := range rowID.FindAllStringSubmatch(s.page(query), -1) {
		ids = append(ids, must(core.ParseJobID(match[1])))
	}
	return ids
}

func form(path, body string) *http.Request {
	r := httptest.NewRequest("POST", path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func action(body string) *http.Request { return form("/"+testToken+"/action", body) }

func TestOnlyMetricsNeedNoToken(t *testing.T) {
	s := newSite(t, "q")
	s.put("secret", nil)
	for _, path := range []string{"/", "/assets/app.js", "/action", "/TOKE/", "/TOKENS/", "/token/", "/metrics/"} {
		w := s.send(httptest.NewRequest("GET", path, nil))
		if w.Code != http.StatusForbidden || strings.Contains(w.Body.String(), testToken) {
			t.Errorf("%s: %d %s", path, w.Code, w.Body)
		}
	}
	if w := s.send(httptest.NewRequest("GET", "/TOKEN", nil)); w.Header().Get("Location") != "/TOKEN/" {
		t.Errorf("without its slash: %d %v", w.Code, w.Header())
	}
	metrics := s.send(httptest.NewRequest("GET", "/metrics", nil)).Body.String()
	if want := fmt.Sprintf("steadq_ready_objects{queue=%q} 1\n", s.q.Dir()); !strings.Contains(metrics, want) {
		t.Errorf("want %s in:\n%s", want, metrics)
	}
}

func TestRefusedWritesChangeNothing(t *testing.T) {
	s := newSite(t, "q")
	with := func(name, value string) *http.Request {
		r := action("do=pause")
		r.Header.Set(name, value)
		return r
	}
	refused := func(name string, r *http.Request, want int) {
		if w := s.send(r); w.Code != want || must(s.q.Stats(t.Context(), nil)).Paused {
			t.Errorf("%s: got %d %s, want %d and no pause", name, w.Code, w.Body, want)
		}
	}
	refused("no token", form("/action", "do=pause"), http.StatusForbidden)
	refused("another site", with("Sec-Fetch-Site", "cross-site"), http.StatusForbidden)
	refused("another port", with("Sec-Fetch-Site", "same-site"), http.StatusForbidden)
	refused("an old browser", with("Origin", "http://other.example"), http.StatusForbidden)
	refused("a link", httptest.NewRequest("GET", "/TOKEN/action?do=pause", nil), http.StatusMethodNotAllowed)
	refused("too large", action("do=pause&x="+strings.Repeat("x", maxRequestBytes)), http.StatusBadRequest)
	refused("no such queue", form("/TOKEN/action?queue=2", "do=pause"), http.StatusBadRequest)
	refused("no job", action("do=remove"), http.StatusConflict)
	s.readOnly = true
	refused("read-only", action("do=pause"), http.StatusForbidden)
	s.put("a", nil)
	if page := s.page(""); strings.Contains(page, `method="post"`) {
		t.Errorf("a read-only page has actions:\n%s", page)
	}

	s.readOnly = false
	if w := s.send(with("Sec-Fetch-Site", "same-origin")); w.Code != http.StatusOK {
		t.Errorf("the page itself: %d %s", w.Code, w.Body)
	}
	s.shows("", "Paused.")
}

func TestBadLinksAreRefused(t *testing.T) {
	s := newSite(t, "q")
	for _, query := range []string{
		"queue=2", "queue=-1", "queue=x", "page=0", "page=201", "page=-201", "search=a&page=-1", "field=x",
		"tab=x", "job=1",
		"search=" + strings.Repeat("x", maxSearchBytes+1),
	} {
		if w := s.send(httptest.NewRequest("GET", "/TOKEN/?"+query, nil)); w.Code != http.StatusBadRequest {
			t.Errorf("%.20s: %d", query, w.Code)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text, shown = "<i>\"\x1b\u202e", `&lt;i&gt;&#34;\x1b\u202e`
	s := newSite(t, text)
	s.queues.lone = false
	id := s.put(text, &core.JobOptions{
		MaxAttempts: 1, Key: text, Group: text, ProducerID: text, Metadata: core.Metadata{"m": core.Text(text)},
	})
	s.put("", &core.JobOptions{After: text})
	err := s.q.Work(t.Context(), func(_ context.Context, task *core.Task) error {
		task.KeepOutput([]byte(text))
		return errors.New(text)
	}, &core.WorkOptions{MaxJobs: 1})
	if err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]int{
		"": 1, "queue=1&tab=dead": 4, "queue=1&tab=delayed": 3, "queue=1&tab=groups": 3, "queue=1&job=" + id.String(): 9,
		"queue=1&search=" + url.QueryEscape(text): 4,
	} {
		if page := s.page(query); strings.Contains(page, "<i>") || strings.Count(page, shown) != want {
			t.Errorf("%s shows the text %d times, want %d, all escaped:\n%s", query, strings.Count(page, shown), want, page)
		}
	}
}

func TestEveryEmptyListSaysSo(t *testing.T) {
	s := newSite(t, "q")
	for _, tab := range tabs {
		s.shows("tab="+tab.Name, `class="empty"`)
	}
	s.shows("job="+strings.Repeat("1", 32), "is not in this queue")
}

// failingBarriers fails as many barriers as it is told to.
type failingBarriers struct {
	fslinux.System
	left atomic.Int64
}

func (f *failingBarriers) Sync(fd fslinux.FD) error {
	if f.left.Add(-1) >= 0 {
		return syscall.EIO
	}
	return f.System.Sync(fd)
}

func TestAnUnknownOutcomeIsResolvedOrReportedAsSuch(t *testing.T) {
	disk := &failingBarriers{System: fslinux.Kernel()}
	s := serveQueue(t, must(core.Init(t.TempDir(), &core.InitOptions{Shards: 1, AllowUnsupportedFS: true, System: disk})))
	later := &core.JobOptions{Delay: time.Hour}
	first, second := s.put("", later), s.put("", later)
	runNow := func(id core.JobID, failures int64) string {
		disk.left.Store(failures)
		defer disk.left.Store(0)
		return s.send(form("/TOKEN/action?job="+id.String(), "do=requeue&pick="+id.String()+":delayed")).Body.String()
	}
	if reply := runNow(first, 1); !strings.Contains(reply, "is ready") {
		t.Errorf("after one failed barrier: %s", reply)
	}
	if reply := runNow(second, 1000); !strings.Contains(reply, "unknown whether") {
		t.Errorf("on a disk that keeps failing: %s", reply)
	}
	if w := s.send(action("do=pause")); w.Code != http.StatusOK {
		t.Errorf("once the disk works again: %s", w.Body)
	}
}

func TestDamageIsShownAndNeverAsEmpty(t *testing.T) {
	s := newSite(t, "q")
	id := s.put("a", nil)
	if err := os.Truncate(s.file(id), 10); err != nil {
		t.Fatal(err)
	}
	s.shows("job="+id.String(), `role="alert"`, "damaged file")
	if _, err := s.q.TryLease(t.Context(), 0); !errors.Is(err, core.ErrEmpty) {
		t.Fatal(err)
	}
	s.expire()
	s.shows("tab=quarantine", "no id")

	s.q.Close()
	s.expire()
	if page := s.page(""); !strings.Contains(page, `role="alert"`) || strings.Contains(page, `class="empty"`) {
		t.Errorf("a queue that cannot be read:\n%s", page)
	}
}
