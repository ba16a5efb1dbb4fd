package workload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// actor is one goroutine of the workload.
type actor struct {
	q, other *core.Queue
	ledger   *ledger.File
	fail     func(error) // stops every actor
	name     string
	random   *rand.Rand
	calls    int
	held     []held
	lastPut  ledger.Entry
}

// held is a lease, with its job and the generation of its claim.
type held struct {
	*core.Lease
	job    ledger.Tag
	holder uint64
}

func (a *actor) run(ctx context.Context, count int) {
	var choices []step
	for _, s := range steps {
		choices = append(choices, slices.Repeat([]step{s}, s.weight)...)
	}
	for ; count > 0 && ctx.Err() == nil; count-- {
		choices[a.random.IntN(len(choices))].do(a, ctx)
	}
	for _, h := range a.held {
		a.check(h.Close())
	}
}

func (a *actor) check(err error) {
	if err != nil {
		a.fail(fmt.Errorf("%s: %w", a.name, err))
	}
}

func (a *actor) nextCall() string {
	a.calls++
	return fmt.Sprintf("%s.%d", a.name, a.calls)
}

// begin enters a call that is about to start.
func (a *actor) begin(e ledger.Entry) ledger.Entry {
	e.Call, e.Outcome = a.nextCall(), ledger.Unknown
	a.check(a.ledger.Append(e))
	return e
}

// end enters the outcome of a call.
func (a *actor) end(e ledger.Entry, outcome error) {
	switch {
	case outcome == nil:
		e.Outcome = ledger.Committed
	case errors.Is(outcome, core.ErrLeaseLost), errors.Is(outcome, core.ErrEmpty), errors.Is(outcome, core.ErrNotFound):
		e.Outcome = ledger.NotCommitted
	default:
		a.check(fmt.Errorf("%s %s: %w", e.Op, e.Job, outcome))
		return
	}
	a.check(a.ledger.Append(e))
}

// draft makes up a job, whose put is yet to be entered.
func (a *actor) draft(rules ledger.Rules) (ledger.Entry, []byte, *core.JobOptions) {
	e := ledger.Entry{Op: ledger.Put, Job: ledger.Tag(a.nextCall()), Rules: rules}
	payload := payloadFor(e.Job)
	if rules.Unique {
		payload = []byte(rules.Key)
	}
	e.Payload = sha256.Sum256(payload)
	options := rules.JobOptions()
	options.ProducerID = string(e.Job)
	options.MaxAttempts, options.Priority = 1+a.random.Uint32N(4), int16(a.random.IntN(3))
	if a.random.IntN(4) == 0 {
		options.Delay = a.delay()
	}
	return e, payload, options
}

// endPut enters the outcome of a put.
func (a *actor) endPut(e ledger.Entry, r core.Result) {
	if r.Err == nil && r.Duplicate {
		e.Outcome, e.Answer = ledger.NotCommitted, r.ID
		a.check(a.ledger.Append(e))
		return
	}
	e.ID = r.ID
	a.end(e, r.Err)
	a.lastPut = e
}

func (a *actor) delay() time.Duration {
	return time.Second + time.Duration(a.random.Int64N(int64(longestDelay)))
}

// leaseEnd is the earliest end of a lease that is asked for after this call.
func (a *actor) leaseEnd() time.Duration { return a.ledger.Elapsed() + leaseTime }

// claimed enters a delivery and keeps the lease.
func (a *actor) claimed(l *core.Lease, until time.Duration, outcome error) {
	if outcome != nil {
		if !errors.Is(outcome, core.ErrEmpty) {
			a.check(fmt.Errorf("claim: %w", outcome))
		}
		return
	}
	payload, err := ledger.ReadPayload(l)
	a.check(err)
	claim := ledger.Delivery(ledger.Claim, l.Job(), payload)
	claim.Call, claim.Holder, claim.Until = a.nextCall(), claim.Generation, until
	a.held = append(a.held, held{l, claim.Job, claim.Holder})
	a.end(claim, nil)
}

// take gives up one of the actor's leases, at random.
func (a *actor) take() (held, bool) {
	if len(a.held) == 0 {
		return held{}, false
	}
	i := a.random.IntN(len(a.held))
	h := a.held[i]
	a.held = slices.Delete(a.held, i, i+1)
	return h, true
}

// beginOn enters a call that uses a lease.
func (a *actor) beginOn(h held, op ledger.Op) ledger.Entry { return a.begin(a.entryOn(h, op)) }

func (a *actor) entryOn(h held, op ledger.Op) ledger.Entry {
	job := h.Job()
	return ledger.Entry{Op: op, Job: h.job, ID: job.ID, Generation: job.Generation + 1, Exact: true, Holder: h.holder}
}
