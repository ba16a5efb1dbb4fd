package judge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// Kind is a way to break a promise.
type Kind string

// The kinds of finding.
const (
	Lost       Kind = "lost"        // a committed job has no intact file
	Altered    Kind = "altered"     // a job's name leads to something else than was put
	Undone     Kind = "undone"      // a committed transition was rolled back
	Revived    Kind = "revived"     // an acked, buried or removed job came back
	Phantom    Kind = "phantom"     // what was refused or never asked for has happened
	TwoHolders Kind = "two holders" // leases on one job overlapped
	TwoStates  Kind = "two states"  // recovery left a job with two names
	WrongKey   Kind = "wrong key"   // a key has two jobs, or blocks with none behind it
	OverLimit  Kind = "over limit"  // more jobs were leased at once than their limit allows
	Early      Kind = "early"       // a job did not wait for its group
	Unclean    Kind = "unclean"     // a file is misplaced or in quarantine, or the deep check complains
	Stray      Kind = "stray"       // there is a file that is not the queue's
	Unusable   Kind = "unusable"    // the queue does not open, recover or drain
)

// Finding is one broken promise.
type Finding struct {
	Kind   Kind
	Job    ledger.Tag // empty if it is not about one job
	Detail string
	Stage  string // of the trial, at which it was first seen
}

func (f Finding) Error() string {
	text := f.Detail
	if f.Job != "" {
		text = string(f.Job) + " " + text
	}
	if f.Stage != "" {
		text += " (" + f.Stage + ")"
	}
	return string(f.Kind) + ": " + text
}

// Verdict is what came of a trial.
type Verdict struct {
	Findings []Finding
	Jobs     int  // intact on the disk before recovery
	TwoNames int  // of those, how many had two names
	Stranded bool // a job is missing, but is whole in [Options].LostAndFound

	stage string
}

// Err returns the findings, or nil if there are none.
func (v *Verdict) Err() (err error) {
	for _, f := range v.Findings {
		err = errors.Join(err, f)
	}
	return err
}

func (v *Verdict) report(kind Kind, job ledger.Tag, format string, args ...any) {
	v.add(Finding{Kind: kind, Job: job, Detail: fmt.Sprintf(format, args...)})
}

func (v *Verdict) add(f Finding) {
	known := func(old Finding) bool { return old.Kind == f.Kind && old.Job == f.Job && old.Detail == f.Detail }
	if !slices.ContainsFunc(v.Findings, known) {
		f.Stage = v.stage
		v.Findings = append(v.Findings, f)
	}
}
