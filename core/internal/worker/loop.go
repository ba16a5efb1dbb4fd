package worker

import (
	"context"
	"encoding/hex"
	"os"
	"sync"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/roundrobin"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/fslinux/session"
)

// loop is one call of Run. Each slot is a goroutine that settles its job and claims the next in
// one batch. Of the slots that find nothing, one at a time, the waiter, waits on the queues.
type loop struct {
	Options
	sources []*source
	turns   *roundrobin.Turns
	waiter  gate.Gate
	orders  gate.Gate // held while the record is changed and published

	running   context.Context // the handlers'
	interrupt context.CancelCauseFunc
	claiming  context.Context // ends first: no more jobs are to be taken
	drain     context.CancelFunc

	mu       sync.Mutex
	record   registry.Record
	attempts []*attempt         // by slot
	reserved int                // claims made or under way, for MaxJobs
	started  int                // of those, the ones that succeeded
	busy     int                // of those reserved, the ones not yet settled
	wake     context.CancelFunc // makes the waiter look again
	emptied  bool               // UntilEmpty has been met
	err      error
}

func newLoop(ctx context.Context, sources []Source, o Options) *loop {
	w := &loop{Options: o, waiter: gate.New(), orders: gate.New(), attempts: make([]*attempt, o.Concurrency)}
	w.wake = func() {}
	w.claiming, w.drain = context.WithCancel(ctx)
	if o.Finish > 0 {
		ctx = context.WithoutCancel(ctx) // see followEnd
	}
	w.running, w.interrupt = context.WithCancelCause(ctx)
	w.Sys.Random(w.Selection.Holder[:])
	var weights []int
	for _, from := range sources {
		w.sources, weights = append(w.sources, w.newSource(from)), append(weights, from.Weight)
	}
	w.turns = roundrobin.New(weights)
	return w
}

func (w *loop) run(ctx context.Context) error {
	host, _ := os.Hostname() // only ever shown
	w.record = registry.Record{
		ID: hex.EncodeToString(w.Selection.Holder[:]), Host: host, PID: os.Getpid(), Started: w.Sys.Now(),
		Concurrency: w.Concurrency, Filter: w.Selection.Contains, Metadata: w.Selection.Metadata,
		Namespace: session.Namespace(), ForgiveCrashes: w.ForgiveCrashes,
	}
	// Orders are still taken while the last jobs finish.
	alive, end := context.WithCancel(context.Background())
	var background, slots sync.WaitGroup
	background.Go(func() { w.followEnd(ctx, alive) })
	for _, s := range w.sources {
		s.publish()
		background.Go(func() { s.takeOrders(alive) })
		s.rescueAtStart()
		background.Go(s.keepRescuing)
		background.Go(s.keepHouse)
		background.Go(s.watchSchedules)
		s.fireOverdue()
	}
	if gate.Sleep(w.claiming, w.DelayStart) == nil {
		for slot := range w.Concurrency {
			slots.Go(func() { w.serve(slot) })
		}
	}
	slots.Wait()
	w.drain()
	end()
	background.Wait()
	for _, s := range w.sources {
		s.reportReaped()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	otherLimit := w.NoWait || w.MaxJobs > 0 && w.started == w.MaxJobs
	if w.err == nil && w.UntilEmpty && !w.emptied && !otherLimit {
		return errs.ErrStopped
	}
	return w.err
}

// followEnd applies Stop and Finish.
func (w *loop) followEnd(ctx, alive context.Context) {
	select {
	case <-w.Stop:
		w.drain()
	case <-w.claiming.Done():
	}
	select {
	case <-ctx.Done():
		if gate.Sleep(alive, w.Finish) == nil {
			w.interrupt(context.Cause(ctx))
		}
	case <-alive.Done():
	}
}

func (w *loop) close() {
	w.drain()
	w.interrupt(nil)
	for _, s := range w.sources {
		s.close()
	}
}

// fail ends the work with err once the running jobs have finished. A ticket outranks other errors.
func (w *loop) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil || store.IsUnknown(err) && !store.IsUnknown(w.err) {
		w.err = err
	}
	w.drain()
}

// serve runs one slot.
func (w *loop) serve(slot int) {
	for a := w.awaitJob(); a != nil; {
		w.occupy(slot, a)
		a.execute()
		next := w.settleAndClaim(a)
		w.vacate(slot, a, next)
		if next == nil {
			w.rest()
			next = w.awaitJob()
		}
		a = next
	}
}

// settleAndClaim lets a settlement and the next claim share their barriers.
func (w *loop) settleAndClaim(done *attempt) (next *attempt) {
	batch := done.source.Queue.NewBatch(engine.Together)
	settlement, result := done.beginSettling(batch)
	var claim *pendingClaim
	// After a death the claim waits for the report, which may be what ends the work.
	if result.Err == nil && w.DelayBetween == 0 && !done.fatal() {
		claim = w.beginClaim(done.source, batch)
	}
	results, _ := batch.Commit()
	if settlement >= 0 {
		result = results[settlement]
	}
	if claim != nil {
		if claim.batch != batch {
			results, _ = claim.batch.Commit()
		}
		next = w.finishClaim(claim, results) // first, so that it is renewed if the settlement drags on
	}
	done.finishSettling(result)
	return next
}

func (w *loop) rest() {
	if w.DelayBetween > 0 {
		w.drainIfEmpty()
		_ = gate.Sleep(w.claiming, w.DelayBetween)
	}
}

func (w *loop) occupy(slot int, a *attempt) {
	a.started = w.Sys.Now()
	w.mu.Lock()
	w.attempts[slot], a.slot = a, slot
	w.mu.Unlock()
	a.source.show(slot, registry.Running{ID: a.job.Name.ID, Attempt: a.job.Name.Attempt, Started: a.started})
}

func (w *loop) vacate(slot int, done, next *attempt) {
	if next == nil || next.source != done.source {
		done.source.show(slot, registry.Running{})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.attempts[slot] = nil
	w.busy--
	if next == nil && w.busy == 0 {
		w.wake() // the queues may now be empty
	}
}
