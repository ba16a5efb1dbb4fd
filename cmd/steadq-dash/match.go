package main

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core"
)

const (
	searchedBytes  = 4 << 10
	maxSearchBytes = 1 << 10
)

// A field is something that jobs can have in common.
type field string

const causeField field = "cause"

var fields = map[field]func(found) string{
	"group":     func(f found) string { return f.Group },
	"after":     func(f found) string { return f.After },
	"limit":     func(f found) string { return f.LimitKey },
	"order key": func(f found) string { return f.OrderKey },
	"rate key":  func(f found) string { return f.RateKey },
	"schedule":  func(f found) string { return f.Schedule },
	causeField:  causeOf,
}

// A match narrows a list of jobs. The zero value takes them all.
type match struct {
	Search string // a part of anything, in either case
	Field  field
	Is     string // the whole of that field
}

// Narrows reports whether jobs must be read to tell how many there are.
func (m match) Narrows() bool { return m.Search != "" || m.Field != "" }

func (m match) check() error {
	if len(m.Search) > maxSearchBytes {
		return fmt.Errorf("a search can have up to %d bytes", maxSearchBytes)
	} else if m.Field != "" && fields[m.Field] == nil {
		return fmt.Errorf("jobs have no field %q", m.Field)
	}
	return nil
}

// A found job comes with its failures, oldest first.
type found struct {
	core.Job
	failures []core.Failure
}

func (m match) takes(job found) bool {
	return (m.Field == "" || fields[m.Field](job) == m.Is) && (m.Search == "" || job.mentions(strings.ToLower(m.Search)))
}

func (job found) mentions(lower string) bool {
	texts := []string{
		string(job.Preview), job.Key, job.Group, job.After, job.LimitKey, job.OrderKey, job.RateKey, job.Schedule,
	}
	for key, value := range job.Metadata {
		texts = append(texts, key+"="+value.String())
	}
	for _, f := range job.failures {
		texts = append(texts, failureSummary(f), string(f.Output))
	}
	if job.State == core.Dead {
		texts = append(texts, job.DeadReason.String())
	}
	// A shorter text would be found in many ids by chance.
	const minIDPart = 6
	for _, id := range []core.JobID{job.ID, job.RequeuedFrom} {
		if len(lower) >= minIDPart && named(id) {
			texts = append(texts, id.String())
		}
	}
	if named(job.RequeuedFrom) && len(lower) == 2*len(job.ID) && strings.HasSuffix(lower, lineage(job.ID)) {
		return true
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), lower) })
}

// searchOrder begins with the states that are short and in trouble, so that their jobs show at once.
var searchOrder = []core.State{core.Dead, core.Quarantine, core.Leased, core.Delayed, core.Ready, core.Receipt}

// readJobs lists the jobs of a state, or with 0 of all, with everything that a match looks at.
func readJobs(ctx context.Context, q *core.Queue, state core.State, reverse bool) iter.Seq2[found, error] {
	filter := core.Filter{States: searchOrder, Preview: searchedBytes, Reverse: reverse}
	if state != 0 {
		filter.States = []core.State{state}
	}
	return func(yield func(found, error) bool) {
		for job, err := range q.Jobs(ctx, &filter) {
			if !yield(withFailures(q, job), err) {
				return
			}
		}
	}
}

func withFailures(q *core.Queue, job core.Job) found {
	if job.Attempt == 0 || job.Attempt == 1 && job.State == core.Receipt {
		return found{Job: job}
	}
	failures, _ := q.Failures(job.ID) // the job's own page reports an error
	return found{job, failures}
}
