package oracle_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/soak"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// coordinationWorld drives jobs with keys, limits and groups. When they are parked and freed is core's own
// affair, so it is held to the ledger's rules and not to the model's predictions.
type coordinationWorld struct {
	*world
	puts int
}

// try makes a call during which the process may be killed. If it is not, only allowed may go wrong.
func (w *coordinationWorld) try(h *handle, allowed error, call func() error) {
	if oneOf(w.T, "interrupt", false, false, true, false) {
		h.fuse = rapid.IntRange(1, 40).Draw(w.T, "at call")
	}
	h.process.SetOperation(w.newOperation())
	err := call()
	h.fuse = 0
	if h.killed {
		w.count.interrupted++
	} else if !errors.Is(err, allowed) {
		w.ok(err)
	}
}

func (w *coordinationWorld) anyPut() ledger.Job {
	w.puts++
	stages := oneOf(w.T, "group and after", [][2]string{{}, {"a", ""}, {"b", "a"}, {"", "a"}, {"", "b"}}...)
	o := &core.JobOptions{Group: stages[0], After: stages[1], Key: oneOf(w.T, "key", "", "", "lasting", "brief")}
	o.KeyTTL = map[string]time.Duration{"lasting": ledger.LastingKey, "brief": -1}[o.Key]
	o.Limit = oneOf(w.T, "limit", 0, 1, 2)
	if o.Limit > 0 {
		o.LimitKey = fmt.Sprint("limit of ", o.Limit)
	}
	return ledger.Job{Payload: fmt.Append(nil, "payload ", w.puts), Options: o}
}

func (w *coordinationWorld) put() {
	h, atomic := w.anyHandle(), rapid.Bool().Draw(w.T, "atomic")
	batch, puts := h.Batch(), []ledger.Job{w.anyPut()}
	var ends []func(core.JobID, error)
	if atomic {
		batch, puts = h.Atomic(), append(puts, w.anyPut())
		ends = w.ledger.BeginAtomic(puts...)
	} else {
		ends = append(ends, w.ledger.BeginPut(puts[0]))
	}
	w.try(h, nil, func() error {
		for _, put := range puts {
			if _, err := batch.Enqueue(ctx, put.Payload, put.Options); err != nil {
				return err
			}
		}
		results, err := batch.Commit()
		for i, r := range results {
			ends[i](r.ID, r.Err)
		}
		return err
	})
}

func (w *coordinationWorld) lease() {
	h, d := w.anyHandle(), w.anyDuration()
	w.try(h, core.ErrEmpty, func() error {
		got, err := h.TryLease(ctx, d)
		if err != nil {
			return err
		}
		held, err := w.ledger.Delivered(h.process, got)
		if err == nil {
			w.count.deliveries++
			w.leases = append(w.leases, &lease{Held: held, handle: h})
		}
		return err
	})
}

func (w *coordinationWorld) settle() {
	l := w.anyLease(true)
	action := oneOf(w.T, "action", ledger.Ack, ledger.Ack, ledger.Renew, ledger.Retry, ledger.Release, ledger.Bury)
	w.try(l.handle, core.ErrLeaseLost, func() error {
		return l.Do(action, map[ledger.Op]func() error{
			ledger.Ack: l.Lease.Ack, ledger.Retry: l.Lease.Retry, ledger.Release: l.Lease.Release,
			ledger.Renew: func() error { return l.Lease.Renew(time.Minute) },
			ledger.Bury:  func() error { return l.Lease.Bury(names.ConsumerRejected) },
		}[action])
	})
}

func (w *coordinationWorld) recover() {
	h := w.anyHandle()
	w.try(h, nil, func() error {
		_, err := h.Recover(ctx, nil)
		return err
	})
}

// judge kills every process on a copy of the machine, or cuts its power.
func (w *coordinationWorld) judge() {
	m := w.machine.Clone()
	if rapid.Bool().Draw(w.T, "cut the copy") {
		m.PowerCut(rapid.Uint64().Draw(w.T, "cut"))
	}
	w.ok(judge.Queue(&w.ledger, m.Start(), dir, judge.Options{SkipRecovery: rapid.Bool().Draw(w.T, "skip recovery")}))
}

func coordinationProperty(profile simfs.Profile, count *tally) func(*rapid.T) {
	return func(t *rapid.T) {
		w := &coordinationWorld{world: newWorld(t, profile, (*hook.Call).Run, count)}
		repeat(t, count,
			w.put, w.lease, w.settle, w.put, w.lease, w.settle, w.lease, w.settle, w.recover, w.judge, w.cutPower,
			func() { w.machine.Advance(oneOf(t, "time", time.Second, time.Minute, 11*time.Minute)) },
		)
		w.judge()
		count.runs++
	}
}

func TestKeysLimitsAndGroupsHold(t *testing.T) { checkOnBothProfiles(t, 25, coordinationProperty) }

// repeat runs the steps in random order. One that is given twice is twice as likely.
func repeat(t *rapid.T, count *tally, steps ...func()) {
	actions := map[string]func(*rapid.T){"": func(*rapid.T) { count.steps++ }}
	for i, step := range steps {
		actions[fmt.Sprintf("step %02d", i)] = func(*rapid.T) { step() }
	}
	t.Repeat(actions)
}

func checkOnBothProfiles(t *testing.T, steps uint64, property func(simfs.Profile, *tally) func(*rapid.T)) {
	var count tally
	for seed := range soak.Seeds(t, 1, 1) {
		for _, profile := range []simfs.Profile{simfs.Ext4, simfs.Weak} {
			t.Run(fmt.Sprint(profile, "-", seed), func(t *testing.T) {
				setFlag(t, "rapid.steps", steps)
				setFlag(t, "rapid.checks", 50)
				configure(t, seed)
				rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, property(profile, &count)) })
			})
		}
	}
	t.Logf("%+v", count)
}
