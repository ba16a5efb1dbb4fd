package core_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func (r *rig) recoverFully() {
	r.t.Helper()
	for {
		report, err := r.q.Recover(r.t.Context(), nil)
		if r.ok(err); !report.Exhausted {
			return
		}
	}
}

func (r *rig) duplicates(options core.JobOptions, id core.JobID, state core.State) {
	r.t.Helper()
	b := r.another().Batch()
	must(b.Enqueue(r.t.Context(), []byte("duplicate"), &options))
	if got := must(b.Commit())[0]; !got.Duplicate || got.ID != id || got.State != state {
		r.t.Fatalf("got %+v, want a duplicate of %s, %s", got, id, state)
	}
}

func TestKeyHoldsInEveryStateAndForItsTTL(t *testing.T) {
	r := newRig(t)
	keyed := core.JobOptions{Key: "../\x00\xff", KeyTTL: time.Hour, Delay: time.Minute}
	id := r.put("a", keyed)
	r.duplicates(keyed, id, core.Delayed)
	r.wall.Add(int64(time.Minute))
	l := r.lease("a")
	r.duplicates(keyed, id, core.Leased)
	r.ok(l.Ack())
	r.duplicates(keyed, id, core.Receipt)
	r.pass(30 * time.Minute)
	r.recoverFully()
	r.duplicates(keyed, id, core.Receipt)
	r.pass(31 * time.Minute)
	if r.put("b", keyed) == id {
		t.Error("the key outlived its time")
	}

	dead := r.put("dead", core.JobOptions{Key: "dead", KeyTTL: -1})
	r.ok(r.lease("dead").Bury(0))
	r.duplicates(core.JobOptions{Key: "dead"}, dead, core.Dead)
}

func TestKeyWithNoTTLIsFreeAtTheAck(t *testing.T) {
	r := newRig(t)
	for range 2 {
		r.put("a", core.JobOptions{Key: "k", KeyTTL: -1})
		r.drain("a")
	}
}

func TestManyPutsOfOneKeyMakeOneJob(t *testing.T) {
	r := newRig(t)
	var all sync.WaitGroup
	for range 20 {
		q := r.another()
		all.Go(func() { must(q.Enqueue(t.Context(), []byte("a"), &core.JobOptions{Key: "k"})) })
	}
	all.Wait()
	r.drain("a")
}

func TestUniqueListCanBeFedTwice(t *testing.T) {
	r := newRig(t)
	for range 2 {
		b := r.q.Batch()
		for _, line := range []string{"a", "b", "a"} {
			must(b.Enqueue(t.Context(), []byte(line), &core.JobOptions{Unique: true}))
		}
		if results := must(b.Commit()); results[2].ID != results[0].ID || !results[2].Duplicate {
			t.Errorf("got %+v", results)
		}
	}
	r.drain("a", "b")
}

func TestUnknownKeyedPutCanBeRepeated(t *testing.T) {
	r := newRig(t)
	r.failSyncOf(r.shardDir(), syscall.EIO)
	id, err := r.q.Enqueue(t.Context(), []byte("a"), &core.JobOptions{Key: "k"})
	r.unknown(err)
	r.duplicates(core.JobOptions{Key: "k"}, id, core.Ready)
	r.ok(r.q.Reopen())
	r.drain("a")
}

func TestLimitHoldsUpNobodyElse(t *testing.T) {
	r := newRig(t)
	const jobs = 150
	b := r.q.Batch()
	for i := range jobs {
		must(b.Enqueue(t.Context(), fmt.Append(nil, i), &core.JobOptions{LimitKey: "k", Limit: 2, MaxAttempts: 1}))
	}
	last := must(b.Commit())[jobs-1].ID
	r.put("other", core.JobOptions{})
	held := []*core.Lease{r.lease("0"), r.lease("1")}
	r.drain("other")
	if job := r.job(last, core.Delayed); job.BlockedBy != core.BlockedByLimit || job.Attempt != 0 {
		t.Errorf("got %+v", job)
	}
	r.ok(held[0].Renew(0))
	r.empty()
	for i := 2; i < jobs; i++ {
		if i == 100 { // an urgent job goes to the front of the line
			r.put("urgent", core.JobOptions{LimitKey: "k", Limit: 2, Priority: -1})
			r.empty()
			r.ok(held[0].Ack())
			held[0] = r.lease("urgent")
		}
		r.ok(held[0].Ack())
		held = []*core.Lease{held[1], r.lease(strconv.Itoa(i))}
		r.empty()
	}
}

