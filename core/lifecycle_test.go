package core_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/steadq-go/steadq/core"
)

func TestEveryFieldComesBack(t *testing.T) {
	r := newRig(t)
	options := core.JobOptions{
		ContentType: "text/plain", MaxAttempts: 7, Priority: -3, NotBefore: time.Unix(1000, 5), Timeout: time.Minute,
		Metadata:   core.Metadata{"a": core.Text("é"), "b": core.Int(-1), "c": core.Bool(true), "d": core.Bytes([]byte{0})},
		ProducerID: "me", TraceContext: []byte{1, 2}, Key: "k", KeyTTL: -1, LimitKey: "l", Limit: 2,
	}
	id := r.put("hello", options)
	job := r.lease("hello").Job()
	got := core.JobOptions{
		ContentType: job.ContentType, MaxAttempts: job.MaxAttempts, Priority: job.Priority, NotBefore: job.NotBefore,
		Timeout: job.Timeout, Metadata: job.Metadata, ProducerID: job.ProducerID, TraceContext: job.TraceContext,
		Key: job.Key, KeyTTL: job.KeyTTL, LimitKey: job.LimitKey, Limit: job.Limit,
	}
	if diff := cmp.Diff(options, got, cmp.Comparer(func(a, b core.Value) bool { return a == b })); diff != "" {
		t.Error(diff)
	}
	if job.ID != id || job.Attempt != 1 || job.Generation != 1 || job.Size != 5 {
		t.Errorf("got %+v", job)
	}
}

func TestPayloadsOfEverySizeAreExact(t *testing.T) {
	r := newRig(t)
	const envelope, small, chunk = 156, 8 << 10, 512 << 10
	for _, size := range []int{0, 1, small - envelope, small - envelope + 1, chunk - envelope - 1, chunk - envelope,
		chunk - envelope + 1, 2*chunk - envelope, 3*chunk + 7} {
		payload := make([]byte, size)
		must(rand.NewChaCha8([32]byte{}).Read(payload))
		must(r.q.EnqueueReader(t.Context(), iotest.HalfReader(bytes.NewReader(payload)), nil))
		l := r.lease(string(payload))
		if tail := make([]byte, size/3); size > 1 &&
			(must(l.Payload().ReadAt(tail, int64(size/2))) != len(tail) || !bytes.HasPrefix(payload[size/2:], tail)) {
			t.Errorf("size %d: ReadAt gave other bytes", size)
		}
		r.ok(l.Ack())
	}
}

