package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// era is how long keys and groups keep their names. Every process reads it off the ledger's clock,
// so they contend for the same few, and old groups get the chance to complete.
const era = 25 * time.Second

// rules leaves about half of the jobs plain. A job waits only for an earlier group, so never for itself.
func (a *actor) rules() (t ledger.Rules) {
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
// keys one ends at the ack, one may expire from the middle of the era, and one outlasts the run.
func (a *actor) withKey(t ledger.Rules) ledger.Rules {
	now, kind := a.ledger.Elapsed()/era, a.random.IntN(3)
	t.Key, t.Unique = fmt.Sprint("key ", int(now), kind), (int(now)+kind)%2 == 0
	t.KeyTTL = [...]time.Duration{-1, now*era + era/2, ledger.LastingKey}[kind]
	t.Timed = true // a Machine dates an ack that nobody has recorded to the start
	return t
}

// reuseKey puts a key, acks the job that has it, and puts it again.
func (a *actor) reuseKey(ctx context.Context) {
	rules := a.withKey(ledger.Rules{})
	id := a.putKeyed(ctx, rules)
	until := a.leaseEnd()
	l, err := a.q.LeaseID(ctx, id, leaseTime)
	if errors.Is(err, core.ErrNotFound) { // removed or moved
		return
	}
	a.claimed(l, until, err)
	if err == nil {
		h := a.held[len(a.held)-1]
		a.held = a.held[:len(a.held)-1]
		e := a.beginOn(h, ledger.Ack)
		a.end(e, h.Ack())
		a.check(h.Close())
	}
	a.putKeyed(ctx, rules)
}

func (a *actor) putKeyed(ctx context.Context, rules ledger.Rules) (holder core.JobID) {
	b := a.q.Batch()
	e, payload, options := a.draft(rules)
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
		rules := a.rules()
		rules.Atomic = name
		e, payload, options := a.draft(rules)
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
	id := a.lastPut.ID
	if id == ledger.NoID {
		return // it has put none
	}
	e := a.begin(ledger.Entry{Op: ledger.Move, Job: a.lastPut.Job, ID: id})
	err := a.q.Move(ctx, id, a.other)
	if errors.Is(err, core.ErrInvalid) || errors.Is(err, core.ErrNotFound) { // leased, acked, waiting or moved
		e.Outcome = ledger.NotCommitted
		a.check(a.ledger.Append(e))
		return
	}
	a.end(e, err)
}

func (a *actor) pop(ctx context.Context) {
	e := a.begin(ledger.Entry{Op: ledger.Pop})
	job, payload, err := a.other.TryPop(ctx)
	if err == nil {
		data, unread := io.ReadAll(payload)
		a.check(errors.Join(unread, payload.Close()))
		popped := ledger.Delivery(ledger.Pop, job, data)
		popped.Call = e.Call
		a.end(popped, nil)
	}
	a.end(e, err)
}
