package engine

import (
	"context"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Lease is the right to settle one job. It is safe for many goroutines.
type Lease struct {
	e    *Engine
	turn gate.Gate // held from looking at the job's name to renaming it

	mu       sync.Mutex
	object   store.Object // its Entry is the last name that this lease is known to have had
	verified bool         // whether object is open, and its payload has been checked
	dropped  bool

	output output
}

func (e *Engine) newLease(o *store.Object, verified bool) *Lease {
	return &Lease{e: e, turn: gate.New(), object: *o, verified: verified}
}

// Snapshot returns the job as the lease knows it now. It is not the caller's to close.
func (l *Lease) Snapshot() store.Object {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.object
}

func (l *Lease) setEntry(to catalog.Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.object.Entry = to
}

// ReadAt reads the verified payload, until the lease is settled or closed.
func (l *Lease) ReadAt(p []byte, offset int64) (int, error) {
	return Call(l.e, func() (int, error) {
		o, err := l.open()
		if err != nil {
			return 0, err
		}
		return o.Payload().ReadAt(p, offset)
	})
}

// OpenAgain checks that the lease is held, and returns the job, verified anew, for the caller to close.
func (l *Lease) OpenAgain() (*store.Object, error) {
	return Call(l.e, func() (*store.Object, error) {
		l.turn.Hold()
		defer l.turn.Leave()
		return l.reread()
	})
}

// open returns the verified job. Only a lease from Attach has yet to read it.
func (l *Lease) open() (store.Object, error) {
	l.mu.Lock()
	o, verified, dropped := l.object, l.verified, l.dropped
	l.mu.Unlock()
	if dropped {
		const closed = "the lease of job %s has been settled or closed, and its payload with it"
		return o, errs.New(errs.ErrClosed, closed, o.Name.ID)
	} else if verified {
		return o, nil
	}
	l.turn.Hold()
	fresh, err := l.reread()
	l.turn.Leave()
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

// readHeader completes a lease whose handle was out of date when it was attached, since the rules
// need the job's options.
func (l *Lease) readHeader() error {
	if l.Snapshot().Header.MaxAttempts != 0 {
		return nil
	}
	return l.atCurrentName(func(held store.Object) error {
		o, err := l.e.Store.ReadHeader(held.Entry)
		if err == nil {
			l.learn(o)
		}
		return err
	})
}

func (l *Lease) learn(o *store.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.object.Header.MaxAttempts, l.object.Extension = o.Header.MaxAttempts, o.Extension
}

// reread opens and verifies the job under its current name. One that proves corrupt is quarantined.
func (l *Lease) reread() (o *store.Object, err error) {
	e := l.e
	err = l.atCurrentName(func(held store.Object) (err error) {
		o, err = e.Store.OpenVerified(context.Background(), held.Entry)
		if err == nil && o.Header.EnvelopeDigest != held.Header.EnvelopeDigest {
			o.Close()
			o = nil
			return errs.New(errs.ErrCorrupt, "%s/%s is not the job that was leased: its envelope differs", e.Root, held.Path)
		}
		return err
	})
	if corrupt, quarantineErr := e.quarantine(err); corrupt && quarantineErr == nil {
		l.drop()
		err = errs.New(err, "%v; it has been quarantined", err)
	}
	return o, err
}

// atCurrentName calls do, and again for as long as the lease can follow its job. The caller holds the turn.
func (l *Lease) atCurrentName(do func(held store.Object) error) error {
	for {
		held := l.Snapshot()
		err := do(held)
		if err == nil {
			return nil
		}
		if err := l.follow(held.Entry, err); err != nil {
			return err
		}
	}
}

// follow takes the failure of a step on the name held. If that name has gone and another bears the same
// token, the lease moves to it and the step is worth repeating. That is how a lease outlives a renewal
// whose outcome it never learned.
func (l *Lease) follow(held catalog.Entry, failure error) error {
	if !errs.Absent(failure) {
		return failure
	}
	entry, found, err := l.search(names.Ready) // leased names are in ready/ too
	if err != nil {
		return err
	}
	if !found || entry == held {
		const lost = "lease lost: job %s was reaped after its lease expired, or has been settled or released"
		return errs.New(errs.ErrLeaseLost, lost, held.Name.ID)
	}
	l.setEntry(entry)
	return nil
}

// search looks in one state's directories for a name with this lease's token.
func (l *Lease) search(state names.State) (catalog.Entry, bool, error) {
	held := l.Snapshot().Name
	entries, err := l.e.Catalog.Search(context.Background(), held.ID, state)
	for _, entry := range entries {
		name := entry.Name
		hasToken := name.State == names.Leased || name.State == names.Receipt
		if hasToken && name.Token == held.Token && name.Attempt == held.Attempt {
			return entry, true, nil
		}
	}
	return catalog.Entry{}, false, err
}

// Close frees the payload. The lease stays in force until it expires.
func (l *Lease) Close() {
	if l.e.Enter() == nil { // closing the queue has closed everything
		defer l.e.Leave()
		l.drop()
	}
}

func (l *Lease) drop() {
	l.mu.Lock()
	o := l.object
	l.dropped = true
	l.mu.Unlock()
	o.Close()
	l.closeOutput()
}

// detach takes the open job from a new lease, so that it outlives the settlement.
func (l *Lease) detach() *store.Object {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.object
	l.object = store.Object{Entry: o.Entry, Header: o.Header, Extension: o.Extension, Info: o.Info}
	return &o
}

// Remaining returns how long the lease has left.
func (l *Lease) Remaining() time.Duration {
	return time.Duration(l.Snapshot().Name.BootDeadline) - l.e.Sys.Boottime()
}
