// Package rule defines what can hold a job back: a key, a group, a limit. The engine meets every rule
// at the few points of [Rule], through a [Set], and names none of them.
//
// A rule keeps a job's options in its metadata, and its own records under ext/. It works on subjects,
// such as one key or one group, and locks only those (see [Locks]). A job that has to wait for a subject
// is parked (see [Parking]), and is woken by the event that frees it.
package rule

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Job is a job whose header has been read. Its payload is not to be read.
type Job = *store.Object

// Rule is one way in which jobs depend on each other. Embed [Base], and define the points that matter.
// Each is also called for jobs that have none of the rule's options, and must then cost no system call.
type Rule interface {
	putting
	claiming
	leaving
	waking

	// Phases returns the housekeeping that sweeps the rule's records.
	Phases() []recovery.Phase
	// Check reports the records that are damaged, and with repair deletes them.
	Check(repair bool, report func(Finding)) error
}

// putting is what a rule does when a job is put. All but Prepare runs with the job's subjects locked.
type putting interface {
	// Prepare may refuse or complete a job before it is written. guard says that release 1 would break
	// the job's promise, and so has to be shut out of the queue first.
	Prepare(context.Context, *store.Draft) (guard bool, err error)
	// Subjects returns what has to be locked to add the job, or to take it out of the queue.
	Subjects(Job) []Subject
	// Admit may refuse each put, find it a duplicate, or park it. An error fails them all, except that
	// after *Busy they are tried again.
	Admit(ctx context.Context, held *Locks, puts []*Put) error
	// Records returns the files that are to be durable before the job appears.
	Records(Job) []records.File
	// Inherit takes out of the metadata of a requeued copy those options that old has no right to here.
	Inherit(ctx context.Context, old Job, copied format.Metadata) error
}

// claiming is what a rule does when a job is about to be claimed.
type claiming interface {
	// Claim comes before the rename. It lets the job go by returning a Permit, which may be NoPermit. Else
	// the error is its verdict: *Blocked, *Detour, *Hold or *Busy.
	Claim(context.Context, Claim) (Permit, error)
	// Park parks ready jobs that Claim has found blocked, and returns the names of any that it has woken.
	Park(ctx context.Context, subject Subject, jobs []catalog.Entry) ([]names.Path, error)
}

// leaving is what a rule does when a job leaves.
type leaving interface {
	// Left comes after committed transitions that end a lease or take a job out of the queue. It is the
	// time to wake others, and never waits for long. A crash can skip it, so Wake must do as well.
	Left(ctx context.Context, jobs []Departure)
	// CheckMove says why a job may not be moved to another queue, if so.
	CheckMove(Job) error
	// Mark returns what Drop needs to know of a job once its file is gone, under a field of the rule's own.
	Mark(Job) (field, value string)
	// Drop durably removes the records of jobs that have been taken out, or never came.
	Drop(gone []Marks) error
	// DropMissing is Drop for a job of which nothing but the id is left. It reports whether it had any.
	DropMissing(ctx context.Context, id names.JobID) (bool, error)
	// Retire comes before receipts are compacted or deleted, with their acks durable. It returns those
	// that the rule can now do without.
	Retire(receipts []Job) ([]Job, error)
}

// waking is what a rule does for the jobs that are parked.
type waking interface {
	// Conditions returns the subjects that the job can be parked for.
	Conditions(Job) []Subject
	// Wake frees the jobs that need not wait for these subjects any more, whoever brought that about, and
	// returns their names. It passes over subjects of other kinds. wants is nil, or the filter of an
	// idle consumer.
	Wake(ctx context.Context, subjects []Subject, wants Filter) ([]names.Path, error)
	// Awaited returns the jobs that must finish before those parked for the subject are freed, with a zero
	// Entry for one that is missing. It may leave out those that are ready or leased, and it changes nothing.
	Awaited(ctx context.Context, subject Subject) ([]catalog.Entry, error)
}

// Filter says whether a consumer would take the job at a name.
type Filter func(catalog.Entry) (bool, error)

// Put is a job on its way in. Its Name is the one that it is to get, and its Path that of its staged file.
type Put struct {
	Job
	Err       error
	Duplicate bool
	Holder    catalog.Entry // of a duplicate: the job that stands for it
	SameAs    *Put          // or else an earlier put of the same call
}

// Open reports whether the put is neither refused nor a duplicate so far.
func (p *Put) Open() bool { return p.Err == nil && !p.Duplicate }

// Departure is a job as it was last read, and the name that it has now: none if it is out of the queue.
type Departure struct {
	Job Job
	To  names.Name
}

// Marks is what is kept of a job that is being taken out: its id, and each rule's field.
type Marks struct {
	ID     names.JobID
	Fields map[string]string
}

// Finding is a record that is damaged or missing.
type Finding struct {
	Path     names.Path
	Kind     string
	Detail   string
	Severe   bool // it blocks a job or a put, rather than merely being unknown
	Repaired bool
}
