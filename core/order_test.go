package core_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestPriorityThenFirstInFirstOut(t *testing.T) {
	r := newRig(t)
	for i, priority := range []int16{0, 5, -5, 0, -32768, 32767, -5} {
		r.put(strconv.Itoa(i), core.JobOptions{Priority: priority})
	}
	r.ok(r.lease("4").Ack())
	r.ok(r.lease("2").Retry()) // and keeps its place
	r.ok(r.lease("2").Ack())
	must(r.another().Enqueue(t.Context(), []byte("late"), &core.JobOptions{Priority: -9}))
	r.drain("late", "6", "0", "3", "1", "5")
}

func TestOrderHoldsBeyondTheFirstWindow(t *testing.T) {
	r := newRig(t)
	const jobs = 2500
	b := r.q.Batch()
	for i := range jobs {
		must(b.Enqueue(t.Context(), fmt.Append(nil, i), nil))
	}
	must(b.Commit())
	listed := 0
	for job, err := range r.q.Jobs(t.Context(), nil) {
		if r.ok(err); job.ID != r.lease(strconv.Itoa(listed)).Job().ID {
			t.Fatalf("job %d is listed out of order", listed)
		}
		listed++
	}
	if listed != jobs {
		t.Errorf("listed %d jobs", listed)
	}
}

func TestOneShotClaimsKeepTheOrderWithAHint(t *testing.T) {
	r := newRig(t)
	b := r.q.Batch()
	for i := range 6000 {
		must(b.Enqueue(t.Context(), fmt.Append(nil, i), nil))
	}
	must(b.Commit())
	r.wall.Add(int64(time.Minute)) // so that the directories look old
	oneShot := func(want string, duration time.Duration) {
		t.Helper()
		q := r.another()
		defer q.Close()
		if got := payloadOf(must(q.TryLease(t.Context(), duration))); got != want {
			t.Fatalf("leased %s, want %s", got, want)
		}
	}
	oneShot("0", time.Minute)
	if len(r.files("ext/hint")) != 1 {
		t.Fatal("no hint was written")
	}
	for i := 1; i < 270; i++ { // into the next shard
		oneShot(strconv.Itoa(i), time.Hour)
	}
	r.put("urgent", core.JobOptions{Priority: -1})
	oneShot("urgent", time.Hour)
	r.pass(2 * time.Minute)
	oneShot("0", time.Hour)
	r.q = r.another()
	for i, l := range must(r.q.TryLeaseMany(t.Context(), 600, 0)) {
		if payloadOf(l) != strconv.Itoa(270+i) {
			t.Fatalf("lease %d is of job %s", i, payloadOf(l))
		}
	}
}

func TestDelayedJobIsNeverEarly(t *testing.T) {
	r := newRig(t)
	r.put("a", core.JobOptions{Delay: time.Hour})
	r.pass(59 * time.Minute)
	r.put("now", core.JobOptions{})
	r.drain("now")

	r.wall.Add(int64(-24 * time.Hour))
	r.put("b", core.JobOptions{Delay: 30 * time.Minute}) // from the floor, not from the clock
	r.put("still flows", core.JobOptions{})
	r.drain("still flows")
	r.wall.Add(int64(24 * time.Hour))
	r.empty()
	r.pass(time.Minute)
	r.drain("a")
	r.pass(30 * time.Minute)
	r.drain("b")
}

func TestWaitingConsumerWakes(t *testing.T) {
	for _, noInotify := range []bool{false, true} {
		r := newRig(t)
		r.noInotify = noInotify
		producer := r.another()
		for _, delay := range []time.Duration{0, 30 * time.Millisecond} {
			leased := make(chan *core.Lease)
			go func() { leased <- must(r.q.Lease(t.Context(), 0)) }()
			id := must(producer.Enqueue(t.Context(), nil, &core.JobOptions{Delay: delay}))
			if job := (<-leased).Job(); job.ID != id || r.Now().Before(job.NotBefore) {
				t.Errorf("leased %+v at %v", job, r.Now())
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		_, err := r.q.Lease(ctx, 0)
		cancel()
		r.fails(err, context.DeadlineExceeded)
	}
}

func TestManyGoroutinesGetEachJobOnce(t *testing.T) {
	r := newRig(t)
	const workers, each = 16, 40
	handles := []*core.Queue{r.q, r.another()}
	var seen sync.Map
	var all sync.WaitGroup
	for w := range workers {
		all.Go(func() {
			for i := range each {
				must(handles[w%2].Enqueue(t.Context(), fmt.Append(nil, w, "/", i), nil))
			}
		})
		all.Go(func() {
			for range each {
				l := must(handles[w%2].Lease(t.Context(), time.Hour))
				if _, twice := seen.LoadOrStore(payloadOf(l), true); twice {
					t.Errorf("%s was delivered twice", payloadOf(l))
				}
				if err := l.Ack(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	if counts := must(r.q.Counts(t.Context())); counts[core.Receipt].Jobs != workers*each || counts[core.Ready].Jobs != 0 {
		t.Errorf("counts %v", counts)
	}
}

func TestAgeCountsFromThePut(t *testing.T) {
	r := newRig(t)
	r.put("a", core.JobOptions{Delay: time.Hour})
	put := r.Now()
	r.pass(2 * time.Hour)
	r.ok(r.lease("a").Release())
	if count := must(r.q.Counts(t.Context()))[core.Ready]; count.Jobs != 1 || count.Oldest.After(put) {
		t.Errorf("got %+v for a put before %v", count, put)
	}
}

// BenchmarkDelayedLateness reports how long after its time a waiting consumer has a delayed job.
func BenchmarkDelayedLateness(b *testing.B) {
	q := must(core.Init(b.TempDir(), &core.InitOptions{AllowUnsupportedFS: true}))
	defer q.Close()
	var worst time.Duration
	for b.Loop() {
		must(q.Enqueue(b.Context(), nil, &core.JobOptions{Delay: 70 * time.Millisecond}))
		l := must(q.Lease(b.Context(), time.Hour))
		worst = max(worst, time.Since(l.Job().NotBefore))
	}
	b.ReportMetric(float64(worst.Microseconds())/1000, "worst-ms-late")
}
