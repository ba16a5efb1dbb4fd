package keys

import (
	"cmp"
	"context"
	"errors"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// ack is a job that took a key, and when it was acked.
type ack struct {
	job rule.Job
	key rule.Subject
	at  uint64
}

// Left dates the acks in their keys' records, since nothing in a receipt does. If that fails, the
// receipt's change time has to do.
func (r *Rule) Left(_ context.Context, jobs []rule.Departure) {
	var acks []ack
	for _, left := range jobs {
		if key, keyed := keyOf(left.Job); keyed && left.To.State == names.Receipt {
			at := wall.Nanos(r.d.Sys.Now())
			if left.Job.Name.State == names.Receipt { // it was found so, after its holder died
				at = r.ackedBy(left.Job.Name, left.Job.Info)
			}
			acks = append(acks, ack{left.Job, key, at})
		}
	}
	_, _ = r.record(acks, false)
}

// Retire makes each key's record stand without its receipt.
func (r *Rule) Retire(receipts []rule.Job) (free []rule.Job, err error) {
	var acks []ack
	for _, job := range receipts {
		if key, keyed := keyOf(job); keyed {
			acks = append(acks, ack{job, key, r.ackedBy(job.Name, job.Info)})
		} else {
			free = append(free, job)
		}
	}
	recorded, err := r.record(acks, true)
	return append(free, recorded...), err
}

// record returns the jobs whose acks are durably recorded. It passes over a key that is busy. If the
// receipts are to go, it trusts no barrier of another's, and may draw on the reserve.
func (r *Rule) record(acks []ack, retiring bool) (recorded []rule.Job, err error) {
	if len(acks) == 0 {
		return nil, nil
	}
	held, err := rule.TryLocks(r.d)
	if err != nil {
		return nil, rule.IgnoreBusy(err)
	}
	defer held.Close()
	var dated []records.File
	var spent []rule.Subject
	for _, a := range acks {
		if err := held.Try(a.key); rule.IsBusy(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		rec, own, err := r.readOwn(a.key, a.job.Header.ID)
		if err != nil {
			return nil, err
		}
		rec.Acked = cmp.Or(rec.Acked, a.at)
		if own && r.outlived(rec.TTL, rec.Acked) {
			spent = append(spent, a.key)
		} else if own {
			dated = append(dated, rec.file(a.key))
		}
		recorded = append(recorded, a.job)
	}
	if err := r.erase(spent); err != nil {
		return nil, err
	}
	if err = r.d.Records.WriteAll(dated...); retiring && errors.Is(err, errs.ErrNoSpace) {
		err = r.replaceInTurn(dated)
	}
	if err != nil {
		return nil, err
	}
	return recorded, nil
}

// replaceInTurn needs room for only one record, since each frees that of the one that it replaces.
func (r *Rule) replaceInTurn(files []records.File) error {
	for len(files) > 0 {
		if err := r.d.Records.WriteAll(files[0]); err == nil {
			files = files[1:]
		} else if !errors.Is(err, errs.ErrNoSpace) || !reserve.Spend(r.d.Disk) {
			return err
		}
	}
	return nil
}
