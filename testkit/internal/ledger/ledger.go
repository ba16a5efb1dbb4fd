package ledger

import (
	"context"
	"crypto/sha256"
	"slices"
	"strconv"
	"sync"

	"github.com/steadq-go/steadq/core"
)

// Ledger is a list of entries in memory. The zero value is empty, and it is safe for many goroutines.
type Ledger struct {
	mu      sync.Mutex
	entries []Entry
	text    []byte // a line for each entry; the sweeps ask for it in every state
}

// Of returns a ledger that starts with the entries.
func Of(entries ...Entry) *Ledger {
	l := &Ledger{}
	for _, e := range entries {
		l.Append(e)
	}
	return l
}

// Append adds an entry and returns it. One that names no call starts a new one.
func (l *Ledger) Append(e Entry) Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.At = len(l.entries)
	if e.Call == "" {
		e.Call = "call " + strconv.Itoa(e.At)
	}
	l.entries = append(l.entries, e)
	l.text = append(append(l.text, e.String()...), '\n')
	return e
}

// Entries returns all that there are so far. The caller must not change them.
func (l *Ledger) Entries() []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.entries)
}

// Clone returns the promises as they stand, for judging a crash at this moment.
func (l *Ledger) Clone() *Ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &Ledger{entries: slices.Clip(l.entries), text: slices.Clip(l.text)}
}

// String lists the entries. Ledgers of one test that print alike are judged alike.
func (l *Ledger) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.text)
}

func (l *Ledger) begin(e Entry) Entry {
	e.Outcome = Unknown
	return l.Append(e)
}

func (l *Ledger) end(e Entry, err error) {
	e.Outcome = OutcomeOf(err)
	l.Append(e)
}

// Job describes one put. Jobs are told apart by their payloads, unless they have a producer id.
type Job struct {
	Payload []byte
	Options *core.JobOptions
}

// BeginPut records that a put is about to start. Call end with its result, which for a batch comes
// from the commit. End may be called again when a ticket has been resolved, or never.
func (l *Ledger) BeginPut(job Job) (end func(core.JobID, error)) { return l.beginPut(job, "") }

// BeginAtomic is [Ledger.BeginPut] for the jobs of an atomic batch.
func (l *Ledger) BeginAtomic(jobs ...Job) (ends []func(core.JobID, error)) {
	batch := "batch " + strconv.Itoa(len(l.Entries()))
	for _, job := range jobs {
		ends = append(ends, l.beginPut(job, batch))
	}
	return ends
}

func (l *Ledger) beginPut(job Job, batch string) (end func(core.JobID, error)) {
	var options core.JobOptions
	if job.Options != nil {
		options = *job.Options
	}
	put := Entry{Op: Put, Job: TagOf(options.ProducerID, job.Payload, false), Payload: sha256.Sum256(job.Payload)}
	put.Rules = rulesOf(options, job.Payload)
	put.Atomic = batch
	put = l.begin(put)
	return func(id core.JobID, err error) { l.endPut(put, id, err) }
}

func (l *Ledger) endPut(put Entry, id core.JobID, err error) {
	rival := func(e Entry) bool { return e.Call != put.Call && e.SameKey(put.Rules) }
	switch {
	case err != nil:
		l.end(put, err)
	case slices.ContainsFunc(l.Entries(), rival): // so it may have been a duplicate
		put.Answer = id
		l.Append(put)
	default:
		put.ID = id
		l.end(put, nil)
	}
}

// Enqueue puts a job and records the outcome.
func (l *Ledger) Enqueue(ctx context.Context, q *core.Queue, payload []byte, o *core.JobOptions) (core.JobID, error) {
	end := l.BeginPut(Job{payload, o})
	id, err := q.Enqueue(ctx, payload, o)
	end(id, err)
	return id, err
}

// tagFor panics on an id that no put has returned, which is a fault of the test.
func (l *Ledger) tagFor(id core.JobID) Tag {
	entries := l.Entries()
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == id })
	if i < 0 {
		i = slices.IndexFunc(entries, func(e Entry) bool { return e.Answer == id })
	}
	if i < 0 {
		panic("the ledger has no job " + id.String())
	}
	return entries[i].Job
}

// DoTo records a call by somebody who holds no lease: a Remove, a Move, or a pop as an Ack.
func (l *Ledger) DoTo(id core.JobID, op Op, call func() error) error {
	e := l.begin(Entry{Op: op, Job: l.tagFor(id), ID: id})
	err := call()
	l.end(e, err)
	return err
}

// Requeue requeues a dead job and records the outcome.
func (l *Ledger) Requeue(ctx context.Context, q *core.Queue, id core.JobID) (core.JobID, error) {
	tag := l.tagFor(id)
	requeue, put := l.begin(Entry{Op: Requeue, Job: tag, ID: id}), l.begin(Entry{Op: Put, Job: tag.Copy()})
	copyID, err := q.Requeue(ctx, id, nil)
	if err == nil {
		put.ID = copyID
	}
	l.end(put, err)
	l.end(requeue, err)
	return copyID, err
}
