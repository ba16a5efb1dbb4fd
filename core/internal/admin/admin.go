// Package admin has what an operator does to jobs and workers: remove, requeue, release, cancel, and
// repair the clock. Its callers have entered the engine.
package admin

import (
	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/names"
)

// EntryAt checks a path that a caller has handed back. A quarantined file has no name.
func EntryAt(e *engine.Engine, text string) (catalog.Entry, error) {
	path := names.SplitPath(text)
	if _, _, ok := names.ParseQuarantineFile(path.File); ok && path.Dir == names.Quarantine.Dir() {
		return catalog.Entry{Path: path}, nil
	}
	entry, err := e.Catalog.Parse(path)
	if err != nil {
		const foreign = "%q is not the path of a job in %s; pass a Job as Jobs or Inspect gave it"
		return catalog.Entry{}, errs.New(errs.ErrInvalid, foreign, text, e.Root)
	}
	return entry, nil
}

// MovedOn turns the absence of a listed name into ErrMovedOn.
func MovedOn(err error) error {
	if errs.Absent(err) {
		return errs.ErrMovedOn
	}
	return err
}
