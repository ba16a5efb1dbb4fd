package expiry_test

import (
	"testing"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/rules/expiry"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/names"
)

var minute = expiry.Options{Expire: time.Minute}

func TestAJobThatHasNotStartedInTimeIsDeadAndOneThatHasIsRetried(t *testing.T) {
	q := simtest.New(t)
	started, late := q.Add("started", minute), q.Add("late", minute)
	q.Machine.Advance(59 * time.Second)
	q.Settle(q.Claim(started), engine.Retry)
	q.Machine.Advance(time.Second)
	q.Finish(started)
	q.Empty()
	if name := q.Find(late).Name; name.State != names.Dead || name.Reason.String() != "expired" {
		t.Errorf("got %+v", name)
	}
}

func TestHousekeepingBuriesWhatNoClaimComesTo(t *testing.T) {
	q := simtest.New(t)
	member := q.Add("member", groups.Options{Group: "g"})
	ready, parked := q.Add("ready", minute), q.Add("parked", minute, groups.Options{After: "g"})
	q.Machine.Advance(time.Minute)
	q.Pass(100)
	q.Want(member, names.Ready)
	q.Want(ready, names.Dead)
	q.Want(parked, names.Dead)
}
