package core

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/rota"
)

// workLoop is one call of Work. Each slot is a goroutine that settles its job and claims the next in
// one batch. Of the slots that find nothing, one at a time, the scout, waits on the queues.
type workLoop struct {
	WorkOptions
	handler Handler
	sources []*workSource
	turns   *rota.Rota
	scout   gate.Gate
	orders  gate.Gate // held while the record is changed and published

	running   context.Context // the handlers'
	interrupt context.CancelCauseFunc
	claiming  context.Context // ends first: no more jobs are to be taken
	drain     context.CancelFunc

	mu       sync.Mutex
	record   registry.Record
	attempts []*workAttempt     // by slot
	reserved int                // claims made or under way, for MaxJobs
	started  int                // of those, the ones that succeeded
	busy     int                // of those reserved, the ones not yet settled
	wake     context.CancelFunc // makes the scout look again
	emptied  bool               // UntilEmpty has been met
	err      error
}

func newWorkLoop(ctx context.Context, handler Handler, o WorkOptions, queues int) *workLoop {
	o.Concurrency, o.Logger = max(o.Concurrency, 1), cmp.Or(o.Logger, slog.Default())
	if len(o.Weights) == 0 {
		o.Weights = slices.Repeat([]int{1}, queues)
	}
	w := &workLoop{
		WorkOptions: o, handler: handler, turns: rota.New(o.Weights), scout: gate.New(), orders: gate.New(),
		attempts: make([]*workAttempt, o.Concurrency), wake: func() {},
	}
	w.running, w.interrupt = context.WithCancelCause(ctx)
	w.claiming, w.drain = context.WithCancel(w.running)
	return w
}

func (w *workLoop) run() error {
	sys := w.sources[0].q.store.Sys
	var id [6]byte
	sys.Random(id[:])
	host, _ := os.Hostname() // only ever shown
	w.record = registry.Record{
		ID: hex.EncodeToString(id[:]), Host: host, PID: os.Getpid(), Started: sys.Now(),
		Concurrency: w.Concurrency, Filter: w.Contains, Metadata: w.Metadata,
	}
	// Orders are still taken while the last jobs finish.
	alive, end := context.WithCancel(context.Background())
	var background, slots sync.WaitGroup
	for _, s := range w.sources {
		s.publish()
		background.Go(func() { s.takeOrders(alive) })
		background.Go(s.keepTidy)
	}
	if gate.Sleep(w.claiming, w.DelayStart) == nil {
		for slot := range w.Concurrency {
			slots.Go(func() { w.serve(slot) })
		}
	}
	slots.Wait()
	end()
	background.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	otherLimit := w.NoWait || w.MaxJobs > 0 && w.started == w.MaxJobs
	if w.err == nil && w.UntilEmpty && !w.emptied && !otherLimit {
		return ErrStopped
	}
	return w.err
}

func (w *workLoop) close() {
	w.interrupt(nil)
	for _, s := range w.sources {
		s.close()
	}
}

// fail ends the work with err once the running jobs have finished. A ticket outranks other errors.
func (w *workLoop) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil || Code(err) == CodeUnknownOutcome && Code(w.err) != CodeUnknownOutcome {
		w.err = err
	}
	w.drain()
}

// serve runs one slot.
func (w *workLoop) serve(slot int) {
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
func (w *workLoop) settleAndClaim(done *workAttempt) (next *workAttempt) {
	batch := done.source.q.Batch()
	settlement, err := done.beginSettling(batch)
	var claim *workClaim
	if err == nil && w.DelayBetween == 0 {
		claim = w.beginClaim(batch)
	}
	results, _ := batch.Commit()
	result := Result{Err: err}
	if err == nil {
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

func (w *workLoop) rest() {
	if w.DelayBetween > 0 {
		w.drainIfEmpty()
		_ = gate.Sleep(w.claiming, w.DelayBetween)
	}
}

// workClaim is a claim that waits for its barrier.
type workClaim struct {
	source  *workSource
	batch   *Batch
	pending Pending
}

// beginClaim takes a job from the queue whose turn it is, or else from any. It adds the claim to
// shared if that is a batch of the same queue.
func (w *workLoop) beginClaim(shared *Batch) *workClaim {
	if !w.reserve() {
		return nil
	}
	for i := range w.turns.Turn() {
		s, batch := w.sources[i], shared
		if batch == nil || batch.q != s.q {
			batch = s.q.Batch()
		}
		pending, err := s.claim(batch)
		if err == nil {
			return &workClaim{s, batch, pending}
		}
	}
	w.unreserve()
	return nil
}

func (w *workLoop) finishClaim(claim *workClaim, results []Result) *workAttempt {
	result := results[claim.pending]
	lease := result.Lease
	if unknown, ok := errors.AsType[*UnknownOutcomeError](result.Err); ok {
		lease = claim.source.recoverClaim(unknown)
	}
	if lease == nil {
		w.unreserve()
		return nil
	}
	w.mu.Lock()
	if w.started++; w.started == w.MaxJobs {
		w.drain()
	}
	w.mu.Unlock()
	return claim.source.newAttempt(lease)
}

func (w *workLoop) reserve() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.claiming.Err() != nil || w.MaxJobs > 0 && w.reserved == w.MaxJobs {
		return false
	}
	w.reserved++
	w.busy++
	return true
}

func (w *workLoop) unreserve() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reserved--
	w.busy--
}

func (w *workLoop) occupy(slot int, a *workAttempt) {
	w.mu.Lock()
	w.attempts[slot] = a
	w.mu.Unlock()
	a.source.show(slot, registry.Running{ID: a.task.Job.ID, Attempt: a.task.Job.Attempt, Started: a.source.q.store.Sys.Now()})
}

func (w *workLoop) vacate(slot int, done, next *workAttempt) {
	if next == nil || next.source != done.source {
		done.source.show(slot, registry.Running{})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.attempts[slot] = nil
	if w.busy--; next == nil && w.busy == 0 {
		w.wake() // the queues may now be empty
	}
}

// awaitJob returns nil once no more jobs are to be taken.
func (w *workLoop) awaitJob() *workAttempt {
	for w.scout.Enter(w.claiming) == nil {
		claim := w.scoutForJob()
		w.scout.Leave()
		if claim != nil {
			results, _ := claim.batch.Commit()
			if a := w.finishClaim(claim, results); a != nil {
				return a
			}
		}
	}
	return nil
}

// scoutForJob makes a claim, or else waits until one is worth trying again.
func (w *workLoop) scoutForJob() *workClaim {
	nap, cancel := context.WithCancel(w.claiming)
	defer cancel()
	w.mu.Lock()
	w.wake = cancel
	w.mu.Unlock()
	if claim := w.beginClaim(nil); claim != nil {
		return claim
	}
	if w.NoWait {
		w.drain()
	}
	if recheck := w.drainIfEmpty(); recheck > 0 {
		defer time.AfterFunc(recheck, cancel).Stop()
	}
	var waits sync.WaitGroup
	for _, s := range w.sources[1:] {
		waits.Go(func() { s.wait(nap); cancel() })
	}
	w.sources[0].wait(nap)
	cancel()
	waits.Wait()
	return nil
}
