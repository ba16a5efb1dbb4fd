package rule

import (
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Claim is a job that is about to get the leased name To.
type Claim struct {
	Job      Job
	To       names.Name
	Floor    uint64            // zero for a renewal
	Settings settings.Settings // the same
}

// Renews reports whether the job is leased already.
func (c Claim) Renews() bool { return c.Job.Name.State == names.Leased }

// Permit is what a rule holds while a job is renamed to a lease.
type Permit interface {
	// Done says whether the rename was made, or may have been.
	Done(renamed bool)
}

// Blocked says that a job cannot be claimed until a subject lets it, and is to be parked.
type Blocked struct {
	Subject Subject
	Why     string
}

func (b *Blocked) Error() string { return b.Why }

func (b *Blocked) Unwrap() error { return errs.ErrEmpty }

// Detour says that a job is to make another transition instead: to be delayed, or buried.
type Detour struct {
	ticket.Transition
	Permit  Permit  // for that rename
	Subject Subject // for a delay: what the job waits for
}

func (d *Detour) Error() string { return "the job is to be " + d.To.State.String() }

// Hold says that no job at all can be claimed before a time.
type Hold struct {
	Until uint64 // on the wall floor
	Why   string
}

func (h *Hold) Error() string { return h.Why }
func (h *Hold) Unwrap() error { return errs.ErrEmpty }
