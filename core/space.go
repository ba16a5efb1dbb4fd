package core

import (
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/receipts"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
)

// Housekeeping after acks may do several times the work that they caused, so that it catches up.
const (
	tidyOpsPerAck = 4
	tidyMinOps    = 1024
	tidyTime      = 100 * time.Millisecond
)

// space is what a handle needs to keep the disk from filling.
type space struct {
	room  receipts.Room
	meter receipts.Meter
}

// tidyAfter now and then follows committed acks with bounded housekeeping, unless somebody else is
// at it. The acks have their outcome, so a failure here is left for Recover to report.
func (q *Queue) tidyAfter(changes []*store.Change) {
	s, due := q.store, false
	for _, c := range changes {
		if c.Operation == ticket.Acknowledge && s.Outcome(c) == nil {
			due = q.space.meter.Add(c.To.Token, c.PayloadLength) || due
		}
	}
	if !due || s.Disk.Healthy() != nil {
		return
	}
	lock, _ := s.TryLockRecovery()
	if lock == nil {
		return
	}
	defer lock.Close()
	mark, err := s.Wall.Mark() // as good as the floor, and it needs no lock
	if err != nil {
		return
	}
	added := q.space.meter.Take()
	budget := recovery.Budget{Ops: max(tidyOpsPerAck*int(added.Count), tidyMinOps), Time: tidyTime}
	floor := uint64(mark.Bucket) * s.Format.DelayedWidth
	done, _ := recovery.RunHeld(q.closing, s, floor, slices.Concat(receipts.AfterAcks(added), recovery.LitterPhases()), budget)
	if done.Expired > 0 && !done.Exhausted { // a job's history follows its receipt
		_, _ = recovery.RunHeld(q.closing, s, floor, workerPhases(), budget)
	}
}

// afterFailedPut keeps a disk that is full of receipts from refusing puts for ever.
func (q *Queue) afterFailedPut(err error) {
	if errors.Is(err, ErrNoSpace) {
		q.space.room.Relieve()
	}
}
