package worker

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/resolve"
	"github.com/steadq-go/steadq/core/internal/store"
)

const (
	// troubleGap is how long a kind of trouble must stay away to be worth another log line.
	troubleGap = time.Minute
	// resolveTries bounds the attempts to resolve a ticket, unless the disk is merely full.
	resolveTries = 5

	// A pass of housekeeping comes every passEvery, or less often if it would take over a 400th of the time.
	passEvery, passShare = 5 * time.Second, 400
	// Pruning the notes of dead letters reads them all.
	pruneEvery = time.Hour
)

// troublePause is the wait after a number of failures in a row: from 20 ms, doubling to 2.56 s.
func troublePause(failures int) time.Duration { return 10 * time.Millisecond << min(failures, 8) }

// source is a loop's dealings with one of its queues.
type source struct {
	Source
	w        *loop
	consumer atomic.Pointer[engine.Consumer]
	member   atomic.Pointer[engine.Presence] // nil until the worker could be listed
	stale    atomic.Bool                     // the record has yet to be published
	failures atomic.Int32                    // of claims, in a row
	refused  atomic.Bool                     // an overdue schedule could not be fired
	unhook   func() bool
	deaths   *store.DeathLog

	mu       sync.Mutex
	lastSeen map[troubleKind]time.Duration
}

type troubleKind struct {
	unknown, corrupt bool
	errno            syscall.Errno
}

func (w *loop) newSource(from Source) *source {
	s := &source{Source: from, w: w, deaths: from.Queue.LogDeaths(), lastSeen: map[troubleKind]time.Duration{}}
	s.setFilter(w.Selection.Contains)
	s.unhook = context.AfterFunc(s.Queue.Closing(), s.endWork)
	return s
}

func (s *source) endWork() {
	closed := errs.New(errs.ErrClosed, "queue %s is closed", s.Name)
	s.w.fail(closed)
	s.w.interrupt(closed)
}

func (s *source) close() {
	s.unhook()
	s.deaths.Close()
	s.consumer.Load().Close()
	if member := s.member.Load(); member != nil {
		member.Leave()
	}
}

// setFilter starts a new view, since the old one has dropped the jobs that it refused.
func (s *source) setFilter(text string) {
	selection := s.w.Selection
	selection.Contains = text
	if old := s.consumer.Swap(s.Queue.NewConsumer(selection)); old != nil {
		old.Close()
	}
}

// reopen lifts any poison, which fails only once a queue is closed.
func (s *source) reopen() {
	_ = s.Queue.Reopen()
	if s.w.DeadLetter != nil {
		_ = s.w.DeadLetter.Reopen()
	}
}

// trouble logs an error that the loop rides out, once for each spell of its kind, and lifts any poison.
func (s *source) trouble(doing string, err error) {
	s.reopen()
	if errs.IsAny(err, errs.ErrPoisoned, errs.ErrClosed, context.Canceled) {
		return
	}
	kind := troubleKind{unknown: store.IsUnknown(err), corrupt: errors.Is(err, errs.ErrCorrupt)}
	now := s.w.Sys.Boottime()
	kind.errno, _ = errors.AsType[syscall.Errno](store.Incidental(err))
	s.mu.Lock()
	last, seen := s.lastSeen[kind]
	s.lastSeen[kind] = now
	s.mu.Unlock()
	if !seen || now-last >= troubleGap {
		s.w.Logger.Warn("cannot "+doing+" for now", "queue", s.Name, "error", err)
	}
}

func (s *source) claim(batch *engine.Batch) (int, error) {
	wait := engine.CallerWaits
	if s.w.NoWait {
		wait = engine.NoWait
	}
	pending, err := batch.Claim(s.w.claiming, s.consumer.Load(), s.Lease, wait)
	if err == nil || errors.Is(err, errs.ErrEmpty) {
		s.failures.Store(0)
	} else {
		s.cannotLook(err)
	}
	return pending, err
}

// cannotLook decides whether a failure to find jobs is worth waiting out. Some are, unless somebody
// is waiting for the work to end.
func (s *source) cannotLook(err error) {
	lasting := errs.IsAny(err, fs.ErrPermission, syscall.EROFS, errs.ErrUnsupported)
	switch {
	case s.w.claiming.Err() != nil:
	case errs.IsAny(err, errs.ErrClosed, errs.ErrCorrupt) || s.w.NoWait || s.w.UntilEmpty && lasting:
		s.w.fail(err)
	default:
		s.failures.Add(1)
		s.trouble("take a job", err)
	}
}

// wait returns when a claim is worth trying, or ctx ends.
func (s *source) wait(ctx context.Context) {
	if s.failures.Load() == 0 {
		err := s.consumer.Load().Wait(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		s.cannotLook(err)
	}
	_ = gate.Sleep(ctx, troublePause(int(s.failures.Load())))
}

// resolve settles a doubt, or else ends the work with its ticket and returns Undetermined.
func (s *source) resolve(unknown *store.Unknown) resolve.Resolution {
	s.trouble("make a change durable", unknown)
	for failures := 1; ; failures++ {
		found, err := s.Queue.Resolve(context.Background(), unknown.Ticket, true)
		s.reopen()
		if seen := found.Observed; seen == resolve.Source || seen == resolve.Destination || seen == resolve.Neither {
			return found
		}
		if failures >= resolveTries && !s.awaitsSpace(err) {
			s.w.fail(unknown)
			return resolve.Resolution{Observed: resolve.Undetermined}
		}
		time.Sleep(troublePause(failures))
	}
}

// awaitsSpace reports whether err is one to wait out for as long as it takes.
func (s *source) awaitsSpace(err error) bool {
	return errors.Is(err, errs.ErrNoSpace) && s.w.running.Err() == nil && !s.w.NoWait
}

// recoverClaim returns the lease of a doubtful claim if it turns out to have been made.
func (s *source) recoverClaim(unknown *store.Unknown) *engine.Lease {
	if s.resolve(unknown).Observed != resolve.Destination {
		return nil
	}
	lease, err := s.Queue.Resume(unknown.Ticket)
	if errs.IgnoreAbsent(err) != nil {
		s.trouble("take a job", err) // its lease will expire
	}
	return lease
}

// keepHouse runs recovery for as long as jobs are being taken.
func (s *source) keepHouse() {
	sys, budget := s.w.Sys, recovery.DefaultBudget
	budget.SkipIfBusy = true
	var nextPruning time.Duration
	for pause := time.Duration(0); gate.Sleep(s.w.claiming, pause) == nil; {
		begun := sys.Boottime()
		report, err := s.Queue.Recover(s.w.claiming, budget)
		if err != nil && s.w.claiming.Err() == nil {
			s.trouble("tidy the queue", err)
		}
		// Most of a longer pass was spent waiting, or merging after a boot.
		cost := min(sys.Boottime()-begun, 200*time.Millisecond)
		pause = max(passEvery, passShare*cost)
		if report.Exhausted && report.Ops > 0 {
			pause = cost
		}
		if s.w.DeadLetter != nil && begun >= nextPruning {
			nextPruning = begun + pruneEvery
			if err := s.Queue.PruneDeadLetters(s.w.claiming); err != nil {
				s.trouble("tidy the queue", err)
			}
		}
	}
}
