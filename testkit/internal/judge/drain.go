package judge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// drain checks that exactly the jobs that have not ended are delivered, once each, but for those
// whose group cannot complete. It sets the clocks forward whenever the queues give no more.
func (t *trial) drain(ctx context.Context, queues []*core.Queue, added []ledger.Tag) {
	d := &drain{trial: t, start: t.found, added: added, delivered: map[ledger.Tag]bool{}}
	for waited := false; ; waited = true {
		t.stage = "while draining"
		before := len(d.delivered)
		var err error
		for i, q := range queues {
			err = errors.Join(err, d.ackAll(ctx, q, i > 0))
		}
		t.look(t.stage)
		if t.failed("drain", err) && !t.Unchecked {
			return
		}
		due, heldBack, wait := t.remaining()
		stalled := waited && len(d.delivered) == before
		switch {
		case len(due) == 0 && (!heldBack || stalled):
			t.checkSettled()
			return
		case stalled && !t.Unchecked:
			t.report(Unusable, "", "the queue does not drain: %q stay", due)
			return
		case stalled:
			return
		}
		t.sys.ahead.Add(int64(wait))
		t.ReceiptsExpire = t.ReceiptsExpire || t.sys.skipped() > 24*time.Hour
	}
}

type drain struct {
	*trial
	start     snapshot
	added     []ledger.Tag // since then
	delivered map[ledger.Tag]bool
}

var errEndless = errors.New("a job was delivered twice")

// ackAll acks every job that the queue will give. For the other queue the ledger calls that a pop.
func (d *drain) ackAll(ctx context.Context, q *core.Queue, other bool) error {
	for {
		lease, err := q.TryLease(ctx, time.Hour)
		if errors.Is(err, core.ErrEmpty) {
			return nil
		}
		if err != nil {
			return err
		}
		take := d.ack
		if other {
			take = d.pop
		}
		if err := errors.Join(take(lease), lease.Close()); err != nil {
			return err
		}
	}
}

func (d *drain) ack(lease *core.Lease) error {
	held, err := d.ledger.Delivered(d.sys, lease)
	if err != nil {
		return err
	}
	return errors.Join(d.checkDelivery(held.Job()), held.Do(ledger.Ack, lease.Ack))
}

func (d *drain) pop(lease *core.Lease) error {
	payload, err := ledger.ReadPayload(lease)
	if err != nil {
		return err
	}
	pop := d.ledger.Append(ledger.Delivery(ledger.Pop, lease.Job(), payload))
	return errors.Join(d.checkDelivery(pop.Job), lease.Ack())
}

// checkDelivery fails only if the drain might never end.
func (d *drain) checkDelivery(tag ledger.Tag) error {
	f, existed := d.start.latest(tag)
	if d.delivered[tag] || f.ended() || !existed && d.settled && !slices.Contains(d.added, tag) {
		d.report(Revived, tag, "was delivered again, though it was not waiting")
	}
	if d.delivered[tag] {
		return errEndless
	}
	d.delivered[tag] = true
	if !f.waitsForGroup() {
		return nil
	}
	// It had yet to be released, so even the members that came after it count.
	for _, put := range d.members(d.jobs[tag].Put()) {
		member, there := d.start.latest(put.Job)
		if there && !member.acked() && !d.delivered[put.Job] && !d.dismissed(put.Job) {
			d.report(Early, tag, "was delivered before %s was acknowledged", put.Job)
		}
	}
	return nil
}

// remaining returns the paths of the jobs that should yet be delivered, whether there are others that
// should not, and a wait after which all are due. A stale name beside the last one does not count: only
// recovery need remove it.
func (t *trial) remaining() (due []string, heldBack bool, wait time.Duration) {
	for _, tag := range t.found.tags() {
		f := t.found[tag][0]
		switch {
		case f.ended():
		case f.waitsForGroup() && slices.ContainsFunc(t.members(t.jobs[tag].Put()), t.holdsBack):
			heldBack = true
		case f.Parked():
			due = append(due, f.Path)
		default:
			due = append(due, f.Path)
			wait = max(wait, time.Duration(f.BootDeadline)-t.sys.Boottime(), time.Unix(0, int64(f.NotBefore)).Sub(t.sys.Now()))
		}
	}
	return due, heldBack, wait + time.Minute // consumers look for jobs to release only now and then
}

func (t *trial) holdsBack(member ledger.Entry) bool {
	f, exists := t.found.latest(member.Job)
	if !exists {
		return t.stranded[member.Job]
	}
	return !f.acked() && !t.jobs[member.Job].Promised(ledger.Remove)
}
