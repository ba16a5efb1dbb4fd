package format

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/names"
)

// A manifest describes the sample queue that the original SteadQ wrote.
type manifest struct {
	QueueID names.QueueID `json:"queue_id"`
	Shards  uint32
	Jobs    []struct {
		ID            names.JobID `json:"job_id"`
		State         string
		ContentType   string `json:"content_type"`
		PayloadLength uint64 `json:"payload_length"`
		PayloadDigest Digest `json:"payload_sha256"`
	}
	Jitter []struct {
		ID      names.JobID `json:"job_id"`
		Attempt uint32
		Base    uint64 `json:"base_ms"`
		Cap     uint64 `json:"cap_ms"`
		Delay   uint64 `json:"delay_ms"`
	}
}

// loadSample returns the manifest, and the queue's files by their path from its root.
func loadSample(t *testing.T) (m manifest, files map[string][]byte) {
	dir := os.Getenv("STEADQ_INTEROP_DIR")
	if dir == "" {
		t.Skip("STEADQ_INTEROP_DIR does not name a folder with the original's sample queue")
	}
	err := json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "manifest.json"))), &m)
	if err != nil || len(m.Jobs) == 0 || len(m.Jitter) == 0 {
		t.Fatalf("no manifest: %v", err)
	}
	packed := must(os.ReadFile(filepath.Join(dir, "sample-queue.tar.gz")))
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(packed))))
	files = map[string][]byte{}
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return m, files
		}
		if must(entry, err).Typeflag == tar.TypeReg {
			files[strings.TrimPrefix(entry.Name, "queue/")] = must(io.ReadAll(archive))
		}
	}
}

func TestInteropJitter(t *testing.T) {
	m, _ := loadSample(t)
	for _, c := range m.Jitter {
		if got := RetryDelay(m.QueueID, c.ID, c.Attempt, c.Base, c.Cap, true); got != c.Delay {
			t.Errorf("got %d for %+v", got, c)
		}
	}
}

func TestInteropRecordsEncodeBackTheSame(t *testing.T) {
	_, files := loadSample(t)
	seen := map[Kind]bool{}
	for path, b := range files {
		kind := KindOf(b)
		if kind == KindUnknown {
			continue
		}
		seen[kind] = true
		if again, err := recode(kind, b); !bytes.HasPrefix(b, again) || err != nil {
			t.Errorf("%s is written back as %x, %v", path, again, err)
		}
		if h, e, err := DecodeEnvelope(b); err == nil && !bytes.Equal(must(e.Encode()), b[HeaderSize:][:h.ExtensionLength]) {
			t.Errorf("%s: the extension is written back as %x", path, must(e.Encode()))
		}
	}
	if len(seen) != 4 {
		t.Errorf("the sample has only the kinds %v", seen)
	}
}

func TestInteropJobsMatchTheManifest(t *testing.T) {
	m, files := loadSample(t)
	q := must(DecodeQueue(files["FORMAT"]))
	if q.Queue != m.QueueID || q.Shards != m.Shards {
		t.Fatalf("FORMAT is %+v", q)
	}
	type object struct {
		names.Name
		data []byte
	}
	found := map[names.JobID]object{}
	for text, data := range files {
		path := names.SplitPath(text)
		if id, reason, ok := names.ParseQuarantineFile(path.File); ok && names.QuarantinePath(id, reason) == path {
			found[must(DecodeHeader(data)).ID] = object{names.Name{State: names.Quarantine}, data}
		} else if name, err := q.Parse(path); err == nil && q.Path(name) == path {
			found[name.ID] = object{name, data}
		} else if text != "FORMAT" && path.Dir != "control" {
			t.Errorf("%s is not a path that we would write: %v", text, err)
		}
	}
	for _, want := range m.Jobs {
		o := found[want.ID]
		if !strings.HasPrefix(want.State, o.State.String()) ||
			o.State == names.Dead && !strings.Contains(want.State, o.Reason.String()) {
			t.Fatalf("got %+v, want %+v", o.Name, want)
		}
		if KindOf(o.data) == KindReceipt {
			r := must(DecodeReceipt(o.data))
			bucketStart := uint64(o.Bucket) * q.TerminalWidth
			if r != (Receipt{want.ID, r.EnvelopeDigest, o.Attempt, o.Token, bucketStart, want.PayloadLength}) {
				t.Errorf("got %+v under the name %+v", r, o.Name)
			}
			continue
		}
		h, e, err := DecodeEnvelope(o.data)
		if err != nil || h.ID != want.ID || h.PayloadLength != want.PayloadLength ||
			h.PayloadDigest != want.PayloadDigest || e.ContentType != want.ContentType {
			t.Fatalf("got %+v, %+v, %v, want %+v", h, e, err, want)
		}
		intact := sha256.Sum256(o.data[HeaderSize+h.ExtensionLength:]) == h.PayloadDigest
		if intact == (o.State == names.Quarantine) {
			t.Errorf("%s is %s, and its payload is intact: %v", want.ID, o.State, intact)
		}
	}
}
