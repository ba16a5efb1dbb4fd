// Package simtest gives the tests of core's own packages a queue on a simulated machine.
package simtest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rules"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/simfs"
)

const root = "/queue"

// Queue is one process's handle. Its methods fail the test on any error that they do not return.
type Queue struct {
	*engine.Engine
	Machine *simfs.Machine
	Process *simfs.Process
	t       *testing.T
}

// New makes a queue of two shards, on a disk that keeps nothing for sure but what is synced.
func New(t *testing.T) *Queue {
	q := &Queue{Machine: simfs.New(simfs.Config{Profile: simfs.Weak, DirChunk: 64}), t: t}
	width := uint64(10 * time.Second)
	layout := names.Layout{Shards: 2, LeaseWidth: width, DelayedWidth: width, TerminalWidth: uint64(time.Hour)}
	plan := queuedir.Plan{Record: format.Queue{Layout: layout, MaxPayload: format.MaxPayload}}
	q.OK(queuedir.Init(q.Machine.Start(), root, plan))
	return q.Another()
}

// Another opens the queue in a new process.
func (q *Queue) Another() *Queue {
	return q.Through(func(sys fslinux.System) fslinux.System { return sys })
}

// Through is Another for a process whose system calls are wrapped.
func (q *Queue) Through(wrap func(fslinux.System) fslinux.System) *Queue {
	process := q.Machine.Start()
	d, err := queuedir.Open(wrap(process), root, false)
	q.OK(err)
	return &Queue{engine.New(d, rules.New(d)), q.Machine, process, q.t}
}

// PowerCut returns the queue as it opens after one.
func (q *Queue) PowerCut(seed uint64) *Queue {
	q.Machine.PowerCut(seed)
	return q.Another()
}

// OK fails the test unless err is nil.
func (q *Queue) OK(err error) {
	q.t.Helper()
	if err != nil {
		q.t.Fatal(err)
	}
}

// Options are those of one rule.
type Options interface{ AddTo(format.Metadata) error }

// Priority is an option of the job itself.
type Priority int16

// AddTo adds nothing.
func (Priority) AddTo(format.Metadata) error { return nil }

// Job describes one with three attempts.
func (q *Queue) Job(options ...Options) engine.NewJob {
	job := engine.NewJob{Extension: format.Extension{ContentType: "text/plain", Metadata: format.Metadata{}}}
	for _, o := range options {
		q.OK(o.AddTo(job.Extension.Metadata))
		if priority, ok := o.(Priority); ok {
			job.Priority = int16(priority)
		}
	}
	return job
}

// Try puts a job, and returns the result whatever it is.
func (q *Queue) Try(payload string, options ...Options) engine.Result {
	return q.Put(q.t.Context(), q.Job(options...), strings.NewReader(payload))
}

// Add puts a job that must not be a duplicate.
func (q *Queue) Add(payload string, options ...Options) names.JobID {
	q.t.Helper()
	put := q.Try(payload, options...)
	if put.Err != nil || put.Duplicate {
		q.t.Fatalf("put %q: duplicate %v, error %v", payload, put.Duplicate, put.Err)
	}
	return put.Job.Name.ID
}

// Claim leases the next job for a minute, which must be this one.
func (q *Queue) Claim(want names.JobID) *engine.Lease {
	q.t.Helper()
	lease, err := q.Consumer.Lease(q.t.Context(), time.Minute, engine.NoWait)
	q.OK(err)
	if got := lease.Snapshot().Name.ID; got != want {
		q.t.Fatalf("claimed %s, want %s", got, want)
	}
	return lease
}

// Empty requires that no job can be claimed.
func (q *Queue) Empty() {
	q.t.Helper()
	if lease, err := q.Consumer.Lease(q.t.Context(), 0, engine.NoWait); !errors.Is(err, errs.ErrEmpty) {
		q.t.Fatalf("want no job, got %v (error %v)", lease != nil, err)
	}
}

// Settle ends a lease in a way that takes no argument.
func (q *Queue) Settle(lease *engine.Lease, kind engine.Kind) {
	q.t.Helper()
	q.OK(lease.Settle(engine.Settlement{Kind: kind}).Err)
}

// Finish claims and acks these jobs, in this order.
func (q *Queue) Finish(ids ...names.JobID) {
	q.t.Helper()
	for _, id := range ids {
		q.Settle(q.Claim(id), engine.Ack)
	}
}

// Find returns a job's name, or the zero Entry.
func (q *Queue) Find(id names.JobID) catalog.Entry {
	q.t.Helper()
	job, err := q.Catalog.Find(q.t.Context(), id)
	if !errors.Is(err, errs.ErrNotFound) {
		q.OK(err)
	}
	return job
}

// Want requires that a job is in a state, or with 0 that it is absent.
func (q *Queue) Want(id names.JobID, state names.State) {
	q.t.Helper()
	if got := q.Find(id).Name.State; got != state {
		q.t.Fatalf("job %s is %v, want %v", id, got, state)
	}
}

// Pass runs housekeeping with a budget of operations, and all the time that it needs.
func (q *Queue) Pass(ops int) recovery.Report {
	q.t.Helper()
	report, err := q.Recover(q.t.Context(), recovery.Budget{Ops: ops, Time: time.Hour})
	q.OK(err)
	return report
}

// Files returns the names of the files in a directory.
func (q *Queue) Files(dir string) []string {
	q.t.Helper()
	files, err := q.Records.Names(dir, 0)
	q.OK(err)
	return files
}
