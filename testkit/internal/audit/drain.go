package audit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/workload"
)

// drain checks that exactly the jobs that have not ended are delivered, once each, but for those
// whose group cannot complete.
func (a *Audit) drain(ctx context.Context, q workload.Queues, recovered snapshot, added []ledger.Tag) {
	waiting, acked := map[ledger.Tag]bool{}, map[ledger.Tag]bool{}
	for tag, files := range recovered {
		waiting[tag], acked[tag] = !ended(newest(files)), recovered.acked(tag)
	}
	for _, tag := range added {
		waiting[tag] = true
	}
	for _, queue := range []*core.Queue{q.First, q.Other} {
		err := a.consume(ctx, queue, func(tag ledger.Tag) {
			if !waiting[tag] {
				a.report(Revived, tag, "delivered, though it was not waiting")
			}
			// At generation 0 it had yet to be released, so every member counts.
			for _, member := range a.members(tag) {
				if recovered[member] != nil && !acked[member] && recovered[tag] != nil && recovered[tag][0].Generation == 0 {
					a.report(Early, tag, "delivered before %s was acked", member)
				}
			}
			waiting[tag], acked[tag] = false, queue == q.First
		})
		if err != nil {
			a.report(Unusable, "", "%v", err)
			return
		}
	}
	var drained snapshot
	for _, tag := range slices.Sorted(maps.Keys(waiting)) {
		blocks := func(member ledger.Tag) bool { return !acked[member] && (recovered[member] != nil || a.excused[member]) }
		if files := recovered[tag]; !waiting[tag] || files != nil && files[0].Generation == 0 && slices.ContainsFunc(a.members(tag), blocks) {
			continue
		}
		// Recovery resumes in the middle of a round, so it may leave a last attempt for the consumer to reap.
		if drained == nil {
			drained = a.scan()
		}
		if files := drained[tag]; len(files) != 1 || files[0].State != names.Dead || files[0].Attempt < files[0].MaxAttempts {
			a.report(Unusable, tag, "never delivered: %v", files)
		}
	}
}

// consume acks every job that the queue will give.
func (a *Audit) consume(ctx context.Context, q *core.Queue, delivered func(ledger.Tag)) error {
	for waited := false; ; {
		l, err := q.TryLease(ctx, time.Hour)
		if errors.Is(err, core.ErrEmpty) {
			if waited {
				return nil
			}
			a.skipped.Add(int64(time.Minute)) // consumers look for jobs to release only now and then
			waited = true
			continue
		} else if err != nil {
			return err
		}
		waited = false
		tag := workload.TagOf(l.Job().ProducerID, l.Job().ID)
		delivered(tag)
		if err := workload.VerifyDelivery(l.Job(), l.Payload()); err != nil {
			a.report(Altered, tag, "%v", err)
		}
		if err := errors.Join(l.Ack(), l.Close()); err != nil {
			return err
		}
	}
}
