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
		if b.failed++; !errors.Is(err, core.ErrPoisoned) {
			b.c.warn(err)
		}
		b.first = cmp.Or(b.first, err)
	default:
		if b.done, b.c.committed = b.done+1, true; !b.quiet {
			_ = b.c.result(job, "job_id: %s", job.JobID) // finish reports a failure
		}
	}
}

// eachID looks all the ids up first, so that a mistyped one changes nothing.
func (b *bulk) eachID(q *core.Queue, texts []string, do func(core.JobID) (changedJob, error)) error {
	ids := make([]core.JobID, len(texts))
	for i, text := range texts {
		var err error
		if ids[i], err = q.FindID(context.Background(), text); err != nil {
			return err
		}
	}
	for _, id := range ids {
		b.note(do(id))
	}
	return b.outcome()
}

// eachListed applies do to the jobs that filter and wanted select. One that moves on meanwhile is no failure.
func (b *bulk) eachListed(q *core.Queue, filter core.Filter, wanted func(core.Job) bool,
	do func([]core.Job) []core.Result) error {
	var jobs []core.Job
	flush := func() {
		for i, result := range do(jobs) {
			job := changedJob{JobID: result.ID}
			if result.ID != jobs[i].ID {
				job.Was = jobs[i].ID.String()
			}
			if !errors.Is(result.Err, core.ErrNotFound) {
				b.note(job, result.Err)
			}
		}
		jobs = jobs[:0]
	}
	for job, err := range q.Jobs(context.Background(), &filter) {
		if err != nil {
			b.note(changedJob{}, err)
		} else if wanted == nil || wanted(job) {
			jobs = append(jobs, job)
		}
		if len(jobs) == jobsAtOnce {
			flush()
		}
		if len(b.unknown) > 0 {
			break
		}
	}
	if flush(); b.quiet {
		_ = b.c.report(jobCount{uint64(b.done)}, "%s %s", b.verb, display.Plural(b.done, "job")) // finish reports a failure
	} else if !b.c.json {
		b.c.remarkf("%s %s", b.verb, display.Plural(b.done, "job"))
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
