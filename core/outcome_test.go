package core_test

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// shardDir returns the directory that the handle's next few jobs will go to.
func (r *rig) shardDir() string {
	id := r.put("probe", core.JobOptions{})
	dir := filepath.Dir(r.job(id, core.Ready).Path)
	r.drain("probe")
	return dir
}

func TestUnknownEnqueuePoisonsAndResolves(t *testing.T) {
	r := newRig(t)
	r.failSyncOf(r.shardDir(), syscall.EIO)
	id, err := r.q.Enqueue(t.Context(), []byte("a"), nil)
	ticket := r.unknown(err)
	if errors.Is(err, syscall.EIO) || core.Code(err) != core.CodeUnknownOutcome || ticket.JobID() != id {
		t.Errorf("got %v for job %s", err, id)
	}
	_, err = r.q.Enqueue(t.Context(), nil, nil)
	r.fails(err, core.ErrPoisoned)
	r.resolves(ticket, core.ObservedDestination)
	r.ok(r.q.Reopen())
	r.drain("a")
	r.resolves(ticket, core.ObservedDestination) // it is followed to its receipt

	r.ok(os.Remove(filepath.Join(r.dir, r.job(id, core.Receipt).Path))) // as if a crash had undone the put
	r.resolves(ticket, core.ObservedNeither)
	r.noInotify = true
	r.resolves(ticket, core.Undetermined)
	r.noInotify = false
	r.pass(8 * 24 * time.Hour)
	r.resolves(ticket, core.Undetermined)
}

func TestFullDiskDoesNotPoison(t *testing.T) {
	r := newRig(t)
	r.failSyncOf(r.shardDir(), syscall.ENOSPC)
	_, err := r.q.Enqueue(t.Context(), []byte("a"), nil)
	if r.unknown(err); errors.Is(err, core.ErrNoSpace) {
		t.Error("an unknown outcome passes for a full disk")
	}
	r.drain("a")
}

// A long payload is synced as it is written, and only the first fsync to meet an error reports it.
func TestAnEarlyBarrierOfALongPayloadCounts(t *testing.T) {
	r := newRig(t)
	payload := make([]byte, 33<<20)
	must(rand.NewChaCha8([32]byte{}).Read(payload))
	var spent atomic.Bool
	r.hookSync(func(info fslinux.Info) error {
		if info.Size > 1<<20 && !spent.Swap(true) {
			return syscall.EIO
		}
		return nil
	})
	_, err := r.q.Enqueue(t.Context(), payload, nil)
	r.fails(err, syscall.EIO)
	if left := r.files("tmp/*/*/*"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	r.put(string(payload), core.JobOptions{})
	r.drain(string(payload))
}

func TestLeaseSurvivesUnknownOutcomes(t *testing.T) {
	r := newRig(t)
	r.put("a", core.JobOptions{})
	l := r.lease("a")
	dir := filepath.Dir(l.Job().Path)
	for _, change := range []func() error{func() error { return l.Renew(0) }, l.Ack} {
		r.failSyncOf(dir, syscall.EIO)
		r.resolves(r.unknown(change()), core.ObservedDestination)
		r.ok(r.q.Reopen())
	}
	r.ok(l.Ack())
}

func TestBatchSharesItsBarriers(t *testing.T) {
	r := newRig(t)
	r.shardDir()
	var barriers atomic.Int32
	r.hookSync(func(info fslinux.Info) error {
		if info.Type == fs.ModeDir {
			barriers.Add(1)
		}
		return nil
	})
	b := r.q.Batch()
	for range 100 {
		must(b.Enqueue(t.Context(), []byte("a"), nil))
	}
	r.empty()
	must(b.Commit())
	leases := must(r.q.TryLeaseMany(t.Context(), 150, 0))
	for _, l := range leases {
		must(b.Ack(l))
	}
	must(b.Commit())
	// Two to put, one to claim, two to ack, and a few more if the clock enters a new bucket.
	if n := barriers.Load(); len(leases) != 100 || n < 5 || n > 12 {
		t.Errorf("%d jobs took %d directory barriers", len(leases), n)
	}
}

func TestDeferredJobsShowAtOnceAndFailTogether(t *testing.T) {
	r := newRig(t)
	dir := r.shardDir()
	b := r.q.Deferred()
	for range 3 {
		must(b.Enqueue(t.Context(), nil, nil))
	}
	if n := must(r.q.Counts(t.Context()))[core.Ready].Jobs; n != 3 {
		t.Errorf("%d jobs show", n)
	}
	r.failSyncOf(dir, syscall.EIO)
	results, err := b.Commit()
	if summary, ok := errors.AsType[*core.BatchError](err); !ok || summary.Unknown != 3 {
		t.Fatalf("got %v", err)
	}
	for _, result := range results {
		r.resolves(r.unknown(result.Err), core.ObservedDestination)
	}
}

func TestPartialBatchHidesItsCause(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	b := r.q.Batch()
	kept, cancelled := must(b.Enqueue(t.Context(), []byte("kept"), nil)), must(b.Enqueue(ctx, []byte("cancelled"), nil))
	cancel()
	results, err := b.Commit()
	r.ok(results[kept].Err)
	r.fails(results[cancelled].Err, context.Canceled)
	if errors.Is(err, context.Canceled) || core.Code(err) != core.CodeUnknownOutcome {
		t.Errorf("got %v", err)
	}
	r.drain("kept")
}

func TestDiscard(t *testing.T) {
	r := newRig(t)
	r.put("claimed", core.JobOptions{MaxAttempts: 1})
	b := r.q.Batch()
	must(b.TryLease(t.Context(), 0))
	must(b.Enqueue(t.Context(), []byte("dropped"), nil))
	b.Discard()
	r.drain("claimed")
}

func TestLargeBatchStaysWithinTheFileLimit(t *testing.T) {
	r := newRig(t)
	r.fileLimit = 64
	q := r.another()
	for _, b := range []*core.Batch{q.Batch(), q.Atomic()} {
		before := len(must(os.ReadDir("/proc/self/fd")))
		for range 200 {
			must(b.Enqueue(t.Context(), nil, nil))
		}
		if held := len(must(os.ReadDir("/proc/self/fd"))) - before; held > r.fileLimit/2 {
			t.Errorf("the batch holds %d descriptors", held)
		}
		must(b.Commit())
	}
	if n := must(q.Counts(t.Context()))[core.Ready].Jobs; n != 400 {
		t.Errorf("%d jobs", n)
	}
}

func FuzzAttach(f *testing.F) {
	q := must(core.Init(f.TempDir(), &core.InitOptions{Shards: 1, Volatile: true, AllowUnsupportedFS: true}))
	defer q.Close()
	must(q.Enqueue(f.Context(), []byte("a"), nil))
	l := must(q.TryLease(f.Context(), time.Hour))
	handle := must(l.Handle())
	f.Add(handle)
	f.Add(handle[:len(handle)/2])
	f.Fuzz(func(t *testing.T, data []byte) {
		attached, err := q.Attach(data)
		if err != nil && !errors.Is(err, core.ErrInvalid) {
			t.Errorf("refused with %v", err)
		} else if err == nil && attached.Job().Path != l.Job().Path {
			t.Errorf("attached to %s", attached.Job().Path)
		}
	})
}
