package workload

import (
	"context"
	"errors"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// remove deletes the actor's latest job, if that is still waiting or dead.
func (a *actor) remove(ctx context.Context) {
	id := a.lastPut.ID
	if id == ledger.NoID {
		return // it has put none
	}
	job, err := a.q.Inspect(ctx, id)
	if errors.Is(err, core.ErrNotFound) || job.State == core.Leased || job.State == core.Receipt {
		return
	}
	a.check(err)
	e := a.begin(ledger.Entry{Op: ledger.Remove, Job: a.lastPut.Job, ID: id})
	results, _ := a.q.RemoveJobs(ctx, []core.Job{job})
	a.end(e, results[0].Err)
}

// buryAndRequeue makes at most one copy of a job, so that the copy's tag is its own.
func (a *actor) buryAndRequeue(ctx context.Context) {
	h, ok := a.take()
	if !ok {
		return
	}
	old, burial := h.Job().ID, a.beginOn(h, ledger.Bury)
	err := h.Bury(core.ConsumerRejected)
	a.end(burial, err)
	a.check(h.Close())
	if err != nil || burial.Job != burial.Job.Original() {
		return
	}
	requeue := a.begin(ledger.Entry{Op: ledger.Requeue, Job: burial.Job, ID: burial.ID})
	put := a.begin(ledger.Entry{Op: ledger.Put, Job: burial.Job.Copy()})
	id, err := a.q.Requeue(ctx, old, &core.RequeueOptions{Priority: new(int16(-1))})
	if err == nil {
		put.ID = id
	}
	a.end(put, err)
	a.end(requeue, err)
}
