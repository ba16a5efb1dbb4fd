package backup

import "github.com/steadq-go/steadq/core/internal/errs"

// batch follows the jobs of an intent that was committed in the cut. A producer takes one back if the disk has no
// room for it, and may do so when part of it is in the stream already.
type batch struct {
	size   int
	staged int // copied before they were published
	gone   int // found nowhere
}

// checkWhole fails if the archive may have part of a batch that was never published.
func (b batch) checkWhole() error {
	if b.staged == 0 || b.gone == 0 || b.staged+b.gone < b.size {
		return nil
	}
	return errs.New(errs.ErrNoSpace, "a batch left the queue while it was being copied, as when a full disk "+
		"takes one back; make the backup again")
}
