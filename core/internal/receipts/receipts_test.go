package receipts_test

import (
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/receipts"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/names"
)

func TestAReceiptLastsForTheRetention(t *testing.T) {
	q := simtest.New(t)
	id := q.Add("job")
	q.Finish(id)
	q.Machine.Advance(receipts.DefaultRetention - time.Hour)
	q.Pass(100)
	q.Want(id, names.Receipt)
	q.Machine.Advance(3 * time.Hour)
	q.Pass(100)
	q.Want(id, 0)
	if forgotten, err := q.PowerCut(1).Records.Forgotten(); forgotten == 0 || err != nil {
		t.Errorf("nothing says that it was forgotten: %v", err)
	}
}

func TestOverTheCapTheOldestGoAndNoneInItsFirstMinute(t *testing.T) {
	q := simtest.New(t)
	q.OK(q.Configure(t.Context(), func(s *settings.Settings) error {
		s.MaxReceipts = 4
		return nil
	}))
	var ids []names.JobID
	for range 8 {
		ids = append(ids, q.Add("job"))
		q.Finish(ids[len(ids)-1])
		q.Machine.Advance(5 * time.Second)
	}
	q.Pass(100)
	q.Want(ids[0], names.Receipt)
	q.Machine.Advance(time.Minute)
	q.Pass(100)
	q.Want(ids[4], 0)
	q.Want(ids[5], names.Receipt)
}

func TestCompactionKeepsTheNameAndLetsAnAckBeRepeated(t *testing.T) {
	q := simtest.New(t)
	id := q.Add(strings.Repeat("x", 10_000))
	lease := q.Claim(id)
	q.Settle(lease, engine.Ack)
	receipt := q.Find(id)
	_, err := q.CompactReceipts(t.Context())
	q.OK(err)
	if o, err := q.Store.ReadHeader(receipt); err != nil || !o.Compact {
		t.Errorf("not compact: %v", err)
	}
	q.Settle(lease, engine.Ack)
}
