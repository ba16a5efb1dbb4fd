// Package run is the bookkeeping of "steadq run". It turns a stream of items into jobs, each item once however
// often the run is repeated, and prints each job's output when the job is settled. It starts no process.
//
// The queue knows what state a job is in, and the journal which job an item has and whether its output has been
// printed. An item goes through these files in turn:
//
//	feed.go       puts a job for it, and binds the two in the journal
//	attempt.go    keeps an attempt's output in a spool
//	print.go      prints that, and closes the item
//	reconcile.go  catches the journal up with the queue, after a crash or another program's changes
//
// spec/run.md has the files.
package run

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/cmd/steadq/internal/journal"
	"github.com/steadq-go/steadq/core"
)

const (
	// Window is how many items may be open at once. The rest of the input waits, so that neither the folder nor
	// the worker's memory grows with it.
	Window = 10_000

	// tick is how often a run looks for what other runs have done.
	tick = 50 * time.Millisecond
	// syncEvery is far less than the minute for which a receipt is sure to last.
	syncEvery = time.Second
	// A run with a free slot asks the queue about its open items once nothing has happened for this long, and
	// spends at most one part in idleShare of its time on that.
	idleAfter, idleShare = time.Second, 20
)

// Options configures a run.
type Options struct {
	Slots       int // how many jobs the worker runs at once
	MaxAttempts uint32
	KeepOrder   bool
	// Print writes the output of one item. Calls do not overlap, and an error ends the run.
	Print func(Output) error
}

// Output is what an item's last attempt wrote. Each reader is nil if it wrote nothing there.
type Output struct {
	Item           string
	Stdout, Stderr io.Reader
}

// Run is one process's part in the work of a folder.
type Run struct {
	options Options
	q       *core.Queue
	folder  *folder
	journal *journal.Journal

	fed, running atomic.Int64
	wake         chan struct{} // there may be something to print, or nothing left to do
	failure      chan error    // from a goroutine of the worker
	printing     sync.Mutex

	// These belong to the goroutine that calls Drive.
	order     []journal.Item // under KeepOrder, the items that have yet to be printed
	impatient bool           // another run has held the feed lock for too long
}

// Open joins the work of a folder for which [SetCommand] has been called.
func Open(q *core.Queue, options Options) (*Run, error) {
	f, err := makeFolder(q.Dir())
	if err != nil {
		return nil, err
	}
	j, err := f.openJournal()
	if err != nil {
		return nil, err
	}
	r := &Run{options: options, q: q, folder: f, journal: j}
	r.wake, r.failure = make(chan struct{}, 1), make(chan error, 1)
	return r, nil
}

// Close makes what the run has done durable.
func (r *Run) Close() error {
	defer r.journal.Close()
	r.sweepSpools()
	return r.journal.Sync()
}

// Batch is some items of the input, or the reason why it ends here.
type Batch struct {
	Items [][]byte
	Err   error
}

// Drive feeds the queue until the input is closed, and returns once every open item is closed. A worker must be
// running beside it. If the input or a put fails, the items before that are still seen through.
func (r *Run) Drive(ctx context.Context, input <-chan Batch) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var inputErr error
	upkeep := upkeep{run: r, synced: time.Now(), patience: idleAfter}
	for {
		if err := r.printInOrder(input == nil); err != nil {
			return err
		}
		open, _ := r.journal.CountOpen()
		if input == nil && open == 0 {
			return inputErr
		}
		wanted := input
		if r.options.KeepOrder && len(r.order) >= Window || !r.options.KeepOrder && open >= Window {
			wanted = nil
		}
		select {
		case batch, more := <-wanted:
			inputErr = r.feed(ctx, batch)
			if !more || inputErr != nil {
				input = nil
			}
		case <-r.wake:
		case <-ticker.C:
			if err := upkeep.do(ctx); err != nil {
				return err
			}
		case err := <-r.failure:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// upkeep is what Drive does by the clock.
type upkeep struct {
	run             *Run
	position        int64
	changed, synced time.Time
	patience        time.Duration
}

func (u *upkeep) do(ctx context.Context) error {
	r, now := u.run, time.Now()
	if err := r.journal.Refresh(); err != nil {
		return err
	}
	if position := r.journal.Position(); position != u.position {
		u.position, u.changed = position, now
	}
	if now.Sub(u.synced) >= syncEvery {
		u.synced = now
		return r.journal.Sync()
	}
	open, _ := r.journal.CountOpen()
	if open == 0 || r.running.Load() >= int64(r.options.Slots) || now.Sub(u.changed) < u.patience {
		return nil
	}
	err := r.reconcile(ctx, false)
	u.changed, u.patience = time.Now(), max(idleAfter, idleShare*time.Since(now))
	return err
}

// Left returns how many items have yet to finish, if the whole input has total.
func (r *Run) Left(total int) int {
	_, unsettled := r.journal.CountOpen()
	return max(total-int(r.fed.Load()), 0) + unsettled
}

// Tally counts the items of the input that have been read, whichever run did them.
type Tally struct{ Done, Failed, Unfinished int }

// Tally is meant for the end of a run, since it looks at every item.
func (r *Run) Tally() Tally {
	counts := r.journal.CountInput()
	return Tally{counts[journal.Done], counts[journal.Failed], counts[journal.New] + counts[journal.Open]}
}
