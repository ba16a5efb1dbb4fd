package oracle_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/oracle"
)

// operations lists what users and the machine can do, with how often. To add one: draw its
// arguments, apply it to the model, pass the real call to w.run, and if that reports true compare
// the results and keep the model's promise.
var operations = []struct {
	name   string
	weight int
	do     func(*world)
}{
	{"put", 3, (*world).put},
	{"lease", 4, (*world).lease},
	{"lease by id", 1, (*world).leaseByID},
	{"settle", 4, (*world).settle},
	{"attach", 1, (*world).attach},
	{"batch put", 2, (*world).batchPut},
	{"batch lease", 1, (*world).batchLease},
	{"batch settle", 2, (*world).batchSettle},
	{"commit", 2, (*world).commit},
	{"recover", 1, (*world).recover},
	{"inspect", 1, (*world).inspect},
	{"pass time", 2, (*world).passTime},
	{"set the clock", 1, (*world).setClock},
	{"kill", 1, func(w *world) { w.anyHandle().kill() }},
	{"power cut", 1, (*world).powerCut},
}

var ctx = context.Background()

func (w *world) anyDelay() time.Duration {
	return oneOf(w.T, "delay", 0, 0, 0, time.Second, 25*time.Second, 20*time.Minute)
}

func (w *world) anyDuration() time.Duration {
	return oneOf(w.T, "duration", time.Minute, time.Second, time.Hour)
}

func (w *world) anyJob() *oracle.Job {
	known := slices.DeleteFunc(slices.Clone(w.model.Jobs), func(j *oracle.Job) bool { return j.ID == core.JobID{} })
	if len(known) == 0 {
		w.Skip("no job yet")
	}
	return oneOf(w.T, "job", known...)
}

// anyLease favours the recent, and includes those that are lost or settled.
func (w *world) anyLease(processAlive bool) *lease {
	leases := slices.DeleteFunc(slices.Clone(w.leases), func(l *lease) bool { return l.handle.killed == processAlive })
	if len(leases) == 0 {
		w.Skip("no such lease")
	}
	slices.Reverse(leases)
	return oneOf(w.T, "lease", leases...)
}

func (w *world) expect(err, want error) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("got error %v, but the model says %v", err, want)
	}
}

func unless(succeeds bool, failure error) error {
	if succeeds {
		return nil
	}
	return failure
}

func (w *world) stage(h *handle) (*oracle.Job, *core.JobOptions) {
	o := &core.JobOptions{Priority: oneOf[int16](w.T, "priority", 0, 0, -1, 7),
		MaxAttempts: oneOf[uint32](w.T, "attempts", 3, 1, 2), Delay: w.anyDelay()}
	payload := fmt.Sprint("payload ", len(w.model.Jobs))
	return w.model.Stage(w.now(), &h.producer, payload, o.Priority, o.MaxAttempts, o.Delay), o
}

func (w *world) put() {
	h := w.anyHandle()
	j, options := w.stage(h)
	j.Publish()
	committed := w.promise(j)
	var err error
	call := func() { _, err = w.ledger.Enqueue(ctx, h.Queue, []byte(j.Payload), options) }
	if w.run(h, w.newOperation(), oracle.Exact, call) {
		w.ok(err)
		committed()
	}
}

func (w *world) lease() {
	h, d := w.anyHandle(), w.anyDuration()
	w.claim(h, w.model.Claim(w.now(), d), core.ErrEmpty, func() (*core.Lease, error) { return h.TryLease(ctx, d) })
}

func (w *world) leaseByID() {
	j, h, d := w.anyJob(), w.anyHandle(), w.anyDuration()
	refusal := core.ErrEmpty
	if j.Status().State == 0 {
		refusal = core.ErrNotFound
	}
	w.claim(h, j.Claim(w.now(), d), refusal, func() (*core.Lease, error) { return h.LeaseID(ctx, j.ID, d) })
}

func (w *world) claim(h *handle, want *oracle.Lease, refusal error, call func() (*core.Lease, error)) {
	var committed func()
	if want != nil {
		committed = w.promise(want.Job)
	}
	var got *core.Lease
	var err error
	if !w.run(h, w.newOperation(), oracle.Exact, func() { got, err = call() }) {
		return
	}
	w.expect(err, unless(want != nil, refusal))
	if want != nil {
		committed()
		w.deliver(h, want, got)
	}
}

