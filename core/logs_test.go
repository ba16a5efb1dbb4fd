package core_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

func (r *rig) log(id core.JobID, options core.LogOptions) string {
	return contentsOf(r.q.OpenLog(r.t.Context(), id, &options))
}

func TestALogKeepsItsEnd(t *testing.T) {
	const kept = 50_000
	r := newRig(t)
	r.configure(func(c *core.Config) { c.MaxLog = kept })
	id := r.put("noisy", core.JobOptions{})
	l, random := r.lease("noisy"), rand.NewChaCha8([32]byte{})
	var all []byte
	for _, size := range []int{0, 10, kept - 10, 1, 40_000, 200_000, 7} {
		piece := make([]byte, size)
		must(random.Read(piece))
		must(l.LogWriter().Write(piece))
		all = append(all, piece...)
		want := string(all)
		if dropped := len(all) - kept; dropped > 0 {
			want = fmt.Sprintf("[steadq: %d bytes are not kept]\n%s", dropped, all[dropped:])
		}
		if got := r.log(id, core.LogOptions{}); got != want {
			t.Fatalf("after %d bytes the log has %d, and begins %.50q", len(all), len(got), got)
		}
		if got := r.log(id, core.LogOptions{Tail: 9}); got != string(all[max(len(all)-9, 0):]) {
			t.Fatalf("after %d bytes the tail is %q", len(all), got)
		}
	}
	if size := must(r.Stat(fslinux.CWD, r.files("ext/output/logs/*/*")[0])).Size; size > 2*kept {
		t.Errorf("the file has %d bytes", size)
	}
}

func TestFollowingALog(t *testing.T) {
	r := newRig(t)
	id := r.put("job", core.JobOptions{MaxAttempts: 20})
	_, err := r.q.OpenLog(t.Context(), id, nil)
	r.fails(err, core.ErrNotFound)
	follower := must(r.q.OpenLog(t.Context(), id, &core.LogOptions{Follow: true}))
	write := func(l *core.Lease, text string) {
		t.Helper()
		fmt.Fprint(l.LogWriter(), text)
		got := make([]byte, len(text))
		if must(io.ReadFull(follower, got)); string(got) != text {
			t.Fatalf("followed %q, want %q", got, text)
		}
	}
	l := r.lease("job")
	write(l, "released,")
	r.ok(l.Release())
	l = r.lease("job")
	write(l, "first,")
	r.ok(l.Retry())
	r.ok(r.lease("job").Retry()) // which has no log
	if got := r.log(id, core.LogOptions{}); got != "released,first," {
		t.Errorf("the latest log is %q", got)
	}
	l = r.lease("job")
	write(l, "third,")
	fmt.Fprint(l.LogWriter(), "last")
	r.ok(l.Ack())
	if rest := contentsOf(follower, nil); rest != "last" {
		t.Errorf("the rest is %q", rest)
	}
}

func TestOnlyTheLastAttemptsKeepLogs(t *testing.T) {
	r := newRig(t)
	id := r.put("job", core.JobOptions{MaxAttempts: 12})
	for attempt := 1; attempt <= 12; attempt++ {
		l := r.lease("job")
		fmt.Fprint(l.LogWriter(), attempt)
		r.ok(l.Retry())
	}
	r.keepHouse()
	r.hasFiles("ext/output/logs/*/*", 10)
	if got := r.log(id, core.LogOptions{Attempt: 3}) + r.log(id, core.LogOptions{Follow: true}); got != "312" {
		t.Errorf("got %q", got)
	}
	r.ok(r.q.Remove(t.Context(), id))
	r.hasFiles("ext/output/logs/*/*", 0)
}

func TestLogsAndProgressRunNoBarrier(t *testing.T) {
	r := newRig(t)
	r.put("job", core.JobOptions{})
	l := r.lease("job")
	r.hookSync(func(fslinux.Info) error {
		t.Error("a barrier was run")
		return nil
	})
	for i := range 3 {
		fmt.Fprint(l.LogWriter(), i)
		r.ok(l.SetProgress(float64(i)/2, strings.Repeat("x", 1024)))
	}
	r.fails(l.SetProgress(1.01, ""), core.ErrInvalid)
	r.fails(l.SetProgress(0, strings.Repeat("x", 1025)), core.ErrInvalid)
	r.onSync.Store(nil)
}
