// Package invariant judges a queue against what its users were told. A [Ledger] records the calls
// and their outcomes; [Ledger.Judge] then reads the disk for itself, recovers, and drains.
package invariant

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Outcome is what a caller knows about a mutation.
type Outcome uint8

// The outcomes, from least to most certain to have happened.
const (
	NotCommitted Outcome = iota
	Unknown              // also while the call runs, or its batch is pending
	Committed
)

// OutcomeOf classifies an error from package core.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Committed
	} else if _, unknown := errors.AsType[*core.UnknownOutcomeError](err); unknown {
		return Unknown
	}
	return NotCommitted
}

// Action is something that a holder does with a lease.
type Action string

// The actions.
const (
	Renew   Action = "renew"
	Ack     Action = "ack"
	Retry   Action = "retry" // with or without a delay
	Release Action = "release"
	Bury    Action = "bury"
	Move    Action = "move" // to another queue, about which this ledger knows nothing, or a removal
)

// Ledger records promises. The zero value is empty, and it is safe for many goroutines. Jobs are
// told apart by their payloads, because a put that is cut short never reports an id.
type Ledger struct {
	mu       sync.Mutex
	jobs     []*job
	byDigest map[format.Digest]*job
	broken   []error
}

type job struct {
	ties
	label   string
	digest  format.Digest
	id      core.JobID // zero until it is known
	put     Outcome
	holders []*holder
}

// holder is one delivery of a job.
type holder struct {
	terms
	claimed  uint64 // the generation at delivery
	attempts []*attempt
}

// terms are what a lease's name says.
type terms struct {
	ID         core.JobID
	Generation uint64
	Boot       names.BootID
	Expires    time.Duration
}

func termsOf(lease *core.Lease) terms {
	job := lease.Job()
	name, _ := names.ParseFile(names.SplitPath(job.Path).File)
	return terms{job.ID, job.Generation, name.Boot, time.Duration(name.BootDeadline)}
}

type attempt struct {
	action  Action
	outcome Outcome
}

// outcome returns the most certain outcome among the holder's tries at the actions.
func (h *holder) outcome(actions ...Action) (best Outcome) {
	for _, a := range h.attempts {
		if slices.Contains(actions, a.action) {
			best = max(best, a.outcome)
		}
	}
	return best
}

func (h *holder) settled() Outcome { return h.outcome(Ack, Retry, Release, Bury, Move) }

func (j *job) outcome(action Action) (best Outcome) {
	for _, h := range j.holders {
		best = max(best, h.outcome(action))
	}
	return best
}

// generation returns the lowest that the job can have.
func (j *job) generation() (lowest uint64) {
	for _, h := range j.holders {
		lowest = max(lowest, h.Generation)
		if h.settled() == Committed {
			lowest = max(lowest, h.Generation+1)
		}
	}
	return lowest
}

func (l *Ledger) breach(format string, args ...any) {
	l.broken = append(l.broken, fmt.Errorf(format, args...))
}

// Err returns the promises that the recorded outcomes break among themselves.
func (l *Ledger) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.broken...)
}

func (l *Ledger) add(j *job) {
	if l.byDigest == nil {
		l.byDigest = map[format.Digest]*job{}
	}
	l.jobs, l.byDigest[j.digest] = append(l.jobs, j), j
}

// BeginPut records that a put is about to start. Call end with its result, which for a batch comes
// from the commit. End may be called again when a ticket has been resolved, or never.
func (l *Ledger) BeginPut(payload []byte) (end func(core.JobID, error)) {
	return l.BeginPuts(false, Put{Payload: payload})[0]
}

func (l *Ledger) beginPut(payload []byte, t ties) (end func(core.JobID, error)) {
	j := &job{ties: t, label: fmt.Sprintf("job %.24q", payload), digest: sha256.Sum256(payload), put: Unknown}
	if first := l.byDigest[j.digest]; first != nil && t.options.Unique {
		return l.repeatPut(first)
	} else if first != nil {
		l.breach("the test put %s twice; give each put its own payload", j.label)
	}
	l.add(j)
	return func(id core.JobID, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if j.put = max(j.repeats, OutcomeOf(err)); j.put == Committed && j.options.Key != "" {
			j.put, j.answer = Unknown, id // it may have been a duplicate
		} else if err == nil {
			l.identify(j, id)
		} else if j.put == NotCommitted && len(j.holders) > 0 {
			l.breach("%s was delivered, but its put reported %v", j.label, err)
		}
	}
}

func (l *Ledger) identify(j *job, id core.JobID) {
	if j.id != id && j.id != (core.JobID{}) {
		l.breach("%s has two ids, %s and %s", j.label, j.id, id)
	}
	j.id = id
}

// Enqueue puts a job and records the outcome.
func (l *Ledger) Enqueue(ctx context.Context, q *core.Queue, payload []byte, options *core.JobOptions) (core.JobID, error) {
	end := l.BeginPuts(false, Put{payload, options})[0]
	id, err := q.Enqueue(ctx, payload, options)
	end(id, err)
	return id, err
}

// Held is a lease that a ledger knows about.
type Held struct {
	Lease   *core.Lease
	Payload []byte

	ledger *Ledger
	job    *job
	holder *holder
}

