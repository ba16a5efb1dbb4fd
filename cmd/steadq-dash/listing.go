package main

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core"
)

const (
	pageSize = 50
	// One scan fills several pages, so that turning them is quick in a long queue.
	pagesPerScan = 10
	maxPage      = 200

	rowPreviewBytes = 160
	searchedBytes   = 4 << 10
	maxSearchBytes  = 1 << 10
	maxSearches     = 2 // at once, in each queue
	searchTimeout   = 30 * time.Second
)

// A query asks for the jobs of one scan.
type query struct {
	state  core.State
	search string
	skip   int // matches
}

type listing struct {
	rows     []row // one more than the pages hold, if there are more
	examined int64
	gaveUp   bool
}

type row struct {
	core.Job
	LastError string
}

type lister struct{ searches chan struct{} }

func newLister() lister { return lister{make(chan struct{}, maxSearches)} }

func (l lister) list(ctx context.Context, queue *core.Queue, q query) (found listing, err error) {
	filter := core.Filter{States: []core.State{q.state}, Preview: rowPreviewBytes}
	if q.search != "" {
		select {
		case l.searches <- struct{}{}:
			defer func() { <-l.searches }()
		case <-ctx.Done():
			return found, ctx.Err()
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, searchTimeout)
		defer cancel()
		filter.Preview = searchedBytes
	}
	for job, err := range queue.Jobs(ctx, &filter) {
		if errors.Is(err, context.DeadlineExceeded) {
			found.gaveUp = true
			break
		} else if err != nil {
			return found, err
		}
		if found.examined++; !matches(job, q.search) {
			continue
		}
		if q.skip--; q.skip < 0 {
			found.rows = append(found.rows, rowOf(queue, job))
		}
		if len(found.rows) > pageSize*pagesPerScan {
			break
		}
	}
	return found, nil
}

func matches(job core.Job, search string) bool {
	// A shorter text would be found in many ids by chance.
	const minIDPart = 6
	holds := func(text string) bool { return strings.Contains(text, search) }
	if slices.ContainsFunc([]string{string(job.Preview), job.Key, job.Group, job.After, job.LimitKey}, holds) {
		return true
	}
	for key, value := range job.Metadata {
		if holds(key + "=" + value.String()) {
			return true
		}
	}
	return len(search) >= minIDPart && strings.Contains(job.ID.String(), strings.ToLower(search))
}

func rowOf(q *core.Queue, job core.Job) row {
	// Rows are cached, so they keep nothing large.
	job.Preview = bytes.Clone(job.Preview[:min(len(job.Preview), rowPreviewBytes)])
	job.Metadata, job.TraceContext = nil, nil
	r := row{Job: job}
	if job.Attempt > 0 && job.State != core.Receipt {
		if failures, _ := q.Failures(job.ID); len(failures) > 0 { // the job's own page reports an error
			r.LastError = failureSummary(failures[len(failures)-1])
		}
	}
	return r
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