func TestStreamThatIsCutOffAddsNothing(t *testing.T) {
	r := newRig(t)
	for _, size := range []int{10, 2 << 20} {
		stream := io.MultiReader(bytes.NewReader(make([]byte, size)), iotest.ErrReader(io.ErrUnexpectedEOF))
		_, err := r.q.EnqueueReader(t.Context(), stream, nil)
		r.fails(err, io.ErrUnexpectedEOF)
	}
	if r.empty(); len(r.files("tmp/*/*/*")) != 0 {
		t.Error("a temporary file was left")
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	r := newRig(t)
	for _, options := range []core.JobOptions{
		{ContentType: "é"}, {Delay: time.Second, NotBefore: time.Now()}, {Timeout: -1},
		{Metadata: core.Metadata{"Upper": core.Int(1)}}, {Metadata: core.Metadata{"steadq.key": core.Text("x")}},
		{Key: strings.Repeat("k", 256)}, {Key: "k", Unique: true}, {KeyTTL: time.Second}, {Key: "k",
			KeyTTL: 8 * 24 * time.Hour},
		{Limit: 2}, {LimitKey: "k", Limit: -1}, {LimitKey: "k", Limit: 1001}, {Group: "g", After: "g"},
	} {
		_, err := r.q.Enqueue(t.Context(), nil, &options)
		r.fails(err, core.ErrInvalid)
	}
	for _, duration := range []time.Duration{-1, time.Second - 1, 7*24*time.Hour + 1} {
		_, err := r.q.TryLease(t.Context(), duration)
		r.fails(err, core.ErrInvalid)
	}
	r.empty()
}

func TestAckCanBeRepeatedButNothingElse(t *testing.T) {
	r := newRig(t)
	id := r.put("a", core.JobOptions{})
	l := r.lease("a")
	handle := must(l.Handle())
	r.ok(l.Ack())
	path := r.job(id, core.Receipt).Path
	r.ok(l.Ack())
	r.ok(must(r.another().Attach(handle)).Ack())
	for _, err := range []error{l.Retry(), l.Bury(0), l.Release(), l.Renew(0)} {
		r.fails(err, core.ErrLeaseLost)
	}
	if got := r.job(id, core.Receipt).Path; got != path {
		t.Errorf("the receipt moved from %s to %s", path, got)
	}
}

func TestAttemptsRunOut(t *testing.T) {
	r := newRig(t)
	id := r.put("a", core.JobOptions{MaxAttempts: 2})
	for range 3 {
		r.ok(r.lease("a").Release())
	}
	r.ok(r.lease("a").Retry())
	r.ok(r.lease("a").RetryAfter(time.Hour))
	if job := r.job(id, core.Dead); job.DeadReason != core.AttemptsExhausted || job.Attempt != 2 {
		t.Errorf("got %+v", job)
	}
}

func TestBury(t *testing.T) {
	r := newRig(t)
	id := r.put("a", core.JobOptions{})
	l := r.lease("a")
	r.fails(l.Bury(5), core.ErrInvalid)
	r.ok(l.Bury(0x123))
	if reason := r.job(id, core.Dead).DeadReason; reason != 0x123 {
		t.Errorf("reason %v", reason)
	}
}

func TestBackoffDoubles(t *testing.T) {
	r := newRig(t)
	id := r.put("a", core.JobOptions{MaxAttempts: 9})
	for _, top := range []time.Duration{time.Hour, 2 * time.Hour, 3 * time.Hour} {
		before := r.Now()
		r.ok(r.lease("a").RetryBackoff(core.Backoff{Base: time.Hour, Max: 3 * time.Hour}))
		if due := r.job(id, core.Delayed).NotBefore; due.Before(before.Add(top/2)) || due.After(r.Now().Add(top)) {
			t.Errorf("due after %v, want the upper half of %v", due.Sub(before), top)
		}
		r.empty()
		r.pass(top)
	}
}

func TestExpiredLeaseCountsUntilItIsReaped(t *testing.T) {
	r := newRig(t)
	r.put("a", core.JobOptions{})
	first := r.lease("a")
	r.pass(2 * time.Minute)
	r.ok(first.Renew(time.Minute))
	r.empty()
	r.pass(2 * time.Minute)
	second := r.lease("a")
	for _, err := range []error{first.Ack(), first.Renew(0), first.Retry(), first.Bury(0), first.Release(),
		first.Verify()} {
		r.fails(err, core.ErrLeaseLost)
	}
	r.ok(second.Ack())
	r.fails(first.Ack(), core.ErrLeaseLost)
}

func TestHandleOutlivesARenewal(t *testing.T) {
	r := newRig(t)
	r.put("a", core.JobOptions{})
	l := r.lease("a")
	handle := must(l.Handle())
	r.ok(l.Renew(0))
	attached := must(r.another().Attach(handle))
	if got := payloadOf(attached); got != "a" {
		t.Errorf("payload %q", got)
	}
	r.ok(attached.Ack())
	_, err := newRig(t).q.Attach(handle)
	r.fails(err, core.ErrInvalid)
}

func TestCorruptJobIsQuarantinedAndTheNextDelivered(t *testing.T) {
	damage := map[string]func([]byte) []byte{
		"payload_corrupt":  func(b []byte) []byte { b[len(b)-1]++; return b },
		"envelope_corrupt": func(b []byte) []byte { b[130]++; return b },
	}
	for reason, edit := range damage {
		for _, size := range []int{1, 20_000} {
			r := newRig(t)
			id := r.put(strings.Repeat("x", size), core.JobOptions{})
			r.put("next", core.JobOptions{})
			path := filepath.Join(r.dir, r.job(id, core.Ready).Path)
			r.ok(os.WriteFile(path, edit(must(os.ReadFile(path))), 0))
			r.drain("next")
			if got := r.job(id, core.Quarantine).QuarantineReason.String(); got != reason {
				t.Errorf("quarantined as %s, want %s", got, reason)
			}
		}
	}
}

func TestAckVerifiesAgain(t *testing.T) {
	r := newRig(t)
	id := r.put("a", core.JobOptions{})
	l := r.lease("a")
	path := filepath.Join(r.dir, l.Job().Path)
	r.ok(os.WriteFile(path, bytes.Replace(must(os.ReadFile(path)), []byte("streama"), []byte("streamb"), 1), 0))
	r.fails(l.Ack(), core.ErrCorrupt)
	r.job(id, core.Quarantine)
}

func TestLeaseID(t *testing.T) {
	r := newRig(t)
	r.put("first", core.JobOptions{})
	id := r.put("later", core.JobOptions{Delay: time.Hour})
	_, err := r.q.LeaseID(t.Context(), id, 0)
	r.fails(err, core.ErrEmpty)
	_, err = r.q.LeaseID(t.Context(), core.JobID{1}, 0)
	r.fails(err, core.ErrNotFound)
	r.pass(time.Hour)
	if got := payloadOf(must(r.q.LeaseID(t.Context(), id, 0))); got != "later" {
		t.Errorf("leased %q", got)
	}
}

func TestCloseEndsWaitsAndFreesEverything(t *testing.T) {
	r := newRig(t)
	descriptors := func() int { return len(must(os.ReadDir("/proc/self/fd"))) }
	r.put(strings.Repeat("x", 20_000), core.JobOptions{})
	before, goroutines := descriptors(), runtime.NumGoroutine()
	q := r.another()
	if now := runtime.NumGoroutine(); now > goroutines {
		t.Errorf("Open started %d goroutines", now-goroutines)
	}
	l, b := must(q.Lease(t.Context(), 0)), q.Batch()
	must(b.Enqueue(t.Context(), nil, nil))
	waited := make(chan error)
	go func() {
		_, err := q.Lease(context.Background(), 0)
		waited <- err
	}()
	r.ok(q.Close())
	r.fails(<-waited, core.ErrClosed)
	r.fails(l.Ack(), core.ErrClosed)
	_, err := b.Commit()
	r.fails(err, core.ErrClosed)
	if after := descriptors(); after > before {
		t.Errorf("%d descriptors are left", after-before)
	}
}

func TestInitAndOpenSayWhatIsThere(t *testing.T) {
	r := newRig(t)
	_, err := core.Init(r.dir, nil)
	r.fails(err, core.ErrExists)
	_, err = core.Open(t.TempDir(), nil)
	r.fails(err, core.ErrNotQueue)
	_, err = core.Open(filepath.Join(r.dir, "absent"), nil)
	r.fails(err, os.ErrNotExist)
	_, err = core.Init(t.TempDir(), &core.InitOptions{Shards: 3})
	r.fails(err, core.ErrInvalid)
}
