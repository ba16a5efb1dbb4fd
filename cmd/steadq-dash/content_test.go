package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
)

func (s site) download(part string, id core.JobID) *httptest.ResponseRecorder {
	return s.send(httptest.NewRequest("GET", "/TOKEN/download/"+part+"?job="+id.String(), nil))
}

func TestPayloadsAreShownAndDownloaded(t *testing.T) {
	s := newSite(t, "q")
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	for payload, want := range map[string]string{
		`{"a":[1e999,12345678901234567890]}`:     "{\n  &#34;a&#34;: [\n    1e999,\n    12345678901234567890\n",
		`{"cut":`:                                "{&#34;cut&#34;:</pre>",
		deep:                                     deep,
		strings.Repeat("x", 100_000) + "the end": "xthe end</pre>",
		"<html>\xff" + strings.Repeat("x", shownBytes): "This is the first 256 KiB",
	} {
		id := s.put(payload, &core.JobOptions{ContentType: "text/html"})
		s.shows("job="+id.String(), want, `href="download/payload?job=`+id.String())
		w := s.download("payload", id)
		header := w.Header()
		if w.Body.String() != payload || header.Get("Content-Type") != "application/octet-stream" ||
			!strings.HasPrefix(header.Get("Content-Disposition"), "attachment;") ||
			header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%.20q came as %.20q with %v", payload, w.Body, header)
		}
	}
	if w := s.download("payload", core.JobID{1}); w.Code != http.StatusNotFound {
		t.Errorf("a job that does not exist: %d", w.Code)
	}
	if w := s.download("other", core.JobID{1}); w.Code != http.StatusBadRequest {
		t.Errorf("a part that does not exist: %d", w.Code)
	}
}

func TestADamagedPayloadIsNeverShownAsSound(t *testing.T) {
	s := newSite(t, "q")
	for _, padding := range []int{0, 2 * shownBytes} {
		id := s.put("pay 100"+strings.Repeat("0", padding), nil)
		file := must(os.ReadFile(s.file(id)))
		file[len(file)-1] = '9'
		if err := os.WriteFile(s.file(id), file, 0o600); err != nil {
			t.Fatal(err)
		}
		if page := s.page("job=" + id.String()); !strings.Contains(page, "is damaged") || strings.Contains(page, "pay 10") {
			t.Errorf("with %d bytes more:\n%.5000s", padding, page)
		}
		if w := s.download("payload", id); w.Code != http.StatusConflict {
			t.Errorf("the download gives %d", w.Code)
		}
	}
	if page := s.page(""); !strings.Contains(page, "The file is damaged") || strings.Contains(page, "pay 109") {
		t.Errorf("the list shows the short payload:\n%s", page)
	}
}
