package ledger

import (
	"crypto/sha256"
	"io"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Held is a lease that a ledger knows about.
type Held struct {
	Lease   *core.Lease
	Payload []byte

	ledger *Ledger
	sys    fslinux.System
	grant  Entry // its claim, or its latest committed renewal; under the ledger's lock
}

// Delivery returns the committed entry for a job that was handed out with this payload.
func Delivery(op Op, job core.Job, payload []byte) Entry {
	return Entry{
		Op: op, Outcome: Committed, Job: TagOf(job.ProducerID, payload, job.RequeuedFrom != NoID),
		ID: job.ID, Payload: sha256.Sum256(payload), Generation: job.Generation,
	}
}

// ReadPayload reads all of a lease's payload, and leaves it to be read again.
func ReadPayload(lease *core.Lease) ([]byte, error) {
	source := lease.Payload()
	return io.ReadAll(io.NewSectionReader(source, 0, source.Size()))
}

// Delivered records a committed claim. It reads the payload, and fails only if that does. The
// clocks of sys show whether an earlier lease on the job had expired.
func (l *Ledger) Delivered(sys fslinux.System, lease *core.Lease) (*Held, error) {
	payload, err := ReadPayload(lease)
	if err != nil {
		return nil, err
	}
	h := &Held{Lease: lease, Payload: payload, ledger: l, sys: sys}
	claim := Delivery(Claim, lease.Job(), payload)
	claim.Holder = claim.Generation
	h.grant = l.Append(h.withTerms(claim))
	return h, nil
}

// withTerms adds what the lease's name says.
func (h *Held) withTerms(e Entry) Entry {
	name, _ := names.ParseFile(names.SplitPath(h.Lease.Job().Path).File)
	e.Generation, e.Boot, e.Until = name.Generation, name.Boot, time.Duration(name.BootDeadline)
	e.Time = h.sys.Boottime()
	return e
}

// Job returns the tag of the job.
func (h *Held) Job() Tag { return h.latestGrant().Job }

func (h *Held) latestGrant() Entry {
	h.ledger.mu.Lock()
	defer h.ledger.mu.Unlock()
	return h.grant
}

// Begin records that a call on the lease is about to start. Call end as for [Ledger.BeginPut].
func (h *Held) Begin(op Op) (end func(error)) {
	g := h.latestGrant()
	e := h.ledger.begin(Entry{Op: op, Job: g.Job, ID: g.ID, Holder: g.Holder, Generation: g.Generation + 1, Boot: g.Boot})
	return func(err error) { h.end(e, err) }
}

func (h *Held) end(e Entry, err error) {
	if e.Op == Renew && err == nil {
		e = h.withTerms(e)
		h.ledger.mu.Lock()
		h.grant = e
		h.ledger.mu.Unlock()
	}
	h.ledger.end(e, err)
}

// Do records call, as in held.Do(ledger.Ack, held.Lease.Ack).
func (h *Held) Do(op Op, call func() error) error {
	end := h.Begin(op)
	err := call()
	end(err)
	return err
}
