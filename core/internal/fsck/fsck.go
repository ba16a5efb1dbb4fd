// Package fsck checks a queue, and mends what it can. It may run beside any other use of the queue:
// a name that has gone is never a finding, and files do not change once they have a job's name.
package fsck

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/intent"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/rules"
)

// The kinds of finding, besides the names of the quarantine reasons.
const (
	kindStray            = "stray_file"
	kindUnreadable       = "unreadable"
	kindMissingDirectory = "missing_directory"
	kindMissingControl   = "missing_control_file"
	kindDamagedControl   = "damaged_control_file"
	kindWrongType        = "wrong_file_type"
	kindLinkCount        = "wrong_link_count"
)

// Finding is core.Finding, which documents the fields.
type Finding struct {
	Path     string
	Kind     string
	Detail   string
	Warning  bool
	Repaired bool
}

// Report is core.FsckReport, which documents the fields.
type Report struct {
	Files       int64
	Bytes       int64
	Quarantined int64
	Errors      int64
	Warnings    int64
	Repaired    int64

	Verified         int64
	PayloadsVerified int64
	SetAside         int64
}

// Options says how to check. Both functions must be set.
type Options struct {
	Deep, Repair bool
	Found        func(Finding)
	Progress     func(Report)
}

type checker struct {
	Options
	*queuedir.Dir
	ctx    context.Context
	report Report
	halt   error // ends the check

	incomplete bool            // a directory that belongs to the queue could not be listed
	reported   map[string]bool // fixed names that have had their finding, so that the walk passes them
	linked     linkedFiles
}

// Run checks a queue that came from queuedir.OpenDamaged. The error says that it could not finish.
func Run(ctx context.Context, d *queuedir.Dir, options Options) (Report, error) {
	c := &checker{Options: options, ctx: ctx, Dir: d, reported: map[string]bool{}}
	c.checkDirectories()
	c.checkLocks()
	c.checkWatermark()
	c.checkSettings()
	twinsErr := c.checkTwins()
	c.walk("", c.root)
	c.reportLinks()
	if twinsErr != nil && !c.incomplete { // else the walk has named the cause
		c.unreadable("", twinsErr)
	}
	c.checkResults()
	c.checkRules()
	c.checkSchedules()
	return c.report, cmp.Or(c.halt, ctx.Err())
}

// checkRules needs every job in sight, or it would rebuild the records from only some.
func (c *checker) checkRules() {
	if c.incomplete || c.stopped() {
		return
	}
	err := intent.New(c.Dir, rules.New(c.Dir)).Check(c.ctx, c.Repair, func(f rule.Finding) {
		if f.Repaired {
			f.Detail += "; rebuilt from the jobs"
		}
		c.emit(Finding{Path: f.Path.String(), Kind: f.Kind, Detail: f.Detail, Warning: !f.Severe, Repaired: f.Repaired})
	})
	if err != nil {
		c.unreadable(records.Dir, err)
	}
}

func (c *checker) stopped() bool { return c.halt != nil || c.ctx.Err() != nil }

func (c *checker) emit(f Finding) {
	if c.stopped() && !f.Repaired {
		return
	}
	if f.Warning {
		c.report.Warnings++
	} else {
		c.report.Errors++
	}
	if f.Repaired {
		c.report.Repaired++
	}
	f.Path = cmp.Or(f.Path, ".")
	c.Found(f)
}

// mend reports an error, having repaired it if that was asked for. done says what repair does.
func (c *checker) mend(f Finding, done string, repair func() error) {
	if c.Repair && !c.stopped() {
		err := repair()
		f.Repaired = err == nil
		if err != nil {
			done = "the repair failed: " + c.relative(err)
		}
		f.Detail += "; " + done
	}
	c.emit(f)
}

// unreadable reports a failure to look. A shortage would spoil every other look too.
func (c *checker) unreadable(path string, err error) {
	if errs.Exhausted(err) {
		c.halt = cmp.Or(c.halt, err)
	} else if !errors.Is(err, c.ctx.Err()) {
		c.emit(Finding{Path: path, Kind: kindUnreadable, Detail: c.relative(err)})
	}
}

// relative returns err's message with paths as findings have them.
func (c *checker) relative(err error) string {
	return strings.TrimPrefix(strings.ReplaceAll(" "+err.Error(), " "+c.Root+"/", " "), " ")
}
