package interleave_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/interleave"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

var scheduling = []scenario{
	{name: "firing against firing", size: medium, setup: func(s stage) {
		s.dueSchedule()
		s.open().goFire()
		s.open().goFire()
	}, isStep: touchesSchedules, check: jobsAfterRecovery(1, 1),
		outcomes: []string{"fired 0, fired 1", "fired 1, fired 0"}},

	{name: "firing against claim", size: medium, setup: func(s stage) {
		s.dueSchedule()
		s.open().goFire()
		s.open().goLease()
	}, isStep: changesOrLooksInReady, outcomes: []string{"fired 1, empty", "fired 1, leased"}},
}

// dueSchedule tells the ledger of one job, so that the judge objects to a second.
func (s stage) dueSchedule() {
	const period = 1000 * 24 * time.Hour // longer than the judge sets the clocks forward
	_, _, err := s.admin.AddSchedule(ctx, core.Schedule{Name: "report", Every: period, Payload: []byte("job")})
	check(err)
	s.Ledger.BeginPut(ledger.Job{Payload: []byte("job")})
	s.pass(period)
	s.Machine.SyncAll()
}

func (u *user) goFire() {
	u.Go(func() string {
		report, err := u.Recover(ctx, nil)
		if err != nil {
			return describe(err)
		}
		return fmt.Sprint("fired ", report.Fired)
	})
}

// touchesSchedules has Close among its steps, since that is what frees a lock.
func touchesSchedules(c *hook.Call) bool {
	ours := strings.HasPrefix(c.Path, "ext/schedules/")
	return ours && c.Op == hook.Close || interleave.Interferes(c) && (ours || c.Mutates())
}
