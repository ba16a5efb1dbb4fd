package backup

import "github.com/steadq-go/steadq/core/internal/errs"

// batch follows the jobs of an intent that was committed in the cut. A producer takes one back if the disk has no
// room for it, and may do so when part of it is in the stream already.
type batch struct {
	size      int
	staged    int  // how many were copied before they were published
	published bool // one was seen in the queue, after which an atomic batch is never taken back
}

// checkWhole fails if the archive may have part of a batch that was taken back. It cannot tell that from a batch
// whose other jobs were all published and deleted unseen, which is rare enough to be refused as well.
func (b *batch) checkWhole() error {
	if b.published || b.staged == 0 || b.staged == b.size {
		return nil
	}
	return errs.New(errs.ErrNoSpace, "a batch left the queue while it was being copied, as when a full disk "+
		"takes one back; make the backup again")
}
