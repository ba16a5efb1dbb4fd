package faults

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

const leaseTime = time.Minute

// change is one transition that was asked for.
type change struct {
	id      core.JobID
	source  string // the job's name beforehand, if it had one that the caller knew
	outcome ledger.Outcome
	claim   bool
	subject bool // it is to the job named "job"

	// The rest is for an unknown outcome.
	ticket      string // as JSON
	destination string
	stable      core.Observation // the answer that Resolve has made durable
	end         func(core.JobID, error)
}

// report holds a call's error against the one expected, and says whether it is that one. A fault
// must show as itself, never as an empty queue, a lost lease or corruption.
func (w *world) report(err, want error) bool {
	w.reports = append(w.reports, err)
	if errors.Is(err, want) {
		return true
	}
	cause := err
	if unknown, ok := errors.AsType[*core.UnknownOutcomeError](err); ok {
		cause = unknown.Cause
	}
	if !slices.ContainsFunc(w.excuses, func(excuse error) bool { return errors.Is(cause, excuse) }) {
		failf("a call returned %v, not %v", err, want)
	}
	return false
}

// begin records a change, which is unknown until the function returned is given its result.
func (w *world) begin(id core.JobID, source string, end func(core.JobID, error)) func(core.JobID, error) {
	if !w.exists(source) {
		source = ""
	}
	at := len(w.changes)
	w.changes = append(w.changes, change{id: id, source: source, outcome: ledger.Unknown, end: end})
	return func(id core.JobID, err error) {
		end(id, err)
		c := &w.changes[at]
		c.outcome = ledger.OutcomeOf(err)
		if unknown, ok := errors.AsType[*core.UnknownOutcomeError](err); ok {
			c.id, c.ticket, c.destination = unknown.Ticket.JobID(), string(value(json.Marshal(unknown.Ticket))), unknown.Path
			if value(core.ParseTicket([]byte(c.ticket))).Operation() != unknown.Ticket.Operation() {
				failf("the ticket %s names another operation than %v", c.ticket, err)
			}
		} else if err == nil {
			c.id = id
		}
	}
}

// tell records the outcome of a call that has no ticket: after an error its effect is open.
func (w *world) tell(what string, call func() error) {
	w.next()
	w.told[what] = max(w.told[what], ledger.Unknown)
	if w.report(call(), nil) {
		w.told[what] = ledger.Committed
	}
}

// mutate records a call that changes the job named "job", outside the ledger.
func (w *world) mutate(call func(core.JobID) error) {
	w.next()
	id, source := w.ids["job"], ""
	if file, present := latest(w.survey().Files)[id]; present {
		source = file.Path
	}
	end := w.beginOnSubject(source)
	err := call(id)
	end(id, err)
	w.report(err, nil)
}

func (w *world) beginOnSubject(source string) func(core.JobID, error) {
	end := w.begin(w.ids["job"], source, func(core.JobID, error) {})
	w.changes[len(w.changes)-1].subject = true
	return end
}

// mutated returns the most certain outcome of the calls of mutate.
func (w *world) mutated() (outcome ledger.Outcome) {
	for _, c := range w.changes {
		if !c.subject {
			continue
		}
		// The ticket of a pop may be that of its claim.
		if c.stable == core.ObservedDestination && value(core.ParseTicket([]byte(c.ticket))).Operation() != "claim" {
			return ledger.Committed
		}
		outcome = max(outcome, c.outcome)
	}
	return outcome
}

// agree holds whether a change shows to what was said of it.
func agree(what string, outcome ledger.Outcome, shows bool) {
	if outcome != ledger.Unknown && shows != (outcome == ledger.Committed) {
		failf("%s was %s, but that it shows is %v", what, outcome, shows)
	}
}

func (w *world) exists(path string) bool {
	_, err := w.process.Stat(fslinux.CWD, root+"/"+path)
	return path != "" && err == nil
}

// create makes the queue, or opens it if an earlier try got that far.
func (w *world) create(options core.InitOptions) {
	w.close()
	options.Shards, options.System = w.shards, w.sys
	w.tell("init", func() (err error) {
		w.q, err = core.Init(root, &options)
		if errors.Is(err, core.ErrExists) {
			w.q, err = core.Open(root, &core.OpenOptions{System: w.sys})
		}
		return err
	})
}

// open replaces the handle with one that has nothing cached.
func (w *world) open() {
	w.close()
	w.next()
	var err error
	w.q, err = core.Open(root, &core.OpenOptions{System: w.sys})
	w.report(err, nil)
}

// warm takes a few jobs through the handle, after which it makes only the calls that every job needs.
func (w *world) warm() {
	for range 3 {
		w.put(nil)
		w.ack(w.claim())
	}
	w.leases = nil
}

// payload returns size bytes, or a few more, that no other job has.
func (w *world) payload(size int) []byte {
	w.payloads++
	return append(fmt.Appendf(nil, "payload %d ", w.payloads), bytes.Repeat([]byte{'.'}, size)...)
}

func (w *world) beginPut(payload []byte) func(core.JobID, error) {
	return w.begin(core.JobID{}, "", w.ledger.BeginPut(ledger.Job{Payload: payload}))
}

