package groups

import (
	"cmp"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/format"
)

// Kind is that of a group's subject.
const Kind rule.Kind = 'g'

const groupField, afterField = "steadq.group", "steadq.after"

// Options are those of core.JobOptions, which documents them.
type Options struct{ Group, After string }

// AddTo checks the options, and writes them into a job's metadata.
func (o Options) AddTo(metadata format.Metadata) error {
	rule.SetName(metadata, groupField, o.Group)
	rule.SetName(metadata, afterField, o.After)
	return cmp.Or(rule.CheckName(o.Group), rule.CheckName(o.After))
}

// Of reads them back.
func Of(metadata format.Metadata) Options {
	return Options{rule.Name(metadata, groupField), rule.Name(metadata, afterField)}
}

// SubjectOf refuses a name that no group can have.
func SubjectOf(name string) (rule.Subject, error) {
	if name == "" || len(name) > rule.MaxName {
		return "", errs.New(errs.ErrInvalid, "a group's name has 1 to %d bytes, not %d", rule.MaxName, len(name))
	}
	return Kind.Of(name), nil
}
