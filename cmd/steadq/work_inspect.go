package main

import (
	"time"

	"github.com/steadq-go/steadq/core"
)

// holderJSON is the live worker that holds a leased job.
type holderJSON struct {
	ID      core.WorkerID `json:"id"`
	Host    string        `json:"host"`
	PID     int           `json:"pid"`
	Started time.Time     `json:"job_started"`
}

type heldAttempt struct {
	job     core.JobID
	attempt uint32
}

// holders says who holds each leased job. That is advisory, so a failure leaves it empty.
type holders map[heldAttempt]*holderJSON

func findHolders(q *core.Queue) holders {
	found := holders{}
	workers, _ := q.Workers()
	for _, w := range workers {
		for _, job := range w.Jobs {
			found[heldAttempt{job.ID, job.Attempt}] = &holderJSON{w.ID, w.Host, w.PID, job.Started.UTC()}
		}
	}
	return found
}

// of returns nil unless a live worker holds the job.
func (h holders) of(job core.Job) *holderJSON {
	if job.State != core.Leased {
		return nil
	}
	return h[heldAttempt{job.ID, job.Attempt}]
}

type failureJSON struct {
	Attempt  uint32           `json:"attempt"`
	Kind     core.FailureKind `json:"kind"`
	Ended    time.Time        `json:"ended"`
	Seconds  float64          `json:"seconds,omitempty"`
	Worker   core.WorkerID    `json:"worker_id,omitempty"`
	Error    string           `json:"error,omitempty"`
	ExitCode int              `json:"exit_code,omitempty"`
	Stderr   string           `json:"stderr,omitempty"`
}

// workJSON is what inspect shows of a job's dealings with workers.
type workJSON struct {
	Worker   *holderJSON   `json:"worker,omitempty"`
	Failures []failureJSON `json:"failures,omitempty"`
}

func (c *call) describeWork(q *core.Queue, job core.Job) workJSON {
	j := workJSON{Worker: findHolders(q).of(job)}
	failures, err := q.Failures(job.ID)
	if err != nil {
		c.warn(err)
	}
	for _, f := range failures {
		seconds := f.Elapsed.Round(time.Millisecond).Seconds()
		j.Failures = append(j.Failures, failureJSON{f.Attempt, f.Kind, f.Ended.UTC(), seconds, f.Worker, f.Error, f.ExitCode, string(f.Output)})
	}
	return j
}
