package core

import (
	"io"

	"github.com/steadq-go/steadq/core/internal/engine"
)

// Lease is the right to settle one job, by Ack, Retry, Bury or Release. Once it has expired anyone may
// reap it, and until they do it can still be settled or renewed. It is safe for many goroutines.
//
// Settling takes no context, so that a shutdown cannot drop an ack. After an error other than
// [ErrLeaseLost] the lease can be used again.
type Lease struct {
	q     *Queue
	lease *engine.Lease
}

// leaseOf returns nil for nil.
func (q *Queue) leaseOf(lease *engine.Lease) *Lease {
	if lease == nil {
		return nil
	}
	return &Lease{q, lease}
}

// Job describes the leased job.
func (l *Lease) Job() Job {
	o := l.lease.Snapshot()
	return l.q.describe(&o)
}

// Payload returns a new reader of the payload, which has been checked against its digest. It works
// until the lease is settled or closed.
func (l *Lease) Payload() *io.SectionReader {
	return io.NewSectionReader(l.lease, 0, int64(l.lease.Snapshot().Header.PayloadLength))
}

// OpenPayload verifies the payload again, and returns a reader that outlives the lease. Close it.
func (l *Lease) OpenPayload() (PayloadReader, error) {
	o, err := l.lease.OpenAgain()
	if err != nil {
		return nil, err
	}
	return l.q.newPayloadReader(o), nil
}

// Verify checks that the lease is still held, and reads the job from disk again. Ack does so too. A
// job that proves corrupt is quarantined.
func (l *Lease) Verify() error {
	payload, err := l.OpenPayload()
	if err != nil {
		return err
	}
	return payload.Close()
}

// Close frees the payload of a lease that is not going to be settled through this value. The lease
// stays in force until it expires. Settling makes Close unnecessary.
func (l *Lease) Close() error {
	l.lease.Close()
	return nil
}

// Handle returns the lease as JSON, which another process can pass to [Queue.Attach]. Whoever has it
// can settle the job.
func (l *Lease) Handle() ([]byte, error) { return l.lease.Handle() }

// Attach returns the lease that a handle stands for. It does not check that the lease is still held,
// so that an ack can be repeated; [Lease.Verify] does.
func (q *Queue) Attach(handleJSON []byte) (*Lease, error) {
	lease, err := q.engine.Attach(handleJSON)
	return q.leaseOf(lease), err
}
