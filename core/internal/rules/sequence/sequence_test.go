package sequence_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core/internal/admin"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/rules/sequence"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/names"
)

var key = sequence.Options{Key: "account"}

func TestOneRunsAtATimeInTheOrderOfThePutsWhateverThePriority(t *testing.T) {
	q := simtest.New(t)
	a, b := q.Add("a", key), q.Add("b", key, simtest.Priority(-9))
	lease := q.Claim(a)
	q.Finish(q.Add("other", sequence.Options{Key: "other"}))
	q.Empty()
	q.OK(lease.Settle(engine.Settlement{Kind: engine.Retry, Delay: time.Minute}).Err)
	q = q.PowerCut(1)
	q.Empty()
	q.Machine.Advance(2 * time.Minute)
	q.Finish(a, b)
}

func TestADeadJobHoldsTheRestAndItsCopyKeepsItsPlace(t *testing.T) {
	q := simtest.New(t)
	a, b, c := q.Add("a", key), q.Add("b", key), q.Add("c", key)
	q.Settle(q.Claim(a), engine.Bury)
	q.Empty()
	copies, err := admin.RequeueAll(t.Context(), q.Engine, []string{q.Find(a).Path.String()}, admin.RequeueOptions{})
	q.OK(cmp.Or(err, copies[0].Err))
	q.Finish(copies[0].Job.Name.ID)
	q.Settle(q.Claim(b), engine.Bury)
	q.Empty()
	q.OK(admin.Remove(t.Context(), q.Engine, []string{q.Find(b).Path.String()})[0])
	q.Want(c, names.Ready)
}

func TestALongLineKeepsItsOrderOverTwoConsumers(t *testing.T) {
	q := simtest.New(t)
	var ids []names.JobID
	for i := range 100 {
		ids = append(ids, q.Add("job", key, simtest.Priority(-i)))
	}
	consumers := []*simtest.Queue{q, q.Another()}
	for i, id := range ids {
		consumers[i%2].Finish(id)
	}
}

func TestSettingTheClockBackChangesNoOrder(t *testing.T) {
	q := simtest.New(t)
	q.Machine.Advance(time.Hour)
	var ids []names.JobID
	for i := range 6 {
		ids = append(ids, q.Add("job", key))
		if q = q.Another(); i == 3 {
			q = q.PowerCut(1)
		}
		q.Machine.SetWall(q.Machine.Now().Add(-5 * time.Second))
	}
	q.Finish(ids...)
}
