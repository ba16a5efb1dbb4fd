package fsck

import (
	"errors"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
)

const kindDamagedResult = "result_corrupt"

// checkResults is part of a deep check. Its repair leaves the job acked without a result.
func (c *checker) checkResults() {
	if !c.Deep || c.reported[records.Dir] {
		return
	}
	for path, err := range attachments.CheckResults(c.ctx, c.Dir) {
		if c.stopped() {
			return
		} else if !errors.Is(err, errs.ErrCorrupt) {
			c.unreadable(path.String(), err)
			continue
		}
		found := Finding{Path: path.String(), Kind: kindDamagedResult, Detail: "it does not match its digest"}
		c.mend(found, "deleted", func() error { return c.Disk.Erase(path.Dir, path.File) })
	}
}
