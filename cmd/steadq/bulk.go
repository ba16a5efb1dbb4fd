package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// jobsAtOnce is how many listed jobs are handed to the queue together.
const jobsAtOnce = 1024

// bulk reports an operation on several jobs, each of which has its own outcome.
type bulk struct {
	c            *call
	verb         string // such as "removed"
	quiet        bool   // print only the total
	done, failed int
	first        error
	unknown      []error
}

type changedJob struct {
	JobID core.JobID `json:"job_id"`
	Was   string     `json:"was,omitzero"` // the id or file that a requeued job came from
}

func (b *bulk) note(job changedJob, err error) {
	switch {
	case core.Code(err) == core.CodeUnknownOutcome:
		b.unknown = append(b.unknown, err)
	case err != nil:
		b.failed++
		b.first = cmp.Or(b.first, err)
		if !errors.Is(err, core.ErrPoisoned) {
			b.c.warn(err)
		}
	default:
		b.done++
		b.c.committed = true
		if !b.quiet {
			_ = b.c.result(job, "%s", job) // finish reports a failure
		}
	}
}

func (j changedJob) String() string {
	if j.Was == "" || j.Was == j.JobID.String() {
		return "job_id: " + j.JobID.String()
	}
	return fmt.Sprintf("job_id: %s\nwas: %s", j.JobID, display.Escape(j.Was))
}

// findIDs comes before any change, so that a mistyped id changes nothing.
func findIDs(q *core.Queue, texts []string) ([]core.JobID, error) {
	ids := make([]core.JobID, len(texts))
	for i, text := range texts {
		var err error
		if ids[i], err = q.FindID(context.Background(), text); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (b *bulk) eachID(q *core.Queue, texts []string, do func(core.JobID) (changedJob, error)) error {
	ids, err := findIDs(q, texts)
	if err != nil {
		return err
	}
	for _, id := range ids {
		b.note(do(id))
	}
	return b.outcome()
}

// eachListed applies do to jobs, a page at a time, and prints the total.
func (b *bulk) eachListed(jobs jobList, do func([]core.Job) []core.Result) error {
	var page []core.Job
	for job, err := range jobs {
		if err != nil {
			b.note(changedJob{}, err)
			break
		}
		page = append(page, job)
		if len(page) == jobsAtOnce {
			b.noteAll(page, do(page))
			page = page[:0]
		}
		if len(b.unknown) > 0 {
			break
		}
	}
	b.noteAll(page, do(page))
	return b.total()
}

// noteAll takes a job that has moved on since it was listed for no failure.
func (b *bulk) noteAll(jobs []core.Job, results []core.Result) {
	for i, result := range results {
		job := changedJob{JobID: result.ID}
		if result.ID != jobs[i].ID {
			job.Was = jobs[i].ID.String()
		}
		if !errors.Is(result.Err, core.ErrNotFound) {
			b.note(job, result.Err)
		}
	}
}

func (b *bulk) total() error {
	if b.quiet || !b.c.json {
		_ = b.c.report(jobCount{uint64(b.done)}, "%s %s", b.verb, display.Plural(b.done, "job")) // as in note
	}
	return b.outcome()
}

func (b *bulk) outcome() error {
	switch {
	case len(b.unknown) > 0:
		return withExitCode(exitUnknown, errors.Join(b.unknown...))
	case b.failed > 0 && b.done > 0:
		return withExitCode(exitUnknown,
			fmt.Errorf("%s %s, but not %d more", b.verb, display.Plural(b.done, "job"), b.failed))
	case b.failed > 0:
		return withExitCode(exitCode(b.first), nil)
	}
	return nil
}