func (w *world) put(options *core.JobOptions) core.JobID { return w.putSized(0, options) }

func (w *world) putSized(size int, options *core.JobOptions) core.JobID {
	w.next()
	payload := w.payload(size)
	end := w.beginPut(payload)
	id, err := w.q.Enqueue(ctx, payload, options)
	end(id, err)
	w.report(err, nil)
	return id
}

// beginClaim is begin for a claim. Its end returns nil unless there is a lease.
func (w *world) beginClaim() func(*core.Lease, error) *ledger.Held {
	end := w.begin(core.JobID{}, "", func(core.JobID, error) {})
	w.changes[len(w.changes)-1].claim = true
	return func(lease *core.Lease, err error) (held *ledger.Held) {
		if err != nil {
			end(core.JobID{}, err)
			return nil
		}
		w.during(nil, func(w *world) { held = value(w.ledger.Delivered(w.process, lease)) })
		end(lease.Job().ID, nil)
		w.leases = append(w.leases, held)
		return held
	}
}

func (w *world) claimBy(want error, claim func() (*core.Lease, error)) *ledger.Held {
	w.next()
	end := w.beginClaim()
	lease, err := claim()
	w.report(err, want)
	return end(lease, err)
}

func (w *world) tryLease() (*core.Lease, error) { return w.q.TryLease(ctx, leaseTime) }

func (w *world) claim() *ledger.Held { return w.claimBy(nil, w.tryLease) }

func (w *world) beginSettle(held *ledger.Held, action ledger.Op) func(core.JobID, error) {
	job, end := held.Lease.Job(), held.Begin(action)
	return w.begin(job.ID, job.Path, func(_ core.JobID, err error) { end(err) })
}

func (w *world) settle(held *ledger.Held, action ledger.Op, want error, call func(*core.Lease) error) {
	w.next()
	end := w.beginSettle(held, action)
	err := call(held.Lease)
	end(held.Lease.Job().ID, err)
	w.report(err, want)
}

func (w *world) ack(held *ledger.Held) { w.settle(held, ledger.Ack, nil, (*core.Lease).Ack) }

func bury(l *core.Lease) error { return l.Bury(core.ConsumerRejected) }

func (w *world) recover(options *core.RecoverOptions) {
	w.next()
	_, err := w.q.Recover(ctx, options)
	w.report(err, nil)
}

// failing runs do while the first fsync of a path with this prefix fails, as on a real disk.
func (w *world) failing(prefix string, do func(*world)) {
	struck, wanted := false, w.fsyncOf(prefix)
	w.excuses = []error{syscall.EIO}
	w.during(func(c *hook.Call) error {
		if struck || !wanted(c) {
			return c.Run()
		}
		struck, w.lostPages, w.littered = true, true, true
		return w.process.FailSync(c.FD)
	}, do)
	w.excuses = nil
	if !struck {
		failf("there was no fsync of %s to fail", prefix)
	}
}

// batch records the operations of a core.Batch.
type batch struct {
	w    *world
	b    *core.Batch
	ends []func(core.Result)
}

func (w *world) batch(b *core.Batch) *batch {
	w.next()
	return &batch{w: w, b: b}
}

func (b *batch) add(end func(core.Result), pending core.Pending, err error) {
	switch {
	case err != nil:
		b.w.report(err, nil)
		end(core.Result{Err: err})
	case int(pending) != len(b.ends):
		failf("operation %d of a batch was given the index %d", len(b.ends), pending)
	default:
		b.ends = append(b.ends, end)
	}
}

func (b *batch) put(options *core.JobOptions) {
	payload := b.w.payload(0)
	end := b.w.beginPut(payload)
	pending, err := b.b.Enqueue(ctx, payload, options)
	b.add(func(r core.Result) { end(r.ID, r.Err) }, pending, err)
}

func (b *batch) claim() {
	end := b.w.beginClaim()
	pending, err := b.b.TryLease(ctx, leaseTime)
	b.add(func(r core.Result) { end(r.Lease, r.Err) }, pending, err)
}

func (b *batch) settle(held *ledger.Held, action ledger.Op, call func(*core.Batch, *core.Lease) (core.Pending, error)) {
	end := b.w.beginSettle(held, action)
	pending, err := call(b.b, held.Lease)
	b.add(func(r core.Result) { end(r.ID, r.Err) }, pending, err)
}

func (b *batch) commit() {
	results, err := b.b.Commit()
	if len(results) != len(b.ends) {
		failf("a batch of %d operations has %d results", len(b.ends), len(results))
	}
	least, most := ledger.Committed, ledger.NotCommitted
	for i, result := range results {
		b.w.report(result.Err, nil)
		b.ends[i](result)
		least, most = min(least, ledger.OutcomeOf(result.Err)), max(most, ledger.OutcomeOf(result.Err))
	}
	_, mixed := errors.AsType[*core.BatchError](err)
	if len(results) > 0 && (err == nil) != (least == ledger.Committed) ||
		mixed != (err != nil && most != ledger.NotCommitted) {
		failf("the error %v does not sum up the results %v", err, results)
	}
}
