package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core"
)

const (
	// One scan fills several pages, so that turning them is quick in a long queue.
	scanSize = 10 * pageSize

	rowPreviewBytes = 160
	maxSearches     = 2 // at once, in each queue
	searchTimeout   = 30 * time.Second
)

// A query asks for the jobs of one scan.
type query struct {
	state   core.State // 0 for all
	match   match
	skip    int
	reverse bool
}

type listing struct {
	rows    []row // one more than the pages hold, if there are more
	matched int64 // all that a search has found, not only the rows
	effort
}

// effort is how far a scan has come.
type effort struct {
	Examined int64
	GaveUp   bool
}

// ended says what to make of a scan's error.
func (e *effort) ended(err error) error {
	e.GaveUp = errors.Is(err, context.DeadlineExceeded)
	if e.GaveUp {
		return nil
	}
	return err
}

type row struct {
	core.Job
	LastError string
	Damaged   bool
}

// list reads up to the last row that is asked for, or in a search to the end, to count the matches.
func (w *watchedQueue) list(ctx context.Context, queue *core.Queue, q query) (l listing, err error) {
	var byID core.JobID
	add := func(job found) {
		if l.matched++; l.matched > int64(q.skip) && len(l.rows) <= scanSize {
			l.rows = append(l.rows, rowOf(job))
		}
	}
	if q.match.Narrows() {
		// A whole id needs no search, but the same digits may be an order number too.
		if job, ok := jobNamed(ctx, queue, q); ok {
			byID = job.ID
			add(job)
			w.listings.interim(q, l)
		}
		select {
		case w.searches <- struct{}{}:
			defer func() { <-w.searches }()
		case <-ctx.Done():
			return l, ctx.Err()
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, searchTimeout)
		defer cancel()
	}
	for job, err := range readJobs(ctx, queue, q.state, q.reverse) {
		if err != nil {
			err = l.ended(err)
			return l, err
		}
		if l.Examined++; q.match.takes(job) && (job.ID != byID || !named(byID)) {
			add(job)
		}
		if q.match.Narrows() {
			w.listings.interim(q, l)
		} else if len(l.rows) > scanSize {
			break
		}
	}
	return l, nil
}

func jobNamed(ctx context.Context, queue *core.Queue, q query) (found, bool) {
	id, err := core.ParseJobID(q.match.Search)
	if err != nil {
		return found{}, false
	}
	inspected, _ := queue.Inspect(ctx, id) // the scan meets any error again
	job := withFailures(queue, inspected)
	return job, job.Path != "" && (q.state == 0 || q.state == job.State) && q.match.takes(job)
}

func rowOf(job found) row {
	r := row{Job: job.Job, Damaged: job.isDamaged()}
	// Rows are cached, so they keep nothing large.
	r.Preview = bytes.Clone(job.Preview[:min(len(job.Preview), rowPreviewBytes)])
	r.Metadata, r.TraceContext = nil, nil
	if job.State != core.Receipt {
		r.LastError = job.lastError()
	}
	return r
}

// isDamaged checks what has been read anyway: the header, and a payload that fits in the preview.
func (job found) isDamaged() bool {
	if job.Compacted || job.State == core.Quarantine {
		return false
	}
	return job.Created.IsZero() || int64(len(job.Preview)) == job.Size && sha256.Sum256(job.Preview) != job.PayloadDigest
}

// lastError leaves out a failure that came before a burial for some other reason.
func (job found) lastError() string {
	if n := len(job.failures); n > 0 && (job.State != core.Dead || job.failures[n-1].Attempt >= job.Attempt) {
		return failureSummary(job.failures[n-1])
	} else if job.State == core.Dead {
		return job.DeadReason.String()
	}
	return ""
}

func failureSummary(f core.Failure) string {
	if f.Kind == core.FailureExpired {
		return "its lease expired"
	}
	output := bytes.TrimSpace(f.Output)
	if lastLine := output[bytes.LastIndexByte(output, '\n')+1:]; f.ExitCode != 0 && len(lastLine) > 0 {
		return f.Error + ": " + string(lastLine[:min(len(lastLine), rowPreviewBytes)])
	}
	return f.Error
}
