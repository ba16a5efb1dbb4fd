package core_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestStats(t *testing.T) {
	r := newRig(t)
	r.put("slow", core.JobOptions{Key: "k"})
	r.put("twice", core.JobOptions{Key: "k"})
	r.put("dies", core.JobOptions{MaxAttempts: 2})
	r.pass(time.Hour)
	l := r.lease("slow")
	r.pass(30 * time.Second)
	r.ok(l.Renew(time.Minute))
	r.pass(30 * time.Second)
	other := r.another()
	r.ok(must(other.Attach(must(l.Handle()))).Ack())
	r.ok(other.Close())
	r.ok(r.lease("dies").Retry())
	r.lease("dies")
	r.pass(time.Hour)
	for range 2 {
		r.put("limited", core.JobOptions{LimitKey: "l", Group: "g"})
	}
	r.put("follower", core.JobOptions{After: "g"})
	r.lease("limited")
	r.empty()
	r.put("urgent", core.JobOptions{Priority: -1})

	got := must(r.q.Stats(t.Context(), &core.StatsOptions{Bytes: true}))
	if want := (core.Totals{Puts: 6, Claims: 4, Acks: 1, Retries: 1, Renewals: 1, LeaseTimeouts: 1, Buries: 1,
		Duplicates: 1}); got.Totals != want {
		t.Errorf("got %+v, want %+v", got.Totals, want)
	}
	if got.Urgent != 1 || got.BlockedByLimit != 1 || got.BlockedByGroup != 1 || got.UsedBytes < 6*512 ||
		got.Totals.BuryRate() != 0.5 {
		t.Errorf("got %+v", got)
	}
	if got.Slow.Count != 1 || got.Slow.Min < time.Minute || got.P99 < time.Minute || got.QueueTime.Count != 4 ||
		got.QueueTime.Max < time.Hour {
		t.Errorf("got %+v", got)
	}
}

func TestTotalsAreExactOverManyHandlesAndSurviveDamage(t *testing.T) {
	r := newRig(t)
	var all sync.WaitGroup
	for range 20 {
		q := r.another()
		all.Go(func() {
			defer q.Close()
			for range 10 {
				must(q.Enqueue(t.Context(), nil, nil))
			}
		})
	}
	all.Wait()
	puts := func() uint64 { return must(r.q.Stats(t.Context(), nil)).Totals.Puts }
	if n := puts(); n != 200 {
		t.Errorf("%d puts", n)
	}
	r.ok(os.WriteFile(filepath.Join(r.dir, "ext/counters"), []byte("damaged"), 0))
	if r.put("a", core.JobOptions{}); puts() != 1 {
		t.Errorf("%d puts after the damage", puts())
	}
}
