package registry

import (
	"cmp"
	"context"
	"encoding/hex"
	"strings"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/fslinux/session"
	"github.com/steadq-go/steadq/names"
)

// Rescued is the result of Rescue.
type Rescued struct {
	Live    int             // workers
	Dying   bool            // a dead worker's processes are still to be seen
	Changes []*store.Change // those that are committed
	// Held has the jobs that the dead were running. One may have been settled with nobody told.
	Held    []names.JobID
	removed int // files
}

// deadWorker is one whose files are still there.
type deadWorker struct {
	Record
	files []string
	over  bool // its jobs' processes are known to be gone
	holds bool // it still has a lease, so its files must stay
}

// Rescue ends the leases of dead workers whose jobs' processes are gone too, and then removes their
// files. It needs no lock: of two who try, one finds the name gone.
func Rescue(ctx context.Context, d *queuedir.Dir) (Rescued, error) { return rescue(ctx, d, false) }

// rescue lists the jobs only if there is a dead worker. One whose processes may remain is worth that
// only in a sweep, to see whether its leases have expired meanwhile.
func rescue(ctx context.Context, d *queuedir.Dir, sweep bool) (r Rescued, failure error) {
	files, err := d.Records.Names(workersDir, 0)
	if err != nil {
		return r, err
	}
	byWorker := map[store.Holder][]string{}
	for _, file := range files {
		if holder, ours := holderOf(file); ours {
			byWorker[holder] = append(byWorker[holder], file)
		}
	}
	dead := map[store.Holder]*deadWorker{}
	for holder, files := range byWorker {
		w := &deadWorker{Record: Record{ID: hex.EncodeToString(holder[:])}, files: files}
		alive, err := Alive(d.Disk, w.ID)
		if alive {
			r.Live++
			continue
		}
		if err == nil {
			err = w.examine(d, &r)
		}
		if err == nil && (w.over || sweep) {
			dead[holder] = w
		}
		failure = cmp.Or(failure, errs.IgnoreAbsent(err))
	}
	if len(dead) == 0 {
		return r, failure
	}
	if r.Changes, err = reap(ctx, d, dead); err != nil {
		return r, err
	}
	for _, w := range dead {
		for i := 0; i < len(w.files) && !w.holds; i++ {
			err := d.Disk.Unlink(names.Path{Dir: workersDir, File: w.files[i]})
			if err == nil {
				r.removed++
			}
			failure = cmp.Or(failure, errs.IgnoreAbsent(err))
		}
	}
	return r, failure
}

// examine reads what a dead worker left. Without its record nothing is known of its processes.
func (w *deadWorker) examine(d *queuedir.Dir, r *Rescued) error {
	record, err := records.Read[Record](d.Records, recordPath(w.ID))
	if records.Unusable(err) {
		return nil
	} else if err != nil {
		return err
	}
	w.Record = record
	table, err := d.Disk.ReadFile(slotsPath(w.ID))
	if errs.IgnoreAbsent(err) != nil {
		return err
	}
	for _, job := range decodeSlots(table) {
		r.Held = append(r.Held, job.ID)
	}
	// Nothing outlives a boot, or the first process of its PID namespace.
	if w.Boot != d.Boot || w.PID == 1 {
		w.over = true
		return nil
	}
	if err != nil {
		return nil // it has no slot table
	}
	sessions := decodeSessions(table, w.Concurrency)
	if len(sessions) > 0 && (w.Namespace == "" || w.Namespace != session.Namespace()) {
		return nil
	}
	w.over = session.Empty(sessions...)
	r.Dying = r.Dying || !w.over
	return nil
}

func reap(ctx context.Context, d *queuedir.Dir, dead map[store.Holder]*deadWorker) ([]*store.Change, error) {
	var leases []catalog.Entry
	for job, err := range d.Catalog.Walk(ctx, names.Leased) {
		if err != nil {
			return nil, err
		}
		switch w := dead[store.HolderOf(job.Name.Token)]; {
		case w == nil:
		case !w.over:
			w.holds = true
		default:
			// A name that fails its check is for a claim or a recovery to quarantine.
			if lease, err := d.Catalog.Parse(job.Path); err == nil {
				leases = append(leases, lease)
			}
		}
	}
	if len(leases) == 0 {
		return []*store.Change{}, nil
	}
	floor, failure := d.Wall.Floor(ctx)
	if failure != nil {
		return nil, failure
	}
	bulk := d.Store.NewBulk()
	for _, lease := range leases {
		t := ticket.Transition{Operation: ticket.Reap, From: lease.Name}
		t.To = ticket.Failed(d.Format.Layout, t.From, 0, floor)
		if dead[store.HolderOf(t.From.Token)].ForgiveCrashes {
			t.Operation, t.To = ticket.Release, ticket.Released(t.From)
		}
		failure = cmp.Or(failure, errs.IgnoreAbsent(bulk.Begin(ctx, lease.Path, t)))
	}
	changes, err := bulk.Commit()
	for _, change := range changes {
		if job := change.From; change.Operation == ticket.Reap { // advisory, so its failure is none of the reap's
			_ = history.Append(d, job.ID, history.Entry{
				Attempt: job.Attempt, Kind: history.Expired, Ended: d.Sys.Now(),
				Worker: dead[store.HolderOf(job.Token)].ID, Error: "its worker died",
			})
		}
	}
	return changes, cmp.Or(failure, err)
}

// holderOf tells a worker's files and orders from strays, which are never deleted.
func holderOf(file string) (holder store.Holder, ours bool) {
	id, _, _ := strings.Cut(file, ".")
	decoded, _ := hex.DecodeString(id)
	copy(holder[:], decoded)
	suffixed := strings.HasSuffix(file, recordSuffix) || strings.HasSuffix(file, slotsSuffix)
	return holder, suffixed && id == hex.EncodeToString(holder[:])
}

// Sweep is the recovery phase that rescues the jobs of dead workers, and removes their files and the
// orders left for them.
func Sweep(p *recovery.Pass) error {
	rescued, err := rescue(p.Ctx, p.Dir, true)
	p.Fail(err)
	p.Ops += len(rescued.Changes) + rescued.removed
	p.Ended = append(p.Ended, rescued.Held...)
	for _, change := range rescued.Changes {
		if change.To.State == names.Dead {
			p.Dead++
		} else {
			p.Reaped++
		}
	}
	orders, err := p.Records.Names(ordersDir, 0)
	for _, file := range orders {
		holder, ours := holderOf(file)
		if !ours {
			continue
		}
		alive, err := Alive(p.Disk, hex.EncodeToString(holder[:]))
		p.Fail(err)
		if alive || err != nil {
			continue
		}
		if p.Stop("") {
			return nil
		}
		err = p.Disk.Unlink(names.Path{Dir: ordersDir, File: file})
		p.Fail(err)
		if err == nil {
			p.Ops++
		}
	}
	return err
}