func (w *world) deliver(h *handle, want *oracle.Lease, got *core.Lease) {
	w.count.deliveries++
	held, err := w.ledger.Delivered(h.process, got)
	w.ok(err)
	if string(held.Payload) != want.Job.Payload {
		w.Fatalf("got %s, but the model says %s", held.Payload, want.Job.Payload)
	}
	saved, err := got.Handle()
	w.ok(err)
	w.leases = append(w.leases, &lease{held, want, h, saved})
}

func (w *world) settle() {
	l := w.anyLease(true)
	action := oneOf(w.T, "action", ledger.Ack, ledger.Retry, ledger.Renew, ledger.Bury, ledger.Release)
	moves := l.model.Held()
	var succeeds bool
	var call func() error
	switch action {
	case ledger.Ack:
		succeeds, call = l.model.Ack(), l.Lease.Ack
	case ledger.Retry:
		delay := w.anyDelay()
		succeeds, call = l.model.Retry(w.now(), delay), func() error { return l.Lease.RetryAfter(delay) }
	case ledger.Renew:
		d := w.anyDuration()
		succeeds, call = l.model.Renew(w.now(), d), func() error { return l.Lease.Renew(d) }
	case ledger.Bury:
		succeeds, call = l.model.Bury(names.ConsumerRejected), func() error { return l.Lease.Bury(names.ConsumerRejected) }
	case ledger.Release:
		succeeds, call = l.model.Release(), l.Lease.Release
	}
	committed := w.promiseIf(moves, l.model.Job)
	var err error
	if w.run(l.handle, w.newOperation(), oracle.Exact, func() { err = l.Do(action, call) }) {
		w.expect(err, unless(succeeds, core.ErrLeaseLost))
		if succeeds {
			committed()
		}
	}
}

// promiseIf leaves the watermark out for a repeated ack, which makes no decision by the clock.
func (w *world) promiseIf(moves bool, j *oracle.Job) func() {
	if moves {
		return w.promise(j)
	}
	return j.Promise()
}

// attach hands the lease of a dead process to a live one, as scripts do with a handle file.
func (w *world) attach() {
	l := w.anyLease(false)
	h := w.anyHandle()
	attached, err := h.Attach(l.saved)
	w.ok(err)
	l.Lease, l.handle = attached, h
}

// recover runs one pass on a small budget, or enough passes to do everything.
func (w *world) recover() {
	h, budget := w.anyHandle(), oneOf(w.T, "budget", 0, 1, 2)
	before := w.generations()
	w.model.Recover(w.now())
	doubt, passes := oracle.Interrupted, 1
	if budget == 0 {
		doubt, passes = oracle.Exact, 2 // the first may only finish an earlier one
	}
	var moved uint64
	var err error
	finished := w.run(h, w.newOperation(), doubt, func() {
		for i := 0; i < passes && err == nil; i++ {
			var report core.RecoverReport
			report, err = h.Recover(ctx, &core.RecoverOptions{MaxOps: budget})
			moved += uint64(report.Reaped + report.Dead + report.Promoted)
		}
	})
	if !finished {
		return
	}
	w.ok(err)
	if moved != w.generations()-before || budget > 0 && moved > uint64(budget) {
		w.Fatalf("recovery reported %d transitions on a budget of %d, and made %d", moved, budget, w.generations()-before)
	}
}

func (w *world) generations() (sum uint64) {
	for _, j := range w.model.Jobs {
		sum += j.Status().Generation
	}
	return sum
}

func (w *world) inspect() {
	j := w.anyJob()
	got, err := w.anyHandle().Inspect(ctx, j.ID)
	want := j.Status()
	w.expect(err, unless(want.State != 0, core.ErrNotFound))
	if got.State != want.State || got.Generation != want.Generation || got.Attempt != want.Attempt ||
		got.DeadReason != want.Reason {
		w.Fatalf("Inspect gave %+v, but the model says %+v", got, want)
	}
}

// passTime can land on a deadline exactly, or just short of one.
func (w *world) passTime() {
	w.machine.Advance(oneOf(w.T, "time", time.Second, time.Second-1, time.Microsecond, 25*time.Second, time.Minute,
		21*time.Minute, time.Hour))
	w.observe(oracle.Exact)
}

func (w *world) setClock() {
	w.machine.SetWall(w.machine.Now().Add(time.Duration(rapid.IntRange(-3600, 3600).Draw(w.T, "seconds")) * time.Second))
	w.observe(oracle.Exact)
}
