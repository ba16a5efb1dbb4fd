package main

import (
	"time"

	"github.com/steadq-go/steadq/cmd/internal/holders"
	"github.com/steadq-go/steadq/core"
)

// holderJSON is the live worker that holds a leased job.
type holderJSON struct {
	ID      core.WorkerID `json:"id"`
	Host    string        `json:"host"`
	PID     int           `json:"pid"`
	Started time.Time     `json:"job_started"`
}

// findHolders is advisory, so a failure leaves the index empty.
func findHolders(q *core.Queue) holders.Index {
	workers, _ := q.Workers()
	return holders.New(workers)
}

func describeHolder(h *holders.Holder) *holderJSON {
	if h == nil {
		return nil
	}
	return &holderJSON{h.Worker.ID, h.Worker.Host, h.Worker.PID, h.Started.UTC()}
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
	j := workJSON{Worker: describeHolder(findHolders(q).Of(job))}
	failures, err := q.Failures(job.ID)
	if err != nil {
		c.warn(err)
	}
	for _, f := range failures {
		seconds := f.Elapsed.Round(time.Millisecond).Seconds()
		j.Failures = append(j.Failures, failureJSON{
			f.Attempt, f.Kind, f.Ended.UTC(), seconds, f.Worker, f.Error, f.ExitCode, string(f.Output),
		})
	}
	return j
}
