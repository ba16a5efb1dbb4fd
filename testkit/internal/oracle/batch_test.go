package oracle_test

import (
	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/oracle"
)

// batch is a handle's open batch, and what to do for each of its members on commit.
type batch struct {
	*core.Batch
	deferred  bool
	operation int
	members   []member
}

type member struct {
	publish   func()            // the model's part of the commit, if any
	record    func(core.Result) // tells the ledger, if need be, whatever the outcome
	committed func(core.Result)
}

func (w *world) batchOf(h *handle) *batch {
	if h.batch == nil {
		h.batch = &batch{Batch: h.Batch(), deferred: rapid.Bool().Draw(w.T, "deferred"), operation: w.newOperation()}
		if h.batch.deferred {
			h.batch.Batch = h.Deferred()
		}
	}
	return h.batch
}

// add makes a call on the batch, which must fail with want, or else becomes a member.
func (w *world) add(h *handle, operation int, want error, m member, call func() (core.Pending, error)) {
	var pending core.Pending
	var err error
	finished := w.run(h, operation, oracle.Exact, func() {
		pending, err = call()
		if err != nil && m.record != nil {
			m.record(core.Result{Err: err})
		}
	})
	if !finished {
		return
	}
	w.expect(err, want)
	if err == nil {
		if int(pending) != len(h.batch.members) {
			w.Fatalf("member %d has index %d", len(h.batch.members), pending)
		}
		h.batch.members = append(h.batch.members, m)
	}
}

func (w *world) batchPut() {
	h := w.anyHandle()
	b := w.batchOf(h)
	j, options := w.stage(h)
	var promised func()
	end := w.ledger.BeginPut(ledger.Job{Payload: []byte(j.Payload)})
	m := member{
		publish:   func() { j.Publish(); promised = j.Promise() },
		record:    func(r core.Result) { end(r.ID, r.Err) },
		committed: func(core.Result) { promised() },
	}
	if b.deferred {
		m.publish()
		m.publish = nil
	}
	w.add(h, b.operation, nil, m, func() (core.Pending, error) { return b.Enqueue(ctx, []byte(j.Payload), options) })
}

func (w *world) batchLease() {
	h, d := w.anyHandle(), w.anyDuration()
	b, want := w.batchOf(h), w.model.Claim(w.now(), d)
	var m member
	if want != nil {
		promised := w.promise(want.Job)
		m.committed = func(r core.Result) {
			promised()
			w.deliver(h, want, r.Lease)
		}
	}
	// The reaping and promoting on the way have barriers of their own, as another process's would.
	w.add(h, w.newOperation(), unless(want != nil, core.ErrEmpty), m,
		func() (core.Pending, error) { return b.TryLease(ctx, d) })
}

func (w *world) batchSettle() {
	l := w.anyLease(true)
	b, moves := w.batchOf(l.handle), l.model.Held()
	action := oneOf(w.T, "action", ledger.Ack, ledger.Retry, ledger.Bury, ledger.Release)
	var succeeds bool
	var call func(*core.Lease) (core.Pending, error)
	switch action {
	case ledger.Ack:
		succeeds, call = l.model.Ack(), b.Ack
	case ledger.Retry:
		succeeds, call = l.model.Retry(w.now(), 0), b.Retry
	case ledger.Bury:
		succeeds = l.model.Bury(names.AdministrativeBury)
		call = func(l *core.Lease) (core.Pending, error) { return b.Bury(l, names.AdministrativeBury) }
	default:
		succeeds, call = l.model.Release(), b.Release
	}
	promised, end := w.promiseIf(moves, l.model.Job), l.Begin(action)
	m := member{record: func(r core.Result) { end(r.Err) }, committed: func(core.Result) { promised() }}
	operation := b.operation
	if !moves {
		operation = w.newOperation() // a repeated ack runs its barriers at once
	}
	w.add(l.handle, operation, unless(succeeds, core.ErrLeaseLost), m,
		func() (core.Pending, error) { return call(l.Lease) })
}

func (w *world) commit() {
	h := w.anyHandle()
	b := w.batchOf(h)
	h.batch = nil
	for _, m := range b.members {
		if m.publish != nil {
			m.publish()
		}
	}
	var results []core.Result
	var err error
	finished := w.run(h, b.operation, oracle.Exact, func() {
		results, err = b.Commit()
		for i, m := range b.members {
			if m.record != nil {
				m.record(results[i])
			}
		}
	})
	if finished {
		w.ok(err)
		for i, m := range b.members {
			m.committed(results[i])
		}
	}
}
