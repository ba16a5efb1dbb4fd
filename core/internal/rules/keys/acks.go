package keys

import (
	"cmp"
	"context"
	"errors"
	"strings"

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

// note dates an ack, so that the ack does not have to replace its key's record. It needs no lock and no barrier: it
// is one job's alone, and the receipt stands in for one that is lost or damaged.
type note struct {
	ID    names.JobID `json:"job_id"` // without a journal, a crash can leave a name to another file's contents
	Acked uint64      `json:"acked_ns"`
}

func noteOf(key rule.Subject, id names.JobID) names.Path {
	path := pathOf(key)
	path.File += "." + id.String()
	return path
}

func parseNote(file string) (key rule.Subject, id names.JobID, valid bool) {
	subject, text, _ := strings.Cut(file, ".")
	key, valid = rule.ParseSubject(subject)
	id, err := names.ParseJobID(text)
	return key, id, valid && err == nil
}

// ackedAt returns when the job of a record was acked, or 0 if nothing says so. A note that cannot be read counts as
// none: its writer may have been killed before it had given the file to the queue's users.
func (r *Rule) ackedAt(key rule.Subject, rec record) uint64 {
	if rec.Acked != 0 {
		return rec.Acked
	}
	n, err := records.Read[note](r.d.Records, noteOf(key, rec.ID))
	if err != nil || n.ID != rec.ID {
		return 0
	}
	return n.Acked
}

// Left dates the acks, since nothing in a receipt does. If that fails, the receipt's change time has to do.
func (r *Rule) Left(_ context.Context, jobs []rule.Departure) {
	var ending, lasting []ack
	for _, left := range jobs {
		key, keyed := keyOf(left.Job)
		if !keyed || left.To.State != names.Receipt {
			continue
		}
		at := wall.Nanos(r.d.Sys.Now())
		if left.Job.Name.State == names.Receipt { // it was found so, after its holder died
			at = r.ackedBy(left.Job.Name, left.Job.Info)
		}
		if Of(left.Job.Extension.Metadata).TTL <= 0 {
			ending = append(ending, ack{left.Job, key, at})
		} else {
			lasting = append(lasting, ack{left.Job, key, at})
		}
	}
	if len(lasting) > 0 && reserve.Spare(r.d.Disk) == nil {
		r.d.Sys.Parallel(len(lasting), func(i int) {
			id := lasting[i].job.Header.ID
			_ = records.Note(r.d.Records, noteOf(lasting[i].key, id), note{id, lasting[i].at})
		})
	}
	_, _ = r.record(ending, false)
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
	var notes []names.Path
	for _, a := range acks {
		if err := held.Try(a.key); rule.IsBusy(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		rec, own, err := r.readOwn(a.key, a.job.Header.ID)
		if err != nil {
			return nil, err
		} else if own {
			rec.Acked = r.ackedAt(a.key, rec)
		}
		rec.Acked = cmp.Or(rec.Acked, a.at)
		if own && r.outlived(rec.TTL, rec.Acked) {
			spent = append(spent, a.key)
		} else if own {
			dated = append(dated, rec.file(a.key))
		}
		if retiring {
			notes = append(notes, noteOf(a.key, a.job.Header.ID))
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
	_ = r.d.Records.Discard(notes...) // or else a sweep does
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