func TestExpiryFreesASlot(t *testing.T) {
	r := newRig(t)
	r.put("a", core.JobOptions{LimitKey: "k", MaxAttempts: 1})
	r.put("b", core.JobOptions{LimitKey: "k"})
	r.lease("a")
	r.empty()
	r.pass(2 * time.Minute)
	r.drain("b")
}

func TestLimitHoldsAcrossHandles(t *testing.T) {
	r := newRig(t)
	const jobs, limit = 120, 3
	var running, left atomic.Int32
	left.Store(jobs)
	ctx, done := context.WithCancel(t.Context())
	var all sync.WaitGroup
	for range 8 {
		q := r.another()
		all.Go(func() {
			for l, err := q.Lease(ctx, time.Hour); err == nil; l, err = q.Lease(ctx, time.Hour) {
				if n := running.Add(1); n > limit {
					t.Errorf("%d jobs are leased", n)
				}
				err := l.Renew(time.Hour)
				running.Add(-1)
				if err = cmp.Or(err, l.Ack()); err != nil || left.Add(-1) == 0 {
					done()
				}
			}
		})
	}
	for range jobs {
		r.put("a", core.JobOptions{LimitKey: "k", Limit: limit})
	}
	all.Wait()
	if done(); left.Load() != 0 {
		t.Errorf("%d jobs were not done", left.Load())
	}
}

func (r *rig) groupIs(name, want string) {
	r.t.Helper()
	g := must(r.q.Group(r.t.Context(), name))
	if got := fmt.Sprint(g.Pending, g.Dead, len(g.Missing), g.Waiting, g.Complete()); got != want {
		r.t.Fatalf("pending, dead, missing, waiting, complete are %s, want %s", got, want)
	}
}

func TestPipeline(t *testing.T) {
	r := newRig(t)
	r.put("map 1", core.JobOptions{Group: "map"})
	r.put("map 2", core.JobOptions{Group: "map"})
	reduce := r.put("reduce", core.JobOptions{Group: "reduce", After: "map", Priority: -1})
	r.put("report", core.JobOptions{After: "reduce", Priority: -2, Delay: time.Hour})
	r.put("free", core.JobOptions{After: "nobody", Priority: -3})
	_, err := r.q.Enqueue(t.Context(), nil, &core.JobOptions{Group: "map", After: "reduce"})
	r.fails(err, core.ErrInvalid)

	r.ok(r.lease("free").Ack())
	first, second := r.lease("map 1"), r.lease("map 2")
	r.ok(second.Ack())
	r.empty()
	r.groupIs("map", "1 0 0 1 false")
	if groups := must(r.q.Groups(t.Context())); fmt.Sprint(groups) != "[{map 1 0 [] 1} {reduce 1 0 [] 1}]" {
		t.Errorf("got %+v", groups)
	}
	if job := r.job(reduce, core.Delayed); job.BlockedBy != core.BlockedByGroup || job.After != "map" {
		t.Errorf("got %+v", job)
	}
	r.ok(first.Ack())
	if status := must(r.q.WaitGroup(t.Context(), "map")); !status.Complete() {
		t.Errorf("got %+v", status)
	}
	r.drain("reduce")
	r.pass(time.Hour)
	r.drain("report")
}

func TestDeadOrMovedMemberHoldsItsGroupBack(t *testing.T) {
	r, other := newRig(t), newRig(t)
	member := r.put("member", core.JobOptions{Group: "g", Key: "k", MaxAttempts: 1})
	follower := r.put("follower", core.JobOptions{After: "g"})
	r.ok(r.lease("member").Retry())
	r.empty()
	r.groupIs("g", "0 1 0 1 false")
	r.fails(r.q.Move(t.Context(), follower, other.q), core.ErrInvalid)

	r.ok(r.q.Move(t.Context(), member, other.q))
	other.drain("member")
	r.put("key is free", core.JobOptions{Key: "k"})
	r.drain("key is free")
	r.groupIs("g", "0 0 1 1 false")
}

func TestLeaseMove(t *testing.T) {
	r, other := newRig(t), newRig(t)
	id := r.put("a", core.JobOptions{MaxAttempts: 1})
	l := r.lease("a")
	r.fails(l.Move(r.another()), core.ErrInvalid)
	r.failSyncOf(filepath.Dir(l.Job().Path), syscall.EIO)
	r.resolves(r.unknown(l.Move(other.q)), core.ObservedDestination)
	_, err := r.q.Inspect(t.Context(), id)
	r.fails(err, core.ErrNotFound)
	other.drain("a")
}

