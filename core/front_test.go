package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

var toFront = &core.RequeueOptions{Front: true}

func (r *rig) payloads(filter core.Filter) (payloads []string) {
	filter.Preview = 100
	for job, err := range r.q.Jobs(r.t.Context(), &filter) {
		r.ok(err)
		payloads = append(payloads, string(job.Preview))
	}
	return payloads
}

func TestAJobAtTheFrontGoesBeforeAnyBacklog(t *testing.T) {
	r := newRig(t)
	dead := r.put("dead", core.JobOptions{})
	r.ok(r.lease("dead").Bury(core.Unspecified))
	delayed := r.put("delayed", core.JobOptions{Delay: time.Hour, Priority: 9})
	r.put("urgent", core.JobOptions{Priority: -1 << 15})
	r.put("plain", core.JobOptions{})
	ready := r.put("ready", core.JobOptions{})

	operator := r.another()
	for _, id := range []core.JobID{delayed, ready, delayed} {
		if kept := must(operator.Requeue(t.Context(), id, toFront)); kept != id {
			t.Errorf("job %s has become %s", id, kept)
		}
	}
	must(operator.Requeue(t.Context(), dead, toFront))
	want := []string{"delayed", "ready", "dead", "urgent", "plain"}
	backwards := r.payloads(core.Filter{Reverse: true})
	slices.Reverse(backwards)
	if got := r.payloads(core.Filter{}); !slices.Equal(got, want) || !slices.Equal(backwards, want) {
		t.Errorf("listed %q, and from the end %q", got, backwards)
	}
	r.ok(r.lease("delayed").RetryAfter(0))
	r.drain("ready", "dead", "urgent", "plain", "delayed") // it held for one attempt
}

func TestTheFrontIsBoundedAndEmptiesItself(t *testing.T) {
	r := newRig(t)
	var jobs []core.Job
	batch := r.q.Batch()
	for range 257 {
		must(batch.Enqueue(t.Context(), []byte("a"), nil))
	}
	must(batch.Commit())
	for job, err := range r.q.Jobs(t.Context(), nil) {
		jobs = append(jobs, must(job, err))
	}
	must(r.q.RequeueJobs(t.Context(), jobs[:256], toFront))
	late := r.put("late", core.JobOptions{Delay: time.Hour})
	_, err := r.q.Requeue(t.Context(), late, toFront)
	r.fails(err, core.ErrInvalid)
	r.job(late, core.Delayed)
	r.ok(r.lease("a").Ack())
	must(r.q.Requeue(t.Context(), late, toFront))
}

func TestTheEndOfAnOldIDLeadsToTheRequeuedJob(t *testing.T) {
	r := newRig(t)
	first := r.put("a", core.JobOptions{})
	id := first
	for range 2 {
		r.ok(r.lease("a").Bury(core.Unspecified))
		id = must(r.q.Requeue(t.Context(), id, nil))
	}
	if found := must(r.q.FindID(t.Context(), first.String()[22:])); found != id || id == first {
		t.Errorf("job %s became %s, and its end leads to %s", first, id, found)
	}
}
