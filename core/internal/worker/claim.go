package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/store"
)

// pendingClaim is a claim that waits for its barrier.
type pendingClaim struct {
	source  *source
	batch   *engine.Batch
	pending int
}

// beginClaim takes a job from the queue whose turn it is, or else from any. It adds the claim to
// shared, a batch of the source last, if it comes from that one.
func (w *loop) beginClaim(last *source, shared *engine.Batch) *pendingClaim {
	if !w.reserve() {
		return nil
	}
	for i := range w.turns.Next() {
		s, batch := w.sources[i], shared
		if s != last {
			batch = s.Queue.NewBatch(engine.Together)
		}
		pending, err := s.claim(batch)
		s.reportReaped()
		if err == nil {
			return &pendingClaim{s, batch, pending}
		}
	}
	w.unreserve()
	return nil
}

func (w *loop) finishClaim(claim *pendingClaim, results []engine.Result) *attempt {
	result := results[claim.pending]
	lease := result.Lease
	if unknown, ok := errors.AsType[*store.Unknown](result.Err); ok {
		lease = claim.source.recoverClaim(unknown)
	}
	if lease == nil {
		w.unreserve()
		return nil
	}
	w.mu.Lock()
	w.started++
	if w.started == w.MaxJobs {
		w.drain()
	}
	w.mu.Unlock()
	return claim.source.newAttempt(lease)
}

func (w *loop) reserve() bool {
	select {
	case <-w.Stop:
		w.drain()
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.claiming.Err() != nil || w.MaxJobs > 0 && w.reserved == w.MaxJobs {
		return false
	}
	w.reserved++
	w.busy++
	return true
}

func (w *loop) unreserve() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reserved--
	w.busy--
}

// awaitJob returns nil once no more jobs are to be taken.
func (w *loop) awaitJob() *attempt {
	for w.waiter.Enter(w.claiming) == nil {
		claim := w.claimOrWait()
		w.waiter.Leave()
		if claim != nil {
			results, _ := claim.batch.Commit()
			if a := w.finishClaim(claim, results); a != nil {
				return a
			}
		}
	}
	return nil
}

// claimOrWait makes a claim, or else waits until one is worth trying again.
func (w *loop) claimOrWait() *pendingClaim {
	nap, cancel := context.WithCancel(w.claiming)
	defer cancel()
	w.mu.Lock()
	w.wake = cancel
	w.mu.Unlock()
	if claim := w.beginClaim(nil, nil); claim != nil {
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
		waits.Go(func() {
			s.wait(nap)
			cancel()
		})
	}
	w.sources[0].wait(nap)
	cancel()
	waits.Wait()
	return nil
}

// drainIfEmpty applies UntilEmpty. If the answer rests on other processes, it says when to ask again.
func (w *loop) drainIfEmpty() (recheck time.Duration) {
	const least, most, share = 50 * time.Millisecond, 5 * time.Second, 50
	w.mu.Lock()
	busy, started := w.busy, w.started
	w.mu.Unlock()
	if !w.UntilEmpty || busy > 0 {
		return 0
	}
	begun := w.Sys.Boottime()
	if slices.ContainsFunc(w.sources, (*source).hasWork) {
		return min(max(least, share*(w.Sys.Boottime()-begun)), most)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.started == started { // or a job of ours may have fed a queue that was looked at earlier
		w.emptied = true
		w.drain()
	}
	return least
}

// hasWork reports whether UntilEmpty must go on waiting for this queue.
func (s *source) hasWork() bool {
	if s.refused.Load() {
		s.fireOverdue()
	}
	found, err := s.consumer.Load().HasWork(s.w.claiming)
	if err != nil {
		s.cannotLook(err)
	}
	return found || err != nil
}