func TestAtomicBatchAddsAllOrNone(t *testing.T) {
	r := newRig(t)
	b := r.q.Atomic()
	for _, spoiler := range []core.JobOptions{{ContentType: "\n"}, {Group: "g", After: "g"}} {
		must(b.Enqueue(t.Context(), []byte("a"), nil))
		_, _ = b.Enqueue(t.Context(), nil, &spoiler) // Commit refuses even if this is ignored
		_, err := b.Commit()
		r.fails(err, core.ErrInvalid)
		r.empty()
	}
	must(b.Enqueue(t.Context(), []byte("a"), nil))
	must(b.Enqueue(t.Context(), []byte("b"), nil))
	r.empty()
	must(b.Commit())
	r.drain("a", "b")
	if left := r.files("tmp/*/*/*"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestPopAcksFirst(t *testing.T) {
	r := newRig(t)
	large := string(make([]byte, 20_000))
	id := r.put(large, core.JobOptions{})
	job, payload, err := r.q.Pop(t.Context())
	r.ok(err)
	defer payload.Close()
	if r.job(id, core.Receipt).Path != job.Path || string(must(io.ReadAll(payload))) != large {
		t.Errorf("got %+v", job)
	}
	_, _, err = r.q.TryPop(t.Context())
	r.fails(err, core.ErrEmpty)
}

func TestRecordsAreSwept(t *testing.T) {
	r := newRig(t)
	r.put("a", core.JobOptions{Key: "k", Group: "g", LimitKey: "l"})
	r.put("b", core.JobOptions{LimitKey: "l", Group: "nobody waits"})
	r.put("c", core.JobOptions{After: "g", Priority: 1})
	l := r.lease("a")
	r.empty()
	r.ok(l.Ack())
	r.drain("b", "c")
	r.pass(time.Hour)
	r.recoverFully()
	for _, dir := range []string{"keys", "groups", "limits", "waits", "intent"} {
		if left := r.files("ext/" + dir + "/*"); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	}
}

func TestRepairRebuildsRecords(t *testing.T) {
	r := newRig(t)
	id := r.put("member", core.JobOptions{Key: "k", Group: "g"})
	r.put("follower", core.JobOptions{After: "g", Priority: -1})
	r.ok(os.WriteFile(r.files("ext/keys/*/*")[0], nil, 0))
	r.ok(os.RemoveAll(filepath.Join(r.dir, "ext/groups")))
	r.ok(os.RemoveAll(filepath.Join(r.dir, "ext/waits")))
	_, err := r.q.Enqueue(t.Context(), nil, &core.JobOptions{Key: "k"})
	r.fails(err, core.ErrCorrupt)
	must(core.Fsck(t.Context(), r.dir, &core.FsckOptions{Repair: true, System: r}))
	r.duplicates(core.JobOptions{Key: "k"}, id, core.Ready)
	r.drain("member", "follower")
}

// A new handle has no inotify to tell it of the job that its own reaping has woken.
func TestAClaimThatReapsAJobTakesTheOneThatWaitedForItsSlot(t *testing.T) {
	r := newRig(t)
	id := r.put("first", core.JobOptions{LimitKey: "k", MaxAttempts: 1})
	r.put("next", core.JobOptions{LimitKey: "k"})
	r.lease("first")
	r.empty()
	r.pass(time.Hour)
	r.q = r.another()
	r.drain("next")
	r.job(id, core.Dead)
}

func TestAClaimGetsPastAWholeLineOfJobsThatCannotRun(t *testing.T) {
	for _, why := range []string{"expired", "corrupt"} {
		t.Run(why, func(t *testing.T) {
			r, doomed := newRig(t), core.JobOptions{LimitKey: "k"}
			if why == "expired" {
				doomed.Expire = time.Minute
			}
			r.put("holder", core.JobOptions{LimitKey: "k"})
			var line []core.JobID
			for range 5 {
				line = append(line, r.put("doomed", doomed))
			}
			r.put("next", core.JobOptions{LimitKey: "k"})
			holder := r.lease("holder")
			r.empty()
			for _, id := range line {
				if path := r.files("delayed/*/*/" + id.String() + "*")[0]; why == "corrupt" {
					data := must(os.ReadFile(path))
					data[len(data)-1]++
					r.ok(os.Chmod(path, 0o600))
					r.ok(os.WriteFile(path, data, 0))
				}
			}
			r.ok(holder.Ack())
			r.pass(time.Hour)
			r.q = r.another()
			r.drain("next")
		})
	}
}
