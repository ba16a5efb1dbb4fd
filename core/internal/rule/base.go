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

// Base is the rule that lets everything pass. [Rule] documents its methods.
type Base struct{}

func (Base) Prepare(context.Context, *store.Draft) (bool, error) { return false, nil }
func (Base) Subjects(Job) []Subject                              { return nil }
func (Base) Admit(context.Context, *Locks, []*Put) error         { return nil }
func (Base) Records(Job) []records.File                          { return nil }
func (Base) Inherit(context.Context, Job, format.Metadata) error { return nil }

func (Base) Claim(context.Context, Claim) (Permit, error)                         { return NoPermit, nil }
func (Base) Park(context.Context, Subject, []catalog.Entry) ([]names.Path, error) { return nil, nil }

func (Base) Left(context.Context, []Departure)                      {}
func (Base) CheckMove(Job) error                                    { return nil }
func (Base) Mark(Job) (field, value string)                         { return "", "" }
func (Base) Drop([]Marks) error                                     { return nil }
func (Base) DropMissing(context.Context, names.JobID) (bool, error) { return false, nil }
func (Base) Retire(receipts []Job) ([]Job, error)                   { return receipts, nil }

func (Base) Conditions(Job) []Subject                                      { return nil }
func (Base) Wake(context.Context, []Subject, Filter) ([]names.Path, error) { return nil, nil }
func (Base) Awaited(context.Context, Subject) ([]catalog.Entry, error)     { return nil, nil }

func (Base) Phases() []recovery.Phase        { return nil }
func (Base) Check(bool, func(Finding)) error { return nil }

// NoPermit is for a rule that holds nothing during a claim.
var NoPermit Permit = permits(nil)

// permits is those of several rules as one.
type permits []Permit

func (all permits) Done(renamed bool) {
	for _, permit := range all {
		permit.Done(renamed)
	}
}
