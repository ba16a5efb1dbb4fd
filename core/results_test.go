package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

func contentsOf(reader io.ReadCloser, err error) string {
	defer must(reader, err).Close()
	return string(must(io.ReadAll(reader)))
}

func (r *rig) hasResult(id core.JobID, want string) {
	r.t.Helper()
	if got := contentsOf(r.q.OpenResult(r.t.Context(), id)); got != want {
		r.t.Fatalf("the result is %.40q, want %.40q", got, want)
	}
}

func (r *rig) hasNoResult(id core.JobID, want core.State) {
	r.t.Helper()
	_, err := r.q.OpenResult(r.t.Context(), id)
	if none, ok := errors.AsType[*core.NoResultError](err); !ok || none.State != want {
		r.t.Fatalf("got error %v, want no result of a job that is %s", err, want)
	}
}

// answered runs a job through with a result.
func (r *rig) answered(result string, options core.JobOptions) core.JobID {
	r.t.Helper()
	id := r.put("ask", options)
	l := r.lease("ask")
	r.ok(l.SetResult([]byte(result)))
	r.ok(l.Ack())
	return id
}

func (r *rig) configure(change func(*core.Config)) { r.ok(r.q.Configure(r.t.Context(), change)) }

func (r *rig) keepHouse() {
	must(r.q.Recover(r.t.Context(), &core.RecoverOptions{MaxOps: 10_000, MaxTime: time.Minute}))
}

func (r *rig) hasFiles(pattern string, want int) {
	r.t.Helper()
	if got := r.files(pattern); len(got) != want {
		r.t.Fatalf("%s has %q, want %d files", pattern, got, want)
	}
}

func TestResultsOfEverySizeReadBack(t *testing.T) {
	r := newRig(t)
	for _, size := range []int{0, 1, 4096, 64 << 10, 64<<10 + 1, 300_000} {
		for _, piece := range []int{1000, 70_000} {
			want := strings.Repeat("\x00\xffabcde", size/7+1)[:size]
			id := r.put("ask", core.JobOptions{Result: true})
			l := r.lease("ask")
			writer := l.ResultWriter()
			for part := range slices.Chunk([]byte(want), piece) {
				must(writer.Write(part))
			}
			r.hasNoResult(id, core.Leased)
			batch := r.q.Batch()
			must(batch.Ack(l))
			must(batch.Commit())
			r.hasResult(id, want)
		}
	}
	r.hasFiles("tmp/*/*/*", 0)
}

func TestOnlyTheAckedLeaseHasItsResultRead(t *testing.T) {
	r := newRig(t)
	id := r.put("ask", core.JobOptions{MaxAttempts: 5})
	retried := r.lease("ask")
	r.ok(retried.SetResult(make([]byte, 100_000)))
	r.ok(retried.Retry())
	r.hasFiles("tmp/*/*/*", 0)

	lost := r.lease("ask")
	r.ok(lost.SetResult([]byte("lost")))
	r.pass(2 * time.Minute)
	held := r.lease("ask")
	again := must(r.another().Attach(must(held.Handle())))
	r.ok(held.SetResult([]byte("draft")))
	r.ok(held.SetResult([]byte("right")))
	r.ok(held.Ack())
	r.fails(lost.Ack(), core.ErrLeaseLost)
	r.ok(again.SetResult([]byte("repeated")))
	r.ok(again.Ack())
	r.ok(held.Ack())
	r.hasResult(id, "right")
}

func TestPartOfAResultIsNeverAcked(t *testing.T) {
	r := newRig(t)
	r.configure(func(c *core.Config) { c.MaxResult = 4 })
	id := r.put("ask", core.JobOptions{})
	l := r.lease("ask")
	must(io.WriteString(l.ResultWriter(), "four"))
	_, err := io.WriteString(l.ResultWriter(), "!")
	r.fails(err, core.ErrInvalid)
	r.fails(l.Ack(), core.ErrInvalid)

	r.ok(l.SetResult([]byte("one")))
	r.hookSync(func(fslinux.Info) error { return syscall.EIO })
	r.fails(l.Ack(), syscall.EIO)
	r.onSync.Store(nil)
	r.fails(l.Ack(), syscall.EIO)

	r.ok(l.SetResult([]byte("two")))
	r.ok(l.Close())
	r.fails(l.Ack(), core.ErrClosed)
	r.hasNoResult(id, core.Leased)

	r.ok(l.SetResult([]byte("four")))
	r.ok(l.Ack())
	r.hasResult(id, "four")
}

func TestAHandlerThatIgnoresAFailedWriteFails(t *testing.T) {
	r := newRig(t)
	r.configure(func(c *core.Config) { c.MaxResult = 4 })
	small, large := r.put("four", core.JobOptions{}), r.put("seven", core.JobOptions{MaxAttempts: 1})
	r.ok(r.q.Work(t.Context(), func(_ context.Context, task *core.Task) error {
		_, _ = io.Copy(task.ResultWriter(), task.Payload())
		return nil
	}, &core.WorkOptions{UntilEmpty: true}))
	r.hasResult(small, "four")
	r.hasNoResult(large, core.Dead)
	if failures := must(r.q.Failures(large)); !strings.Contains(failures[0].Error, "max-result of 4 bytes") {
		t.Errorf("the history is %+v", failures)
	}
}

