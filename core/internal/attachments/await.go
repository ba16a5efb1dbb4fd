package attachments

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// Finder finds the jobs whose results are asked for. It is safe for many goroutines.
type Finder struct {
	d     *queuedir.Dir
	watch watch

	// Neighbouring jobs share a directory of receipts. Once two in a row are asked for, its listing is kept, which
	// spares each of the next a listing and a barrier.
	mu       sync.Mutex
	lastDir  string
	receipts map[names.JobID]names.Path
}

// NewFinder touches nothing on disk.
func NewFinder(d *queuedir.Dir) *Finder { return &Finder{d: d, watch: newWatch(d)} }

// Close frees the inotify instance, if one was needed. No call may be in progress.
func (f *Finder) Close() { f.watch.close() }

// Find returns a job's name, and makes that durable if it is a receipt. A job that is quarantined, or dead
// in a dead-letter queue, has only its state.
func (f *Finder) Find(ctx context.Context, id names.JobID) (job catalog.Entry, err error) {
	if job, ok := f.recall(id); ok {
		return job, nil
	}
	waiting, err := f.d.Catalog.Search(ctx, id, names.Ready) // far fewer names than there are receipts
	if err != nil {
		return job, err
	} else if len(waiting) > 0 && f.d.Store.Merged() {
		return waiting[0], nil
	}
	err = f.d.Catalog.WithJob(ctx, id, func(found catalog.Entry) error {
		job = found
		if job.Name.State != names.Receipt {
			return nil
		}
		return f.vouchFor(ctx, job)
	})
	if errors.Is(err, errs.ErrNotFound) {
		if moved, _ := history.DeadLetters(ctx, f.d, id); len(moved) > 0 {
			return catalog.Entry{Name: names.Name{ID: id, State: names.Dead}}, nil
		}
		if _, quarantined, _ := f.d.Catalog.FindQuarantined(id); quarantined {
			return catalog.Entry{Name: names.Name{ID: id, State: names.Quarantine}}, nil
		}
	}
	return job, err
}

func (f *Finder) recall(id names.JobID) (catalog.Entry, bool) {
	f.mu.Lock()
	path, known := f.receipts[id]
	f.mu.Unlock()
	if !known {
		return catalog.Entry{}, false
	}
	job, err := f.d.Catalog.Parse(path)
	exists, _ := f.d.Disk.Exists(path)
	return job, err == nil && exists
}

// vouchFor runs the barrier of a directory of receipts. Until then a power cut could undo an ack, and have a later
// attempt give another result than the one that was read.
func (f *Finder) vouchFor(ctx context.Context, receipt catalog.Entry) error {
	dir := receipt.Path.Dir
	f.mu.Lock()
	again := f.lastDir == dir
	f.lastDir = dir
	f.mu.Unlock()
	if !again {
		return f.sync(receipt)
	}
	receipts := map[names.JobID]names.Path{}
	for job, err := range f.d.Catalog.Scan(ctx, dir) {
		if err != nil {
			return err
		}
		receipts[job.Name.ID] = job.Path
	}
	if err := f.sync(receipt); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.receipts = receipts
	return nil
}

func (f *Finder) sync(receipt catalog.Entry) error {
	err := f.d.Disk.SyncDir(receipt.Path.Dir)
	if err != nil {
		_ = f.d.Store.Stabilize(receipt) // or the next reader would trust an fsync that writes nothing
	}
	return err
}

// Await is Find for a job that is acked, dead or quarantined, and waits until it is. Its first look is always
// finished, so that a context which has ended still gets an answer.
func (f *Finder) Await(ctx context.Context, id names.JobID) (catalog.Entry, error) {
	if job, ok := f.recall(id); ok {
		return job, nil
	}
	waiter := f.watch.join(id)
	defer f.watch.leave(waiter)
	for looking, looks := context.WithoutCancel(ctx), 0; ; looking, looks = ctx, looks+1 {
		job, err := f.Find(looking, id)
		if state := job.Name.State; err != nil || isFinished(state) || state == names.Quarantine {
			return job, err
		}
		select {
		case left := <-waiter.left:
			if receipt, ok := f.receiptOf(left); ok {
				return receipt, f.sync(receipt)
			}
		case <-time.After(waiter.patience(looks)):
		case <-ctx.Done():
			return job, ctx.Err()
		}
	}
}

// receiptOf looks where an ack would have put a lease that has just lost its name, which needs no listing.
func (f *Finder) receiptOf(lease names.Name) (catalog.Entry, bool) {
	if lease.State != names.Leased {
		return catalog.Entry{}, false
	}
	name := ticket.Next(lease, names.Receipt)
	name.Token, name.Bucket = lease.Token, f.d.Format.TerminalBucket(wall.Nanos(f.d.Sys.Now()))
	receipt := f.d.Catalog.EntryOf(name)
	exists, _ := f.d.Disk.Exists(receipt.Path)
	return receipt, exists
}
