package main

import (
	"context"
	"iter"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// putEach commits batches until one has a failure.
func putEach(report *putReport, batches iter.Seq[[]newJob]) error {
	batch := report.q.Batch()
	for jobs := range batches {
		staged, err := stage(context.Background(), batch, jobs)
		report.commit(batch, jobs)
		if err != nil {
			report.tally.add(jobs[staged].origin, err)
		}
		if len(report.tally.failures) > 0 {
			break
		}
	}
	return report.tally.err()
}

// putAtomically commits once, at the end of the input, and only if all of it was good.
func putAtomically(report *putReport, batches iter.Seq[[]newJob]) error {
	batch := report.q.Atomic()
	var all []newJob
	for jobs := range batches {
		if staged, err := stage(context.Background(), batch, jobs); err != nil {
			batch.Discard()
			if len(all)+staged >= core.MaxBatch {
				err = invalidf("--atomic takes at most %d jobs; split the input", core.MaxBatch)
			}
			report.tally.add(jobs[staged].origin, err)
			return report.tally.err()
		}
		for _, job := range jobs {
			// Only what the report needs is kept, since the payloads may not fit in memory.
			all = append(all, newJob{origin: job.origin, options: &core.JobOptions{NotBefore: job.options.NotBefore}})
		}
	}
	report.tally.together = true
	report.commit(batch, all)
	return report.tally.err()
}

// stage adds jobs to the batch up to the first that fails, and returns how many it added.
func stage(ctx context.Context, batch *core.Batch, jobs []newJob) (int, error) {
	for i, job := range jobs {
		payload, err := job.open()
		if err != nil {
			return i, err
		}
		_, err = batch.EnqueueReader(ctx, payload, job.options)
		payload.Close()
		if err != nil {
			return i, err
		}
	}
	return len(jobs), nil
}

// A putReport prints the jobs that are committed, and keeps count of the others.
type putReport struct {
	c            *call
	q            *core.Queue
	committed    func(core.JobID) // if set, it is told of each job in place of the usual lines
	tally        putTally
	checkedClock bool
	warnedOfUnit bool
}

type putResult struct {
	JobID     core.JobID `json:"job_id"`
	State     core.State `json:"state"`
	Path      string     `json:"path"`
	Duplicate bool       `json:"duplicate,omitempty"`
	origin
}

// commit commits a batch, which holds jobs or the first few of them.
func (r *putReport) commit(batch *core.Batch, jobs []newJob) {
	results, _ := batch.Commit() // each result has its own error
	for i, result := range results {
		job := jobs[i]
		if r.tally.add(job.origin, result.Err); result.Err != nil {
			continue
		}
		r.c.committed = true
		r.print(job, result)
		if warning, mistaken := unitWarning(job.options.NotBefore); mistaken && !r.warnedOfUnit {
			r.warnedOfUnit = true
			r.c.remarkf("steadq put: %s", warning)
		}
		if !r.checkedClock && (result.State == core.Delayed || !job.options.NotBefore.IsZero()) {
			r.checkedClock = true
			remarkOnStuckClock(r.c, r.q)
		}
	}
	_ = r.c.stdout.Flush() // losing the reader of the ids is no reason to lose the remaining jobs
}

func (r *putReport) print(job newJob, result core.Result) {
	if r.committed != nil {
		r.committed(result.ID)
		return
	}
	duplicate := ""
	if result.Duplicate {
		duplicate = "\nstate: " + result.State.String() + "\nduplicate: true"
	}
	_ = r.c.result(putResult{result.ID, result.State, result.Path, result.Duplicate, job.origin},
		"job_id: %s\npath: %s%s", result.ID, result.Path, duplicate)
}

// remarkOnStuckClock explains why a delay will not end when the user expects.
func remarkOnStuckClock(c *call, q *core.Queue) {
	const noticeable = 10 * time.Second
	if now, err := q.Now(); err == nil && time.Until(now) > noticeable {
		c.remarkf("steadq put: the queue's clock watermark is stuck at %s, "+
			"%s ahead of this machine's clock, and delays count from it;\n"+
			"if the machine's clock is right, run: steadq admin reset-clock %s",
			now.UTC().Format(time.RFC3339), display.Duration(time.Until(now)), q.Dir())
	}
}
