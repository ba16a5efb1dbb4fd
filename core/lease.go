package core

import (
	"context"
	"io"
	"sync"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/store"
)

// Lease is the right to settle one job, by Ack, Retry, Bury or Release. Once it has expired anyone may
// reap it, and until they do it can still be settled or renewed. It is safe for many goroutines.
//
// Settling takes no context, so that a shutdown cannot drop an ack. After an error other than
// [ErrLeaseLost] the lease can be used again.
type Lease struct {
	q    *Queue
	turn gate.Gate // held from looking at the job's name to renaming it

	mu       sync.Mutex
	object   store.Object // its Entry is the last name that this lease is known to have had
	verified bool         // whether object is open, and its payload has been checked
	dropped  bool
}

func (q *Queue) newLease(o *store.Object, verified bool) *Lease {
	return &Lease{q: q, turn: gate.New(), object: *o, verified: verified}
}

func (l *Lease) snapshot() store.Object {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.object
}

func (l *Lease) rename(to store.Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.object.Entry = to
}

// Job describes the leased job.
func (l *Lease) Job() Job {
	o := l.snapshot()
	return l.q.describe(&o)
}

// Payload returns a new reader of the payload, which has been checked against its digest. It works
// until the lease is settled or closed.
func (l *Lease) Payload() *io.SectionReader {
	return io.NewSectionReader(leaseReader{l}, 0, int64(l.snapshot().Header.PayloadLength))
}

// OpenPayload verifies the payload again, and returns a reader that outlives the lease. Close it.
func (l *Lease) OpenPayload() (PayloadReader, error) {
	return call(l.q, func() (PayloadReader, error) {
		l.turn.Hold()
		defer l.turn.Leave()
		o, err := l.reread()
		if err != nil {
			return nil, err
		}
		return l.q.newPayloadReader(o), nil
	})
}

type leaseReader struct{ l *Lease }

func (r leaseReader) ReadAt(p []byte, offset int64) (int, error) {
	return call(r.l.q, func() (int, error) {
		o, err := r.l.open()
		if err != nil {
			return 0, err
		}
		return o.Payload().ReadAt(p, offset)
	})
}

// open returns the verified job. Only a lease from Attach has yet to read it.
func (l *Lease) open() (store.Object, error) {
	l.mu.Lock()
	o, verified, dropped := l.object, l.verified, l.dropped
	l.mu.Unlock()
	if dropped {
		return o, errs.New(ErrClosed, "the lease of job %s has been settled or closed, and its payload with it", o.Name.ID)
	} else if verified {
		return o, nil
	}
	l.turn.Hold()
	defer l.turn.Leave()
	fresh, err := l.reread()
	if err != nil {
		return o, err
	}
	l.mu.Lock()
	keep := !l.verified && !l.dropped
	if keep {
		l.object, l.verified = *fresh, true
	}
	l.mu.Unlock()
	if !keep {
		fresh.Close()
	}
	return l.open()
}

// readHeader completes a lease whose handle was out of date when it was attached. Renewing has to
// know whether the job holds a slot.
func (l *Lease) readHeader() error {
	if l.snapshot().Header.MaxAttempts != 0 {
		return nil
	}
	return l.atCurrentName(func(held store.Object) error {
		o, err := l.q.store.Open(held.Entry)
		if o.Close(); err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.object.Header.MaxAttempts, l.object.Extension = o.Header.MaxAttempts, o.Extension
		}
		return err
	})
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

// reread opens and verifies the job under its current name.
func (l *Lease) reread() (o *store.Object, err error) {
	s := l.q.store
	err = l.atCurrentName(func(held store.Object) (err error) {
		if o, err = s.OpenVerified(context.Background(), held.Entry); err == nil && o.Header.EnvelopeDigest != held.Header.EnvelopeDigest {
			o.Close()
			o, err = nil, errs.New(ErrCorrupt, "%s is not the job that was leased: its envelope differs", s.Disk.Abs(held.Path.String()))
		}
		return err
	})
	if corrupt, quarantineErr := s.Quarantine(err); corrupt && quarantineErr == nil {
		l.drop()
		err = errs.New(err, "%v; it has been quarantined", err)
	}
	return o, err
}

// atCurrentName calls do, and if the name has gone, again with any other that bears the same token.
// That is how a lease outlives a renewal whose outcome it never learned. The caller holds the turn.
func (l *Lease) atCurrentName(do func(held store.Object) error) error {
	for {
		held := l.snapshot()
		if err := do(held); !errs.Absent(err) {
			return err
		}
		entry, found, err := l.search(Ready)
		if err != nil {
			return err
		}
		if !found || entry == held.Entry {
			return errs.New(ErrLeaseLost, "lease lost: job %s was reaped after its lease expired, or has been settled or released", held.Name.ID)
		}
		l.rename(entry)
	}
}

// search looks in one state's directories for a name with this lease's token.
func (l *Lease) search(state State) (store.Entry, bool, error) {
	held := l.snapshot().Name
	entries, err := l.q.store.Search(context.Background(), held.ID, state)
	for _, entry := range entries {
		if entry.Name.Token == held.Token && entry.Name.Attempt == held.Attempt && (entry.Name.State == Leased || entry.Name.State == Receipt) {
			return entry, true, nil
		}
	}
	return store.Entry{}, false, err
}

// Close frees the payload of a lease that is not going to be settled through this value. The lease
// stays in force until it expires. Settling makes Close unnecessary.
func (l *Lease) Close() error {
	_ = l.q.run(func() error { // closing the queue has closed everything
		l.drop()
		return nil
	})
	return nil
}

func (l *Lease) drop() {
	l.mu.Lock()
	o := l.object
	l.dropped = true
	l.mu.Unlock()
	o.Close()
}
