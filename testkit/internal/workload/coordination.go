package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// era is how long keys and groups keep their names. Every process reads it off the ledger's clock,
// so they contend for the same few, and old groups get the chance to complete.
const era = 25 * time.Second

// Options returns what a put's entry asks for. The tag travels as the producer id.
func Options(put ledger.Entry) *core.JobOptions {
	options := &core.JobOptions{
		ProducerID: string(put.Job), Key: put.Key, LimitKey: put.LimitKey, Limit: put.Limit, Group: put.Group, After: put.After,
	}
	if put.Key != "" {
		options.KeyTTL = cmp.Or(put.KeyUntil, -1) // a Machine dates every ack to the start
	}
	if put.Unique {
		options.Key, options.Unique = "", true
	}
	return options
}

// ties leaves about half of the jobs plain. A job waits only for an earlier group, so never for itself.
func (a *actor) ties() (t ledger.Ties) {
	now := int(a.ledger.Elapsed() / era)
	if a.random.IntN(6) == 0 {
		t.Group = fmt.Sprint("group ", now)
	}
	if a.random.IntN(7) == 0 {
		t.After = fmt.Sprint("group ", now-1)
	}
	if a.random.IntN(4) == 0 {
		t.Limit = 1 + a.random.IntN(2)
		t.LimitKey = fmt.Sprint("limit ", t.Limit)
	}
	return t
}

// withKey is for puts in a batch, whose result tells a duplicate from a new job. Of an era's three
// keys one ends at the ack, one expires in the middle of the era, and one outlasts the run.
func (a *actor) withKey(t ledger.Ties) ledger.Ties {
	now, kind := a.ledger.Elapsed()/era, a.random.IntN(3)
	t.Key, t.Unique = fmt.Sprint("key ", int(now), kind), (int(now)+kind)%2 == 0
	t.KeyUntil = [...]time.Duration{0, now*era + era/2, 7 * 24 * time.Hour}[kind]
	return t
}

// reuseKey puts a key, acks the job that has it, and puts it again.
func (a *actor) reuseKey(ctx context.Context) {
	ties := a.withKey(ledger.Ties{})
	id := a.putKeyed(ctx, ties)
	until := a.leaseEnd()
	l, err := a.q.LeaseID(ctx, id, leaseTime)
	if errors.Is(err, core.ErrNotFound) { // removed or moved
		return
	}
	if a.claimed(l, until, err); err == nil {
		h := a.held[len(a.held)-1]
		a.held = a.held[:len(a.held)-1]
		e := a.beginOn(h, ledger.Ack)
		a.end(e, h.Ack())
		a.check(h.Close())
	}
	a.putKeyed(ctx, ties)
}

func (a *actor) putKeyed(ctx context.Context, ties ledger.Ties) (holder core.JobID) {
	b := a.q.Batch()
	e, payload, options := a.draft(ties)
	e, options.Delay = a.begin(e), 0
	_, err := b.Enqueue(ctx, payload, options)
	a.check(err)
	results, _ := b.Commit()
	for _, r := range results {
		a.endPut(e, r)
		holder = r.ID
	}
	return holder
}

// putAtomically enters its puts only just before the commit, so an earlier delivery shows as a job
// that was never put. So does any job of a batch that it discards.
func (a *actor) putAtomically(ctx context.Context) {
	b, name := a.q.Atomic(), a.nextCall()
	puts := make([]ledger.Entry, 2+a.random.IntN(3))
	for i := range puts {
		ties := a.ties()
		ties.Atomic = name
		e, payload, options := a.draft(ties)
		_, err := b.Enqueue(ctx, payload, options)
		a.check(err)
		puts[i] = e
	}
	if a.random.IntN(5) == 0 {
		b.Discard()
		return
	}
	for i := range puts {
		puts[i] = a.begin(puts[i])
	}
	results, err := b.Commit()
	a.check(err)
	for i, r := range results {
		a.endPut(puts[i], r)
	}
}

func (a *actor) claimMany(ctx context.Context) {
	until := a.leaseEnd()
	leases, err := a.q.TryLeaseMany(ctx, 3, leaseTime)
	for _, l := range leases {
		a.claimed(l, until, nil)
	}
	if err != nil {
		a.claimed(nil, until, err)
	}
}

func (a *actor) moveLease(context.Context) {
	if h, ok := a.take(); ok {
		e := a.beginOn(h, ledger.Move)
		a.end(e, h.Move(a.other))
		a.check(h.Close())
	}
}

// moveJob moves the actor's latest job, wherever that has got to.
func (a *actor) moveJob(ctx context.Context) {
	id, err := core.ParseJobID(a.lastPut.ID)
	if err != nil {
		return // it has put none
	}
	e := a.begin(ledger.Entry{Op: ledger.Move, Job: a.lastPut.Job, ID: a.lastPut.ID})
	err = a.q.Move(ctx, id, a.other)
	if errors.Is(err, core.ErrInvalid) || errors.Is(err, core.ErrNotFound) { // leased, acked, waiting or moved
		e.Stage = ledger.Refused
		a.check(a.ledger.Append(e))
		return
	}
	a.end(e, err)
}

func (a *actor) pop(ctx context.Context) {
	e := a.begin(ledger.Entry{Op: ledger.Pop})
	job, payload, err := a.other.TryPop(ctx)
	if err == nil {
		a.end(ledger.Entry{Op: ledger.Pop, Call: e.Call, Job: TagOf(job.ProducerID, job.ID), ID: job.ID.String(), Generation: job.Generation}, nil)
		a.check(errors.Join(VerifyDelivery(job, payload), payload.Close()))
	}
	a.end(e, err)
}
