package fsck

import (
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/schedule"
)

func (c *checker) checkSchedules() {
	if c.incomplete || c.stopped() {
		return
	}
	damaged, err := schedule.Damaged(c.ctx, c.Dir)
	for _, path := range damaged {
		f := Finding{Path: path.String(), Kind: kindDamagedControl, Detail: "a schedule that cannot be read"}
		c.mend(f, "renamed to end in .damaged, so add the schedule again", func() error {
			return schedule.SetAside(c.Dir, path)
		})
	}
	if err != nil {
		c.unreadable(records.Dir, err)
	}
}