func TestResultsCountTowardsTheCapAndGoWithTheirReceipts(t *testing.T) {
	r := newRig(t)
	r.configure(func(c *core.Config) { c.MaxReceiptBytes = 250_000 })
	result := strings.Repeat("r", 100_000)
	old := r.answered(result, core.JobOptions{Group: "g"})
	r.answered(result, core.JobOptions{})
	r.pass(time.Hour)
	r.keepHouse()
	must(r.q.CompactReceipts(t.Context()))
	r.hasResult(old, result)

	r.answered(result, core.JobOptions{})
	r.pass(time.Hour)
	r.keepHouse()
	_, err := r.q.OpenResult(t.Context(), old)
	r.fails(err, core.ErrNotFound)
	r.hasFiles("ext/output/results/*/*", len(r.files("receipts/*/*/*")))
	r.hasFiles("ext/output/members/*/*", 0)
}

func TestWhatNoJobHasIsSwept(t *testing.T) {
	r := newRig(t)
	kept, deleted := r.answered("kept", core.JobOptions{}), r.answered("deleted", core.JobOptions{})
	r.ok(os.Remove(r.dir + "/" + r.job(deleted, core.Receipt).Path)) // as release 1 would
	running := r.put("running", core.JobOptions{})
	l := r.lease("running")
	fmt.Fprint(l.LogWriter(), "log")
	r.ok(l.SetProgress(0.5, "half"))
	r.keepHouse()
	r.hasFiles("ext/output/results/*/*", 1)
	r.hasResult(kept, "kept")
	if got := r.job(running, core.Leased).Progress; got.Fraction != 0.5 || got.Text != "half" {
		t.Errorf("the progress is %+v", got)
	}

	r.ok(l.Release())
	r.pass(time.Second)
	l = r.lease("running")
	if got := r.job(running, core.Leased).Progress; got != (core.Progress{}) {
		t.Errorf("a new lease has the progress %+v", got)
	}
	r.ok(l.Bury(core.ConsumerRejected))
	r.keepHouse()
	r.hasFiles("ext/output/progress/*/*", 0)
	r.hasFiles("ext/output/logs/*/*", 1)
	must(r.q.Requeue(t.Context(), running, nil))
	r.hasFiles("ext/output/logs/*/*", 0)
}

func TestWaitResult(t *testing.T) {
	for _, noInotify := range []bool{false, true} {
		r := newRig(t)
		r.noInotify = noInotify
		var waiters sync.WaitGroup
		for i := range 40 {
			id := r.put(fmt.Sprint(i), core.JobOptions{MaxAttempts: 2})
			waiters.Go(func() {
				result, err := r.q.WaitResult(t.Context(), id)
				if none, _ := errors.AsType[*core.NoResultError](err); i == 7 && none != nil && none.State == core.Dead {
					return
				} else if err != nil || contentsOf(result, nil) != fmt.Sprint(i) {
					t.Errorf("job %d: wrong result, or %v", i, err)
				}
			})
		}
		r.ok(r.another().Work(t.Context(), func(_ context.Context, task *core.Task) error {
			payload := must(io.ReadAll(task.Payload()))
			if task.Job.Attempt == 1 || string(payload) == "7" {
				return errors.New("not yet")
			}
			return task.SetResult(payload)
		}, &core.WorkOptions{UntilEmpty: true, Concurrency: 3, Backoff: core.Backoff{Base: -1}}))
		waiters.Wait()
	}
}

func TestWaitResultEnds(t *testing.T) {
	r := newRig(t)
	done, waiting := r.answered("done", core.JobOptions{}), r.put("waiting", core.JobOptions{})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if got := contentsOf(r.q.WaitResult(ended, done)); got != "done" {
		t.Errorf("got %q", got)
	}
	_, err := r.q.WaitResult(ended, waiting)
	r.fails(err, context.Canceled)

	closing := r.another()
	go closing.Close()
	_, err = closing.WaitResult(t.Context(), waiting)
	r.fails(err, core.ErrClosed)
}

func TestMembersIncludeThoseThatAreAcked(t *testing.T) {
	r := newRig(t)
	in := core.JobOptions{Group: "g"}
	want := []core.JobID{r.answered("one", in), r.put("plain", in), r.put("dead", in), r.put("waiting", in)}
	r.put("other", core.JobOptions{Group: "h"})
	r.ok(r.lease("plain").Ack())
	r.ok(r.lease("dead").Bury(core.ConsumerRejected))
	must(r.q.CompactReceipts(t.Context()))
	if got := must(r.q.Members(t.Context(), "g")); !slices.Equal(got, want) {
		t.Errorf("the members are %v, want %v", got, want)
	}
	r.ok(r.q.Remove(t.Context(), want[0]))
	if got := must(r.q.Members(t.Context(), "g")); !slices.Equal(got, want[1:]) {
		t.Errorf("after a removal they are %v, want %v", got, want[1:])
	}
}
