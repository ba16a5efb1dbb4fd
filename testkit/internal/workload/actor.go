package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// actor is one goroutine of the workload.
type actor struct {
	q, other *core.Queue
	ledger   *ledger.Ledger
	fail     func(error) // stops every actor
	name     string
	random   *rand.Rand
	calls    int
	held     []held
	lastPut  ledger.Entry
}

// held is a lease, with the generation of its claim.
type held struct {
	*core.Lease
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
	e.Call, e.Stage = a.nextCall(), ledger.Begun
	a.check(a.ledger.Append(e))
	return e
}

// end enters the outcome of a call.
func (a *actor) end(e ledger.Entry, outcome error) {
	switch {
	case outcome == nil:
		e.Stage = ledger.Committed
	case errors.Is(outcome, core.ErrLeaseLost), errors.Is(outcome, core.ErrEmpty), errors.Is(outcome, core.ErrNotFound):
		e.Stage = ledger.Refused
	default:
		a.check(fmt.Errorf("%s %s: %w", e.Op, e.Job, outcome))
		return
	}
	a.check(a.ledger.Append(e))
}

// draft makes up a job, whose put is yet to be entered.
func (a *actor) draft(ties ledger.Ties) (ledger.Entry, []byte, *core.JobOptions) {
	e := ledger.Entry{Op: ledger.Put, Job: ledger.Tag(a.nextCall()), Ties: ties}
	if ties.Unique {
		e.Job = e.Job.WithPayload(ties.Key)
	}
	options := Options(e)
	options.MaxAttempts, options.Priority = 1+a.random.Uint32N(4), int16(a.random.IntN(3))
	if a.random.IntN(4) == 0 {
		options.Delay = a.delay()
	}
	return e, Payload(e.Job), options
}

// endPut enters the outcome of a put.
func (a *actor) endPut(e ledger.Entry, r core.Result) {
	if r.Err == nil && r.Duplicate {
		e.Stage, e.Original = ledger.Duplicate, r.ID.String()
		a.check(a.ledger.Append(e))
		return
	}
	e.ID = r.ID.String()
	a.end(e, r.Err)
	a.lastPut = e
}

func (a *actor) delay() time.Duration {
	return time.Second + time.Duration(a.random.Int64N(int64(longestDelay)))
}

// leaseEnd is the earliest end of a lease that is asked for after this call.
func (a *actor) leaseEnd() time.Duration { return a.ledger.Elapsed() + leaseTime }

// claimed enters a delivery, verifies it and keeps the lease. A claim has no Begun entry, since
// its job is not known beforehand.
func (a *actor) claimed(l *core.Lease, until time.Duration, outcome error) {
	if outcome != nil {
		if !errors.Is(outcome, core.ErrEmpty) {
			a.check(fmt.Errorf("claim: %w", outcome))
		}
		return
	}
	job := l.Job()
	a.held = append(a.held, held{l, job.Generation})
	a.end(ledger.Entry{
		Op: ledger.Claim, Call: a.nextCall(), Job: TagOf(job.ProducerID, job.ID), ID: job.ID.String(),
		Generation: job.Generation, Holder: job.Generation, Until: until,
	}, nil)
	a.check(VerifyDelivery(job, l.Payload()))
}

// VerifyDelivery checks that a job came with the payload that was put.
func VerifyDelivery(job core.Job, delivered io.Reader) error {
	tag := TagOf(job.ProducerID, job.ID)
	payload, err := io.ReadAll(delivered)
	if err == nil && !bytes.Equal(payload, Payload(tag)) {
		return fmt.Errorf("job %s was delivered with another payload", tag)
	}
	return err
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
func (a *actor) beginOn(h held, op ledger.Op) ledger.Entry {
	job := h.Job()
	return a.begin(ledger.Entry{Op: op, Job: TagOf(job.ProducerID, job.ID), ID: job.ID.String(), Generation: job.Generation + 1, Holder: h.holder})
}
