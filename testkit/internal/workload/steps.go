package workload

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// A call takes two ticks of the ledger's clock, so these are some tens of calls.
const (
	leaseTime     = 8 * time.Second
	longestDelay  = 15 * time.Second
	terminalWidth = time.Minute
)

type step struct {
	weight int
	do     func(*actor, context.Context)
}

var steps = []step{
	{4, (*actor).put},
	{2, (*actor).reuseKey},
	{6, (*actor).claim},
	{7, (*actor).settle},
	{3, (*actor).answer},
	{2, (*actor).renew},
	{1, (*actor).abandon},
	{2, func(a *actor, ctx context.Context) { a.together(ctx, a.q.Batch()) }},
	{2, func(a *actor, ctx context.Context) { a.together(ctx, a.q.Deferred()) }},
	{1, (*actor).recover},
	{1, (*actor).claimMany},
	{1, (*actor).putAtomically},
	{1, (*actor).moveLease},
	{1, (*actor).moveJob},
	{1, (*actor).pop},
	{1, (*actor).remove},
	{1, (*actor).buryAndRequeue},
}

// settlement is a way to end a lease, alone and in a batch.
type settlement struct {
	op      ledger.Op
	strict  func(*core.Lease) error
	batched func(*core.Batch, *core.Lease) (core.Pending, error)
}

func (a *actor) settlement() settlement {
	switch a.random.IntN(8) {
	case 0:
		return settlement{ledger.Retry, (*core.Lease).Retry, (*core.Batch).Retry}
	case 1:
		delay := a.delay()
		return settlement{ledger.Retry, func(l *core.Lease) error { return l.RetryAfter(delay) }, (*core.Batch).Retry}
	case 2:
		return settlement{ledger.Release, (*core.Lease).Release, (*core.Batch).Release}
	case 3:
		return settlement{ledger.Bury,
			func(l *core.Lease) error { return l.Bury(core.ConsumerRejected) },
			func(b *core.Batch, l *core.Lease) (core.Pending, error) { return b.Bury(l, core.ConsumerRejected) }}
	}
	return settlement{ledger.Ack, (*core.Lease).Ack, (*core.Batch).Ack}
}

func (a *actor) put(ctx context.Context) { a.putUnder(ctx, a.rules()) }

func (a *actor) putUnder(ctx context.Context, rules ledger.Rules) {
	e, payload, options := a.draft(rules)
	e = a.begin(e)
	var id core.JobID
	var err error
	if a.random.IntN(2) == 0 {
		id, err = a.q.Enqueue(ctx, payload, options)
	} else {
		id, err = a.q.EnqueueReader(ctx, bytes.NewReader(payload), options)
	}
	a.endPut(e, core.Result{ID: id, Err: err})
}

func (a *actor) claim(ctx context.Context) {
	until := a.leaseEnd()
	l, err := a.q.TryLease(ctx, leaseTime)
	a.claimed(l, until, err)
}

func (a *actor) settle(context.Context) {
	if h, ok := a.take(); ok {
		s := a.settlement()
		e := a.beginOn(h, s.op)
		a.end(e, s.strict(h.Lease))
		a.check(h.Close())
	}
}

func (a *actor) renew(context.Context) {
	if h, ok := a.take(); ok {
		e := a.beginOn(h, ledger.Renew)
		e.Until = a.leaseEnd()
		err := h.Renew(leaseTime)
		a.end(e, err)
		if err == nil {
			a.held = append(a.held, h)
		} else {
			a.check(h.Close())
		}
	}
}

// abandon leaves a lease to expire.
func (a *actor) abandon(context.Context) {
	if h, ok := a.take(); ok {
		a.check(h.Close())
	}
}

// recover has a small budget, so that passes stop and resume.
func (a *actor) recover(ctx context.Context) {
	_, err := a.q.Recover(ctx, &core.RecoverOptions{MaxOps: 1 + a.random.IntN(100)})
	a.check(err)
}

// together mixes puts, claims and settlements under one commit. None is promised before it returns.
func (a *actor) together(ctx context.Context, b *core.Batch) {
	var afterCommit []func([]core.Result)
	add := func(pending core.Pending, err error, finish func(core.Result)) {
		if err != nil {
			finish(core.Result{Err: err})
			return
		}
		afterCommit = append(afterCommit, func(results []core.Result) { finish(results[pending]) })
	}
	for range 2 + a.random.IntN(6) {
		switch a.random.IntN(3) {
		case 0:
			rules := a.rules()
			if a.random.IntN(2) == 0 {
				rules = a.withKey(rules)
			}
			e, payload, options := a.draft(rules)
			e = a.begin(e)
			pending, err := b.Enqueue(ctx, payload, options)
			add(pending, err, func(r core.Result) { a.endPut(e, r) })
		case 1:
			until := a.leaseEnd()
			pending, err := b.TryLease(ctx, leaseTime)
			add(pending, err, func(r core.Result) { a.claimed(r.Lease, until, r.Err) })
		default:
			if h, ok := a.take(); ok {
				s := a.settlement()
				e := a.beginOn(h, s.op)
				pending, err := s.batched(b, h.Lease)
				add(pending, err, func(r core.Result) {
					a.end(e, r.Err)
					a.check(h.Close())
				})
			}
		}
	}
	results, err := b.Commit()
	if len(results) < len(afterCommit) {
		a.check(fmt.Errorf("commit gave %d results for %d calls: %w", len(results), len(afterCommit), err))
		return
	}
	for _, finish := range afterCommit {
		finish(results)
	}
}
