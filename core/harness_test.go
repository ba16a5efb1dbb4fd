package core_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// rig is the real kernel with clocks that a test can move and barriers that it can fail.
type rig struct {
	fslinux.System
	t   *testing.T
	dir string
	q   *core.Queue

	wall, boot atomic.Int64 // added to the clocks
	noInotify  bool
	fileLimit  int
	onSync     atomic.Pointer[func(fslinux.Info) error]
}

func (r *rig) Now() time.Time          { return r.System.Now().Add(time.Duration(r.wall.Load())) }
func (r *rig) Boottime() time.Duration { return r.System.Boottime() + time.Duration(r.boot.Load()) }

func (r *rig) FileLimit() int {
	if r.fileLimit != 0 {
		return r.fileLimit
	}
	return r.System.FileLimit()
}

func (r *rig) Watch() (fslinux.Watcher, error) {
	if r.noInotify {
		return nil, errors.New("no inotify instance")
	}
	return r.System.Watch()
}

// Traits asks for the full sequence, so that the barriers are the same wherever the temporary folder is.
func (r *rig) Traits(fslinux.FD) []string { return nil }

// Sync reaches no disk: what a barrier is worth is for the crash tests to show.
func (r *rig) Sync(fd fslinux.FD) error {
	hook := r.onSync.Load()
	if hook == nil {
		return nil
	}
	info, err := r.Stat(fd, "")
	if err != nil {
		return err
	}
	return (*hook)(info)
}

// newRig makes a queue of four shards, and checks it in depth when the test ends.
func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{System: fslinux.Kernel(), t: t, dir: filepath.Join(t.TempDir(), "q")}
	r.q = must(core.Init(r.dir, &core.InitOptions{Shards: 4, AllowUnsupportedFS: true, System: r}))
	t.Cleanup(func() {
		r.ok(r.q.Close())
		r.onSync.Store(nil)
		r.checkDeeply()
	})
	return r
}

func (r *rig) checkDeeply() {
	found := func(f core.Finding) {
		if !f.Warning {
			r.t.Errorf("fsck: %+v", f)
		}
	}
	_, err := core.Fsck(context.Background(), r.dir, &core.FsckOptions{Deep: true, System: r, Found: found})
	r.ok(err)
}

// must is for calls whose failure is not what a test is about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) fails(err, kind error) {
	r.t.Helper()
	if !errors.Is(err, kind) {
		r.t.Fatalf("got error %v, want %v", err, kind)
	}
}

func (r *rig) pass(d time.Duration) {
	r.wall.Add(int64(d))
	r.boot.Add(int64(d))
}

// another opens a second handle, as another process would.
func (r *rig) another() *core.Queue {
	q := must(core.Open(r.dir, &core.OpenOptions{System: r}))
	r.t.Cleanup(func() { q.Close() })
	return q
}

func (r *rig) put(payload string, options core.JobOptions) core.JobID {
	r.t.Helper()
	id, err := r.q.Enqueue(r.t.Context(), []byte(payload), &options)
	r.ok(err)
	return id
}

func payloadOf(l *core.Lease) string { return string(must(io.ReadAll(l.Payload()))) }

func (r *rig) lease(want string) *core.Lease {
	r.t.Helper()
	l, err := r.q.TryLease(r.t.Context(), time.Minute)
	r.ok(err)
	if got := payloadOf(l); got != want {
		r.t.Fatalf("leased %.40q, want %.40q", got, want)
	}
	return l
}

func (r *rig) empty() {
	r.t.Helper()
	l, err := r.q.TryLease(r.t.Context(), time.Minute)
	if err == nil {
		r.t.Fatalf("leased %q, want an empty queue", payloadOf(l))
	}
	r.fails(err, core.ErrEmpty)
}

func (r *rig) drain(want ...string) {
	r.t.Helper()
	for _, payload := range want {
		r.ok(r.lease(payload).Ack())
	}
	r.empty()
}

func (r *rig) job(id core.JobID, want core.State) core.Job {
	r.t.Helper()
	job, err := r.q.Inspect(r.t.Context(), id)
	r.ok(err)
	if job.State != want {
		r.t.Fatalf("job is %s, want %s", job.State, want)
	}
	return job
}

func (r *rig) files(pattern string) []string {
	return must(filepath.Glob(filepath.Join(r.dir, pattern)))
}

func (r *rig) hookSync(hook func(fslinux.Info) error) { r.onSync.Store(&hook) }

// failSyncOf makes the next barrier of a directory fail.
func (r *rig) failSyncOf(dir string, failure error) {
	target := must(r.Stat(fslinux.CWD, filepath.Join(r.dir, dir)))
	var spent atomic.Bool
	r.hookSync(func(info fslinux.Info) error {
		if info.Inode == target.Inode && !spent.Swap(true) {
			return failure
		}
		return nil
	})
}

func (r *rig) unknown(err error) core.Ticket {
	r.t.Helper()
	unknown, ok := errors.AsType[*core.UnknownOutcomeError](err)
	if !ok {
		r.t.Fatalf("got error %v, want an unknown outcome", err)
	}
	return must(core.ParseTicket(must(unknown.Ticket.MarshalJSON())))
}

func (r *rig) resolves(t core.Ticket, want core.Observation) {
	r.t.Helper()
	got, err := r.q.Resolve(r.t.Context(), t, &core.ResolveOptions{Stabilize: true})
	if r.ok(err); got.Observed != want {
		r.t.Fatalf("resolved as %+v, want %s", got, want)
	}
}
