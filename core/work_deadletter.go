package core

import (
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// checkDeadLetter refuses at the start what would otherwise show only when a job dies.
func checkDeadLetter(from, to *Queue) error {
	if from.ID() == to.ID() {
		return errs.New(ErrInvalid, "%s cannot be the dead-letter queue of a worker that takes jobs from it; name another", to.Dir())
	}
	var devices [2]uint64
	for i, q := range []*Queue{from, to} {
		root, err := q.statRoot()
		if err != nil {
			return err
		}
		devices[i] = root.Device
	}
	if devices[0] != devices[1] {
		return errs.New(ErrInvalid, "the dead-letter queue %s must be on the same filesystem as %s, so that one rename can move a job", to.Dir(), from.Dir())
	}
	return nil
}

func (q *Queue) statRoot() (fslinux.Info, error) {
	return call(q, func() (fslinux.Info, error) { return q.store.Disk.Stat(names.Path{}) })
}

// moveToDeadLetter takes the job's history along, as far as it can: that is advisory.
func (a *workAttempt) moveToDeadLetter() error {
	id, to := a.task.Job.ID, a.source.w.DeadLetter
	entries, _ := history.Read(a.source.q.store, id)
	if err := a.task.lease.Move(to); err != nil {
		return err
	}
	_ = to.run(func() error { return history.Append(to.store, id, entries...) })
	return nil
}
