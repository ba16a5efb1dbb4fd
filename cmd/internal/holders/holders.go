// Package holders says which live worker runs each leased job.
package holders

import (
	"time"

	"github.com/steadq-go/steadq/core"
)

// Holder is a worker, and when it started the job.
type Holder struct {
	Worker  core.Worker
	Started time.Time
}

type attempt struct {
	job    core.JobID
	number uint32
}

// Index finds holders by job. The zero value has none.
type Index map[attempt]Holder

// New indexes the workers' jobs. A release gives an attempt's number back, so the latest start counts.
func New(workers []core.Worker) Index {
	index := Index{}
	for _, worker := range workers {
		for _, job := range worker.Jobs {
			if key := (attempt{job.ID, job.Attempt}); job.Started.After(index[key].Started) {
				index[key] = Holder{worker, job.Started}
			}
		}
	}
	return index
}

// Of returns nil unless a live worker holds the job.
func (index Index) Of(job core.Job) *Holder {
	if holder, held := index[attempt{job.ID, job.Attempt}]; held && job.State == core.Leased {
		return &holder
	}
	return nil
}
