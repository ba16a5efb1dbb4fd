package engine

import (
	"sync/atomic"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/format"
)

// output is what a lease's attempt leaves beside its job. Each part is nil until it is used.
type output struct {
	result atomic.Pointer[attachments.Draft]
	log    atomic.Pointer[attachments.Log]
}

func (l *Lease) newDraft() *attachments.Draft {
	return attachments.NewDraft(l.e.Dir, l.Snapshot().Name, l.e.room.Spend)
}

// BeginResult gives the lease an empty result, unless it has one.
func (l *Lease) BeginResult() {
	if l.output.result.Load() == nil {
		l.output.result.CompareAndSwap(nil, l.newDraft())
	}
}

// WriteResult adds to the result, or with anew replaces it.
func (l *Lease) WriteResult(p []byte, anew bool) (int, error) {
	return Call(l.e, func() (int, error) {
		if anew {
			l.output.result.Swap(l.newDraft()).Discard()
		}
		return l.output.result.Load().Write(p)
	})
}

// StoreResult does ahead of the ack what that would do first, so that a worker's results do not wait for each other.
func (l *Lease) StoreResult() error {
	if l.output.result.Load() == nil {
		return nil
	}
	return l.e.Run(func() error { return l.storeResult(l.Snapshot().Extension.Metadata) })
}

// storeResult makes the result durable, if there is one, and the record by which a follower finds it.
func (l *Lease) storeResult(metadata format.Metadata) error {
	group := attachments.GroupOf(metadata)
	result := l.output.result.Load()
	if result == nil {
		if group != "" {
			attachments.NoteMember(l.e.Dir, l.Snapshot().Name.ID, group)
		}
		return nil
	}
	stored, err := result.Commit(group)
	l.e.acks.AddBytes(stored)
	return err
}

// WriteLog adds to the attempt's log, which it makes if need be.
func (l *Lease) WriteLog(p []byte) {
	if l.e.Enter() != nil {
		return
	}
	defer l.e.Leave()
	if l.output.log.Load() == nil {
		log := attachments.CreateLog(l.e.Dir, l.Snapshot().Name)
		if !l.output.log.CompareAndSwap(nil, log) {
			log.Close()
		}
	}
	l.output.log.Load().Append(p)
}

// closeOutput drops a result that is not stored.
func (l *Lease) closeOutput() {
	l.output.result.Load().Discard()
	if log := l.output.log.Load(); log != nil {
		l.e.acks.AddBytes(log.Close())
	}
}
