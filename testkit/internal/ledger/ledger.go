// Package ledger records what a workload asked of a queue and what it was told, in one order that
// all its processes share. Any prefix of a ledger is what had been promised at some instant.
package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Tag is the workload's own name for a job. Unlike the id, it is known before the put begins.
type Tag string

// Copy returns the tag of the job that a requeue makes from this one.
func (t Tag) Copy() Tag { return t + copyMark }

// Original undoes [Tag.Copy], and leaves any other tag as it is.
func (t Tag) Original() Tag { return Tag(strings.TrimSuffix(string(t), copyMark)) }

// WithPayload returns a tag that dictates its job's payload, so that several jobs can have one.
func (t Tag) WithPayload(text string) Tag { return t + payloadMark + Tag(text) }

// Payload undoes [Tag.WithPayload].
func (t Tag) Payload() (text string, dictated bool) {
	_, text, dictated = strings.Cut(string(t.Original()), payloadMark)
	return text, dictated
}

const copyMark, payloadMark = " requeued", " = "

// Op is a kind of call.
type Op string

// The calls on a job, and one mark.
const (
	Put     Op = "put"
	Claim   Op = "claim"
	Renew   Op = "renew"
	Ack     Op = "ack"
	Retry   Op = "retry"
	Release Op = "release"
	Bury    Op = "bury"
	Remove  Op = "remove"
	Requeue Op = "requeue" // of a dead job; its copy has a put of its own
	Move    Op = "move"    // to the other queue
	Pop     Op = "pop"     // from the other queue; entered under the empty tag until its job is known

	Init  Op = "init"  // of the queue
	Flush Op = "flush" // the disk is about to confirm a cache flush
)

// Stage is how far a call has come.
type Stage string

// A call is entered as Begun before it starts, and again with its outcome after it returns.
const (
	Begun     Stage = "begun" // it may or may not take effect
	Committed Stage = "committed"
	Refused   Stage = "refused"   // reported as not committed
	Duplicate Stage = "duplicate" // a put that added nothing, because Original had its key
)

// Ties are what a put asks for besides its job.
type Ties struct {
	Key    string `json:",omitzero"`
	Unique bool   `json:",omitzero"` // the key is sent as the payload
	// KeyUntil is the ledger's time from which an acked job's key is free.
	KeyUntil time.Duration `json:",omitzero"`
	LimitKey string        `json:",omitzero"`
	Limit    int           `json:",omitzero"`
	Group    string        `json:",omitzero"`
	After    string        `json:",omitzero"`
	Atomic   string        `json:",omitzero"` // names its all-or-nothing batch
}

// Entry is one stage of one call. A later entry for the same call replaces the earlier one.
type Entry struct {
	Op    Op
	Stage Stage  `json:",omitzero"`
	Call  string `json:",omitzero"` // unique in the ledger
	Job   Tag    `json:",omitzero"`
	ID    string `json:",omitzero"`
	// Generation is the job's once the call has taken effect.
	Generation uint64 `json:",omitzero"`
	// Holder names the lease that the call makes or uses, by the generation of its claim.
	Holder uint64 `json:",omitzero"`
	// Until is a time before which the lease that this call makes or renews cannot have expired.
	Until time.Duration `json:",omitzero"`
	Ties
	Original string `json:",omitzero"` // a job id
	// At is the ledger's time when the entry was added, and Began when its call's first one was.
	At, Began time.Duration `json:"-"`
}

// lineSize divides the page size. SIGKILL can cut a write short only between pages, so a line
// is there in full or not at all.
const lineSize = 512

// Tick is how far each entry moves the ledger's clock.
const Tick = 200 * time.Millisecond

// Ledger is a file that many goroutines and processes may append to.
type Ledger struct{ file *os.File }

// Open opens or creates a ledger. It must not be on the filesystem that is to be crashed.
func Open(path string) (*Ledger, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return &Ledger{file}, err
}

// Close closes the file.
func (l *Ledger) Close() error { return l.file.Close() }

// Append adds an entry.
func (l *Ledger) Append(e Entry) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if len(text) >= lineSize {
		return fmt.Errorf("ledger entry is over %d bytes: %s", lineSize-1, text)
	}
	_, err = fmt.Fprintf(l.file, "%-*s\n", lineSize-1, text)
	return err
}

// Elapsed reads the ledger's clock. Time that follows the work, not the wall, makes leases expire
// and buckets turn over at the same pace on a fast disk and on a busy machine.
func (l *Ledger) Elapsed() time.Duration {
	info, err := l.file.Stat()
	if err != nil {
		panic(err) // only a closed ledger fails
	}
	return time.Duration(info.Size()/lineSize) * Tick
}

// Read returns every entry of the ledger at path.
func Read(path string) ([]Entry, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for line := range bytes.Lines(text) {
		e := Entry{At: time.Duration(len(entries)) * Tick}
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, len(entries)+1, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// BeforeFlush returns the entries ahead of flush n, counted from 0, or all if there were fewer flushes.
func BeforeFlush(entries []Entry, n int) []Entry {
	for i, e := range entries {
		if e.Op == Flush {
			if n == 0 {
				return entries[:i]
			}
			n--
		}
	}
	return entries
}

// History is the latest entry of each call on one job, in the order in which the calls began.
type History []Entry

// Histories sorts entries by job. The queue's own calls are under the empty tag.
func Histories(entries []Entry) map[Tag]History {
	jobs := map[Tag]History{}
	for _, e := range entries {
		if e.Op == Flush {
			continue
		}
		if original := e.Job.Original(); e.Op == Put && original != e.Job {
			e.Ties = jobs[original].Put().Ties
			e.After, e.Atomic = "", "" // those were for its first arrival
		}
		history := jobs[e.Job]
		if i := slices.IndexFunc(history, func(old Entry) bool { return old.Call == e.Call }); i >= 0 {
			e.Began = history[i].Began
			history[i] = e
		} else {
			e.Began = e.At
			jobs[e.Job] = append(history, e)
		}
	}
	return jobs
}

// Promised reports whether a call of this kind was reported as committed.
func (h History) Promised(op Op) bool {
	return slices.ContainsFunc(h, func(e Entry) bool { return e.Op == op && e.Stage == Committed })
}

// Possible reports whether the call can have taken effect.
func (e Entry) Possible() bool { return e.Stage == Begun || e.Stage == Committed }

// Tried reports whether a call of this kind can have taken effect.
func (h History) Tried(op Op) bool {
	return slices.ContainsFunc(h, func(e Entry) bool { return e.Op == op && e.Possible() })
}

// Allows reports whether a call of this kind can have left the job at this generation.
func (h History) Allows(op Op, generation uint64) bool {
	return slices.ContainsFunc(h, func(e Entry) bool { return e.Op == op && e.Possible() && e.Generation == generation })
}

// Put returns the job's put, or the zero entry.
func (h History) Put() Entry {
	if i := slices.IndexFunc(h, func(e Entry) bool { return e.Op == Put }); i >= 0 {
		return h[i]
	}
	return Entry{}
}

// LeasedAt reports whether the job was certainly leased at a time: granted, not expired, and not yet
// being settled.
func (h History) LeasedAt(t time.Duration) bool {
	return slices.ContainsFunc(h, func(grant Entry) bool {
		settling := func(e Entry) bool { return e.Holder == grant.Holder && e.Op != Claim && e.Op != Renew && e.Began <= t }
		return grant.Stage == Committed && grant.At <= t && t < grant.Until && !slices.ContainsFunc(h, settling)
	})
}
