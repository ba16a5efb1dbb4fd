package engine

import (
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/store"
)

// RecordFailure adds this attempt to the job's history, unless the lease is lost.
func (l *Lease) RecordFailure(text string) error {
	e := l.e
	if err := e.Enter(); err != nil {
		return err
	}
	defer e.Leave()
	l.turn.Hold()
	defer l.turn.Leave()
	err := l.atCurrentName(func(held store.Object) error {
		_, err := e.Disk.Stat(held.Path)
		return err
	})
	if err != nil {
		return err
	}
	job := l.Snapshot().Name
	entry := history.Entry{Attempt: job.Attempt, Kind: history.Failed, Ended: e.Sys.Now(), Error: text}
	return history.Append(e.Dir, job.ID, entry)
}
