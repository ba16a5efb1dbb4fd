package core_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func (r *rig) listed(states ...core.State) (jobs []core.Job) {
	for job, err := range r.q.Jobs(r.t.Context(), &core.Filter{States: states}) {
		r.ok(err)
		jobs = append(jobs, job)
	}
	return jobs
}

func TestRemoveFreesKeyAndGroup(t *testing.T) {
	r, other := newRig(t), newRig(t)
	member := r.put("member", core.JobOptions{Key: "k", Group: "g"})
	moved := r.put("moved", core.JobOptions{Group: "g"})
	r.put("follower", core.JobOptions{After: "g"})
	l := r.lease("member")
	r.fails(r.q.Remove(t.Context(), member), core.ErrInvalid)
	r.ok(l.Bury(0))
	r.ok(r.q.Move(t.Context(), moved, other.q))
	r.ok(r.q.Remove(t.Context(), member))
	r.fails(r.q.Remove(t.Context(), member), core.ErrNotFound)
	r.put("again", core.JobOptions{Key: "k"})
	r.drain("again")
	r.ok(r.q.Remove(t.Context(), moved))
	r.drain("follower")
}

func TestRemovingAReceiptKeepsItsKey(t *testing.T) {
	r := newRig(t)
	id := r.put("a", core.JobOptions{Key: "k"})
	r.drain("a")
	r.ok(r.q.Remove(t.Context(), id))
	r.duplicates(core.JobOptions{Key: "k"}, id, core.Receipt)
}

func TestRemoveJobsLeavesWhatHasMoved(t *testing.T) {
	r := newRig(t)
	r.put("a", core.JobOptions{})
	r.put("b", core.JobOptions{})
	jobs := r.listed()
	l := r.lease("a")
	results, err := r.q.RemoveJobs(t.Context(), append(jobs, core.Job{Path: "FORMAT"}))
	r.fails(results[0].Err, core.ErrNotFound)
	r.ok(results[1].Err)
	r.fails(results[2].Err, core.ErrInvalid)
	if core.Code(err) != core.CodeUnknownOutcome {
		t.Errorf("got %v", err)
	}
	r.ok(l.Ack())
	r.empty()
}

func TestRequeueKeepsKeyGroupAndProvenance(t *testing.T) {
	r := newRig(t)
	old := r.put("member", core.JobOptions{Key: "k", Group: "g", MaxAttempts: 1, Priority: 4})
	follower := r.put("follower", core.JobOptions{After: "g"})
	r.ok(r.lease("member").Retry())
	_, err := r.q.Requeue(t.Context(), follower, nil)
	r.fails(err, core.ErrInvalid)

	r.failSyncOf("ext/intent", syscall.EIO) // before the commit
	_, err = r.q.Requeue(t.Context(), old, nil)
	r.fails(err, syscall.EIO)
	r.failSyncOf(filepath.Dir(r.job(old, core.Dead).Path), syscall.EIO) // after it
	id, err := r.q.Requeue(t.Context(), old, nil)
	r.resolves(r.unknown(err), core.ObservedDestination)
	r.ok(r.q.Reopen())
	_, err = r.q.Requeue(t.Context(), old, nil)
	r.fails(err, core.ErrNotFound)

	if job := r.job(id, core.Ready); job.Priority != 4 || job.Attempt != 0 || job.RequeuedFrom != old {
		t.Errorf("got %+v", job)
	}
	r.duplicates(core.JobOptions{Key: "k"}, id, core.Ready)
	r.drain("member", "follower")
}

