package housekeeping

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// suspended starts work in a new process, which stops before the first call of this kind that names path.
// The function that is returned lets it finish.
func suspended(m *simfs.Machine, op hook.Op, path string, work func(fslinux.System)) (finish func()) {
	resume := make(chan struct{})
	var running sync.WaitGroup
	var stopped bool
	running.Go(func() {
		work(hook.Wrap(m.Start(), "/q", func(c *hook.Call) error {
			if c.Op == op && (strings.HasPrefix(c.Path, path) || strings.HasPrefix(c.To, path)) && !stopped {
				stopped = true
				<-resume
			}
			return c.Run()
		}))
	})
	synctest.Wait()
	if !stopped {
		panic("the process never got to " + path)
	}
	return func() {
		close(resume)
		running.Wait()
	}
}

func (b *bench) suspend(op hook.Op, path string, work func(*core.Queue)) (finish func()) {
	return suspended(b.machine, op, path, func(sys fslinux.System) {
		q := must(core.Open(b.root, &core.OpenOptions{System: sys}))
		work(q)
		check(q.Close())
	})
}

// wantWait requires that a call ends with its context, and says what it was waiting for.
func (b *bench) wantWait(what string, call func(context.Context) error) {
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "waiting for "+what) {
		b.Errorf("want a wait for %s, got %v", what, err)
	}
}

func TestALateWriterDoesNotTakeBackWhatIsForgotten(t *testing.T) {
	for _, before := range []string{"ext/.forgotten-", "ext/forgotten"} {
		synctest.Test(t, func(t *testing.T) {
			b := simulated(t, nil)
			early := b.put(1, nil)
			finish := b.suspend(hook.Replace, before, func(q *core.Queue) { check(q.Remove(t.Context(), early)) })
			if before == "ext/forgotten" {
				want(b, "drafts", strings.Count(strings.Join(b.files("ext"), " "), ".forgotten-"), 1)
			}
			b.machine.Advance(time.Hour)
			check(b.q.Remove(t.Context(), b.put(1, nil)))
			later := b.forgotten()
			finish()
			want(b, "the time forgotten", b.forgotten(), later)
		})
	}
}

func TestRelease1IsWaitedForWhereItsLockIsAllThatItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := simulated(t, nil)
		id := b.put(1, nil)
		for _, file := range []string{"recovery.lock", "wall-watermark.lock"} {
			lock := must(b.sys.Open(fslinux.CWD, "/q/control/"+file, fslinux.ReadWrite))
			check(b.sys.Lock(lock, fslinux.Exclusive, fslinux.Span{}))
		}
		b.wantWait("an older program's housekeeping", func(ctx context.Context) error { return b.q.Remove(ctx, id) })
		b.machine.Advance(time.Hour)
		b.wantWait("an older program that is advancing the watermark", func(ctx context.Context) error {
			_, err := b.q.Enqueue(ctx, nil, nil)
			return err
		})
	})
}

func TestACompactionDoesNotBringBackARemovedReceipt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := simulated(t, nil)
		id := b.put(1000, nil)
		check(b.take().Ack())
		finish := b.suspend(hook.Replace, "receipts/", func(q *core.Queue) { must(q.CompactReceipts(t.Context())) })
		b.wantWait("a compaction", func(ctx context.Context) error { return b.q.Remove(ctx, id) })
		finish()
		check(b.q.Remove(t.Context(), id))
		want(b, "receipts", len(b.files("receipts")), 0)
	})
}

func TestCountersOutlastASuspendedWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := simulated(t, nil)
		defer b.suspend(hook.WriteAt, "ext/counters", func(q *core.Queue) { must(q.Enqueue(t.Context(), nil, nil)) })()
		b.put(1, nil)
		b.reopen()
		begun := time.Now()
		b.put(1, nil)
		want(b, "puts", must(b.q.Stats(t.Context(), nil)).Totals.Puts, 2)
		want(b, "the second wait", time.Since(begun), 0)
	})
}

func TestASuspendedInitHoldsUpNobodyOnceTheQueueExists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := simfs.New(simfs.Config{})
		defer suspended(m, hook.Unlink, ".initializing", func(sys fslinux.System) {
			check(must(core.Init("/q", &core.InitOptions{Shards: 1, System: sys})).Close())
		})()
		q := must(core.Open("/q", &core.OpenOptions{System: m.Start()}))
		must(q.Enqueue(t.Context(), nil, nil))
		check(q.Close())
	})
}
