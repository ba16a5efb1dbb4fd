package core_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestJobsWithOneTimeKeepTheOrderOfTheirPuts(t *testing.T) {
	for _, wait := range []time.Duration{time.Minute, 24 * time.Hour, 70 * 365 * 24 * time.Hour} {
		r := newRig(t)
		margin := wait / 1000
		r.put("delayed", core.JobOptions{Delay: wait - 2*margin}) // first, since the clock runs on
		at := r.Now().Add(wait)
		r.put("later", core.JobOptions{NotBefore: at.Add(margin)})
		want := []string{"delayed", "sooner"}
		for i := range 10 {
			want = append(want, strconv.Itoa(i))
			must(r.another().Enqueue(t.Context(), []byte(want[i+2]), &core.JobOptions{NotBefore: at}))
		}
		r.put("sooner", core.JobOptions{NotBefore: at.Add(-margin)})
		r.empty()
		r.pass(wait + 2*margin)
		r.put("now", core.JobOptions{})
		r.drain(append(want, "later", "now")...)
	}
}

func TestNoDelayIsTakenForParking(t *testing.T) {
	r := newRig(t)
	parkLike := time.Unix(0, int64(7e18)&^0xff|0x51)
	put := r.put("put", core.JobOptions{NotBefore: parkLike})
	retried := r.put("retried", core.JobOptions{})
	r.ok(r.lease("retried").RetryAt(parkLike))
	for _, id := range []core.JobID{put, retried} {
		job := r.job(id, core.Delayed)
		if late := job.NotBefore.Sub(parkLike); job.BlockedBy != "" || late < 0 || late > time.Nanosecond {
			t.Errorf("blocked by %q until %v", job.BlockedBy, job.NotBefore)
		}
		must(r.q.Requeue(t.Context(), id, nil))
	}
	r.drain("retried", "put")
}

func TestATimeThatCannotBeStoredIsRefused(t *testing.T) {
	r := newRig(t)
	last := time.Unix(math.MaxUint64/1_000_000_000, math.MaxUint64%1_000_000_000)
	if got := r.job(r.put("last", core.JobOptions{NotBefore: last}), core.Delayed).NotBefore; !got.Equal(last) {
		t.Errorf("the last time that fits was stored as %v", got)
	}
	id := r.put("x", core.JobOptions{MaxAttempts: 1})
	lease := r.lease("x")
	for _, at := range []time.Time{last.Add(1), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)} {
		_, err := r.q.Enqueue(t.Context(), nil, &core.JobOptions{NotBefore: at})
		r.fails(err, core.ErrInvalid)
		r.fails(lease.RetryAt(at), core.ErrInvalid)
	}
	r.ok(lease.Release())
	r.ok(r.q.Work(t.Context(), func(context.Context, *core.Task) error {
		return core.RetryAt(last.Add(1), errors.New("busy"))
	}, &core.WorkOptions{MaxJobs: 1}))
	if failures := must(r.q.Failures(id)); len(failures) != 1 || !strings.Contains(failures[0].Error, "cannot be stored") {
		t.Errorf("a handler's time was not refused: %+v", failures)
	}
}
