package core

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/registry"
)

const (
	// troubleGap is how long a kind of trouble must stay away to be worth another log line.
	troubleGap = time.Minute
	// resolveTries bounds the attempts to resolve a ticket, unless the disk is merely full.
	resolveTries = 5

	// A pass of housekeeping comes every tidyEvery, or less often if it would take over a 400th of the time.
	tidyEvery, tidyShare = 5 * time.Second, 400
)

// troublePause is the wait after a number of failures in a row: from 20 ms, doubling to 2.56 s.
func troublePause(failures int) time.Duration { return 10 * time.Millisecond << min(failures, 8) }

// workSource is a loop's dealings with one of its queues.
type workSource struct {
	w        *workLoop
	q        *Queue
	lease    time.Duration
	consumer atomic.Pointer[consumer]
	member   atomic.Pointer[registry.Member] // nil until the worker could be listed
	stale    atomic.Bool                     // the record has yet to be published
	failures atomic.Int32                    // of claims, in a row
	unhook   func() bool

	mu       sync.Mutex
	lastSeen map[troubleKind]time.Duration
}

type troubleKind struct {
	code  ResultCode
	errno syscall.Errno
}

func (w *workLoop) addSource(q *Queue) error {
	lease, err := call(q, func() (time.Duration, error) {
		settings, err := q.store.Settings()
		if err != nil {
			return 0, err
		}
		return leaseDuration(cmp.Or(w.Lease, settings.Lease, defaultWorkLease), settings)
	})
	if err == nil && w.DeadLetter != nil {
		err = checkDeadLetter(q, w.DeadLetter)
	}
	if err != nil {
		return err
	}
	s := &workSource{w: w, q: q, lease: lease, lastSeen: map[troubleKind]time.Duration{}}
	s.setFilter(w.Contains)
	s.unhook = context.AfterFunc(q.closing, func() {
		w.fail(q.errClosed())
		w.interrupt(q.errClosed())
	})
	w.sources = append(w.sources, s)
	return nil
}

func (s *workSource) close() {
	s.unhook()
	s.consumer.Load().close()
	if member := s.member.Load(); member != nil {
		_ = s.q.run(func() error { member.Leave(); return nil }) // a closed queue has dropped the lock
	}
}

// setFilter starts a new view, since the old one has dropped the jobs that it refused.
func (s *workSource) setFilter(text string) {
	var match matcher
	if filter := (Filter{Contains: text, Metadata: s.w.Metadata}); filter.readsJobs() {
		match = filter.matches
	}
	if old := s.consumer.Swap(s.q.newConsumer(match, s.w.Reverse)); old != nil {
		old.close()
	}
}

// reopen lifts any poison, which fails only once a queue is closed.
func (s *workSource) reopen() {
	_ = s.q.Reopen()
	if s.w.DeadLetter != nil {
		_ = s.w.DeadLetter.Reopen()
	}
}

// trouble logs an error that the loop rides out, once for each spell of its kind, and lifts any poison.
func (s *workSource) trouble(doing string, err error) {
	s.reopen()
	if isAny(err, ErrPoisoned, ErrClosed, context.Canceled) {
		return
	}
	cause := err
	if unknown, ok := errors.AsType[*UnknownOutcomeError](err); ok {
		cause = unknown.Cause
	}
	kind, now := troubleKind{code: Code(err)}, s.q.store.Sys.Boottime()
	kind.errno, _ = errors.AsType[syscall.Errno](cause)
	s.mu.Lock()
	last, seen := s.lastSeen[kind]
	s.lastSeen[kind] = now
	s.mu.Unlock()
	if !seen || now-last >= troubleGap {
		s.w.Logger.Warn("cannot "+doing+" for now", "queue", s.q.Dir(), "error", err)
	}
}

func (s *workSource) claim(batch *Batch) (Pending, error) {
	pending, err := batch.add(func() (operation, error) { return s.consumer.Load().tryClaim(s.w.claiming, s.lease, !s.w.NoWait) })
	if err == nil || errors.Is(err, ErrEmpty) {
		s.failures.Store(0)
	} else {
		s.cannotLook(err)
	}
	return pending, err
}

// cannotLook decides whether a failure to find jobs is worth waiting out. Some are, unless somebody
// is waiting for the work to end.
func (s *workSource) cannotLook(err error) {
	code := Code(err)
	lasting := code == CodePermissionDenied || code == CodeUnsupported
	switch {
	case s.w.claiming.Err() != nil:
	case isAny(err, ErrClosed, ErrCorrupt) || s.w.NoWait || s.w.UntilEmpty && lasting:
		s.w.fail(err)
	default:
		s.failures.Add(1)
		s.trouble("take a job", err)
	}
}

// wait returns when a claim is worth trying, or ctx ends.
func (s *workSource) wait(ctx context.Context) {
	if s.failures.Load() == 0 {
		err := s.q.run(func() error { return s.consumer.Load().wait(ctx) })
		if err == nil || ctx.Err() != nil {
			return
		}
		s.cannotLook(err)
	}
	_ = gate.Sleep(ctx, troublePause(int(s.failures.Load())))
}

// resolve settles a doubt, or else ends the work with its ticket and returns Undetermined.
func (s *workSource) resolve(unknown *UnknownOutcomeError) Resolution {
	s.trouble("make a change durable", unknown)
	for failures := 1; ; failures++ {
		found, err := s.q.Resolve(context.Background(), unknown.Ticket, &ResolveOptions{Stabilize: true})
		s.reopen()
		if seen := found.Observed; seen == ObservedSource || seen == ObservedDestination || seen == ObservedNeither {
			return found
		}
		if failures >= resolveTries && !s.awaitsSpace(err) {
			s.w.fail(unknown)
			return Resolution{Observed: Undetermined}
		}
		time.Sleep(troublePause(failures))
	}
}

// awaitsSpace reports whether err is one to wait out for as long as it takes.
func (s *workSource) awaitsSpace(err error) bool {
	return errors.Is(err, ErrNoSpace) && s.w.running.Err() == nil && !s.w.NoWait
}

// recoverClaim returns the lease of a doubtful claim if it turns out to have been made.
func (s *workSource) recoverClaim(unknown *UnknownOutcomeError) *Lease {
	if s.resolve(unknown).Observed != ObservedDestination {
		return nil
	}
	lease, err := call(s.q, func() (*Lease, error) {
		o, err := s.q.store.OpenVerified(context.Background(), s.q.store.EntryOf(unknown.Ticket.t.To))
		if err != nil {
			return nil, err
		}
		return s.q.newLease(o, true), nil
	})
	if errs.IgnoreAbsent(err) != nil {
		s.trouble("take a job", err) // its lease will expire
	}
	return lease
}

// keepTidy runs recovery for as long as jobs are being taken.
func (s *workSource) keepTidy() {
	sys := s.q.store.Sys
	for pause := time.Duration(0); gate.Sleep(s.w.claiming, pause) == nil; {
		begun := sys.Boottime()
		report, err := s.q.Recover(s.w.claiming, nil)
		if err != nil && s.w.claiming.Err() == nil {
			s.trouble("tidy the queue", err)
		}
		// Most of a longer pass was spent waiting for the lock.
		cost := min(sys.Boottime()-begun, 200*time.Millisecond)
		if pause = max(tidyEvery, tidyShare*cost); report.Exhausted && report.Ops > 0 {
			pause = cost
		}
	}
}