// Delivered records a committed claim. It reads the payload, and fails only if that does. The
// clocks of sys show whether an earlier lease on the job had expired.
func (l *Ledger) Delivered(sys fslinux.System, lease *core.Lease) (*Held, error) {
	source := lease.Payload()
	payload, err := io.ReadAll(io.NewSectionReader(source, 0, source.Size()))
	if err != nil {
		return nil, err
	}
	h := &holder{terms: termsOf(lease)}
	h.claimed = h.Generation
	now := sys.Boottime()

	l.mu.Lock()
	defer l.mu.Unlock()
	j := l.byDigest[sha256.Sum256(payload)]
	if j == nil || j.put == NotCommitted {
		j = &job{label: fmt.Sprintf("job %.24q", payload)}
		l.breach("%s was delivered but never put", j.label)
	}
	l.identify(j, h.ID)
	l.checkRelease(j)
	for _, other := range j.holders {
		// The two deliveries may be recorded in either order.
		first, second := other, h
		if first.claimed > second.claimed {
			first, second = second, first
		}
		switch {
		case first.outcome(Ack, Bury) == Committed:
			l.breach("%s was delivered again after its ack or burial", j.label)
		case first.Generation >= second.claimed, first.Boot != h.Boot && first == h:
			l.breach("%s went back to generation %d", j.label, second.claimed)
		case first.Boot == h.Boot && now < first.Expires && first.settled() == NotCommitted:
			l.breach("%s has two holders at once, of generations %d and %d", j.label, first.Generation, second.Generation)
		}
	}
	j.holders = append(j.holders, h)
	return &Held{lease, payload, l, j, h}, nil
}

// Begin records that an action is about to start. Call end as for [Ledger.BeginPut].
func (h *Held) Begin(action Action) (end func(error)) {
	l := h.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	overtaken := func() bool {
		return slices.ContainsFunc(h.job.holders, func(other *holder) bool { return other.claimed > h.holder.claimed })
	}
	repeat := action == Ack && h.holder.outcome(Ack) != NotCommitted
	stale := !repeat && (overtaken() || h.holder.settled() == Committed)
	a, expires := &attempt{action, Unknown}, h.holder.Expires
	h.holder.attempts = append(h.holder.attempts, a)
	if action == Renew {
		h.holder.Expires = 0 // a renewal may shorten the lease
	}
	return func(err error) {
		renewed := termsOf(h.Lease)
		l.mu.Lock()
		defer l.mu.Unlock()
		switch a.outcome = OutcomeOf(err); {
		case a.outcome == Committed && (stale || overtaken() && (action == Ack || action == Bury)):
			l.breach("a stale lease could %s %s", action, h.job.label)
		case action == Renew && a.outcome == Committed:
			h.holder.terms = renewed
		case action == Renew && a.outcome == NotCommitted:
			h.holder.Expires = expires
		}
	}
}

// DoTo records an action by somebody who holds no lease: a pop as an Ack, or a removal as a Move.
func (l *Ledger) DoTo(id core.JobID, action Action, call func() error) error {
	a := &attempt{action, Unknown}
	l.mu.Lock()
	j := l.jobs[slices.IndexFunc(l.jobs, func(j *job) bool { return j.id == id })]
	j.holders = append(j.holders, &holder{attempts: []*attempt{a}})
	l.mu.Unlock()
	err := call()
	l.mu.Lock()
	defer l.mu.Unlock()
	a.outcome = OutcomeOf(err)
	return err
}

// Do records call as an action, as in held.Do(invariant.Ack, held.Lease.Ack).
func (h *Held) Do(action Action, call func() error) error {
	end := h.Begin(action)
	err := call()
	end(err)
	return err
}

// Clone returns the promises as they stand, for judging a crash at this moment.
func (l *Ledger) Clone() *Ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &Ledger{broken: slices.Clone(l.broken)}
	for _, j := range l.jobs {
		copied := *j
		copied.holders = cloneAll(j.holders)
		for _, h := range copied.holders {
			h.attempts = cloneAll(h.attempts)
		}
		c.add(&copied)
	}
	return c
}

func cloneAll[T any](items []*T) []*T {
	out := make([]*T, len(items))
	for i, item := range items {
		out[i] = new(*item)
	}
	return out
}

// String lists the promises. Ledgers that print alike judge alike.
func (l *Ledger) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var out strings.Builder
	for _, j := range l.jobs {
		fmt.Fprintf(&out, "%s %s: put %s", j.label, j.id, j.put)
		if j.answer != (core.JobID{}) || len(j.awaits) > 0 {
			fmt.Fprintf(&out, ", answered with %s, after jobs %v", j.answer, j.awaits)
		}
		for _, h := range j.holders {
			fmt.Fprintf(&out, "; leased at generation %d until %d", h.Generation, h.Expires)
			for _, a := range h.attempts {
				fmt.Fprintf(&out, ", %s %s", a.action, a.outcome)
			}
		}
		out.WriteByte('\n')
	}
	for _, err := range l.broken {
		fmt.Fprintln(&out, err)
	}
	return out.String()
}

func (o Outcome) String() string {
	return [...]string{NotCommitted: "not committed", Unknown: "unknown", Committed: "committed"}[o]
}