func TestRequeueDelayedQuarantinedAndFound(t *testing.T) {
	r := newRig(t)
	delayed := r.put("delayed", core.JobOptions{Delay: time.Hour})
	if id := must(r.q.Requeue(t.Context(), delayed, nil)); id != delayed {
		t.Errorf("the id became %s", id)
	}
	r.drain("delayed")

	id := r.put("misnamed", core.JobOptions{})
	path := filepath.Join(r.dir, r.job(id, core.Ready).Path)
	r.ok(os.Rename(path, strings.Replace(path, ".g0000000000000000", ".g0000000000000009", 1)))
	r.empty()
	r.job(must(r.q.Requeue(t.Context(), id, &core.RequeueOptions{Priority: new(int16(-1))})), core.Ready)
	r.drain("misnamed")

	lost := r.job(r.put("lost", core.JobOptions{Group: "g"}), core.Ready)
	r.put("follower", core.JobOptions{After: "g"})
	var file bytes.Buffer
	r.ok(r.q.Export(lost, &file))
	restore := func(data []byte) error {
		_, err := r.q.RequeueFile(t.Context(), bytes.NewReader(data), int64(len(data)), nil)
		return err
	}
	r.fails(restore(file.Bytes()), core.ErrExists)
	r.ok(os.Remove(filepath.Join(r.dir, lost.Path)))
	r.fails(restore(bytes.Replace(file.Bytes(), []byte("lost"), []byte("last"), 1)), core.ErrCorrupt)
	r.ok(restore(file.Bytes()))
	r.ok(restore(file.Bytes()))
	r.drain("lost", "follower")
}

func TestReleaseBreaksALease(t *testing.T) {
	r := newRig(t)
	id := r.put("a", core.JobOptions{MaxAttempts: 1})
	r.fails(r.q.Release(t.Context(), id), core.ErrInvalid)
	l := r.lease("a")
	r.ok(r.another().Release(t.Context(), id))
	r.fails(l.Ack(), core.ErrLeaseLost)
	r.drain("a")
}

func TestPauseDrainAndConfigReachOtherHandles(t *testing.T) {
	r := newRig(t)
	operator, ctx := r.another(), t.Context()
	r.put("a", core.JobOptions{})
	r.ok(operator.Pause(ctx, time.Hour))
	r.empty()
	r.pass(time.Hour)
	r.ok(r.lease("a").Release())
	r.ok(operator.Pause(ctx, 0))
	leased := make(chan *core.Lease)
	go func() { leased <- must(r.q.Lease(ctx, 0)) }()
	r.ok(operator.Resume(ctx))
	r.ok((<-leased).Ack())

	r.ok(operator.Drain(ctx))
	_, err := r.q.Enqueue(ctx, nil, nil)
	r.fails(err, core.ErrDraining)
	r.ok(operator.Undrain(ctx))

	r.fails(operator.Configure(ctx, func(c *core.Config) { c.Lease = time.Millisecond }), core.ErrInvalid)
	r.ok(operator.Configure(ctx, func(c *core.Config) { c.MaxAttempts, c.Delay, c.MaxPayload = 9, time.Hour, 3 }))
	if job := r.job(r.put("abc", core.JobOptions{}), core.Delayed); job.MaxAttempts != 9 {
		t.Errorf("got %+v", job)
	}
	_, err = r.q.Enqueue(ctx, []byte("abcd"), nil)
	r.fails(err, core.ErrInvalid)
}

func TestClockJumpsAYearAheadAndIsCorrected(t *testing.T) {
	const year = 365 * 24 * time.Hour
	r := newRig(t)
	r.put("far off", core.JobOptions{Delay: 2 * year})
	r.put("retried", core.JobOptions{})
	r.wall.Add(int64(year))
	r.put("during the jump", core.JobOptions{Delay: 3 * time.Hour})
	r.wall.Add(-int64(year))

	r.put("delayed", core.JobOptions{Delay: time.Hour})
	r.put("at", core.JobOptions{NotBefore: r.Now().Add(year + time.Hour)})
	r.ok(r.lease("retried").RetryAfter(2 * time.Hour))
	r.q = r.another()
	r.put("1", core.JobOptions{})
	r.put("2", core.JobOptions{})
	r.drain("1", "2")

	operator := r.another()
	r.failSyncOf("delayed", syscall.EIO) // cuts the first repair short
	_, err := operator.ResetClock(t.Context())
	r.fails(err, syscall.EIO)
	if reset := must(operator.ResetClock(t.Context())); reset.Rescheduled != 3 || reset.Ahead < year-time.Minute {
		t.Errorf("got %+v", reset)
	}
	if reset := must(operator.ResetClock(t.Context())); reset != (core.ClockReset{}) {
		t.Errorf("got %+v the second time", reset)
	}
	for _, want := range []string{"delayed", "retried", "during the jump"} {
		r.pass(50 * time.Minute)
		r.empty()
		r.pass(11 * time.Minute)
		r.drain(want)
	}
	if floor := must(r.q.Now()); floor.After(r.Now()) {
		t.Errorf("the queue's time is still %v", floor)
	}
}
