package core

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
)

// The reasons for which an operator ends a handler's context.
var (
	errJobCancelled = errors.New("cancelled by an operator")
	errJobRecalled  = errors.New("released by an operator")
)

// workAttempt is one job, from its claim to its settlement.
type workAttempt struct {
	source *workSource
	task   Task
	ctx    context.Context
	cancel context.CancelCauseFunc
	// cancelled outranks whatever ended ctx first.
	cancelled atomic.Bool

	renewal gate.Gate // held during one, and guards the next two
	timer   *time.Timer
	settled bool

	elapsed  time.Duration
	err      error // the handler's
	timedOut bool
	ending   workEnding
}

func (s *workSource) newAttempt(lease *Lease) *workAttempt {
	a := &workAttempt{source: s, task: Task{Queue: s.q, Job: lease.Job(), lease: lease}, renewal: gate.New()}
	a.ctx, a.cancel = context.WithCancelCause(s.w.running)
	a.renewal.Hold()
	defer a.renewal.Leave()
	// The claim's barrier has used up some of the lease.
	a.timer = time.AfterFunc(a.task.Job.LeaseExpires.Sub(s.q.store.Sys.Now())-s.lease/2, a.renew)
	return a
}

// renew needs no ticket after an unknown outcome: the lease finds its name, and the next renewal
// writes it again.
func (a *workAttempt) renew() {
	a.renewal.Hold()
	defer a.renewal.Leave()
	if a.settled {
		return
	}
	s := a.source
	begun := s.q.store.Sys.Boottime()
	switch err := a.task.lease.Renew(s.lease); {
	case err == nil:
		a.timer.Reset(s.lease/2 - (s.q.store.Sys.Boottime() - begun))
	case errors.Is(err, ErrLeaseLost):
		a.cancel(err)
	default:
		s.trouble("renew a lease", err)
		a.timer.Reset(min(s.lease/8, time.Second))
	}
}

func (a *workAttempt) stopRenewing() {
	a.renewal.Hold()
	defer a.renewal.Leave()
	a.settled = true
	a.timer.Stop()
}

// execute runs the handler and decides how to settle the job.
func (a *workAttempt) execute() {
	w, sys, ctx := a.source.w, a.source.q.store.Sys, a.ctx
	timeout := a.task.Job.Timeout
	if timeout <= 0 {
		timeout = w.Timeout
	}
	var overdue error
	if timeout > 0 {
		overdue = errs.New(context.DeadlineExceeded, "timed out after %v", timeout)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, overdue)
		defer cancel()
	}
	begun := sys.Boottime()
	if a.err = context.Cause(ctx); a.err == nil {
		a.callHandler(ctx)
	}
	a.elapsed = sys.Boottime() - begun

	cause := context.Cause(ctx)
	a.timedOut = cause != nil && errors.Is(cause, overdue)
	if a.err != nil && cause != nil && errors.Is(a.err, ctx.Err()) && !errors.Is(a.err, cause) {
		a.err = fmt.Errorf("%w: %w", cause, a.err) // "context canceled" alone does not say why
	}
	a.decide(cause != nil && !a.timedOut)
}

func (a *workAttempt) callHandler(ctx context.Context) {
	defer func() {
		if value := recover(); value != nil {
			const kept = 4096 // the top of a stack says the most
			stack := debug.Stack()
			a.err, a.task.output = fmt.Errorf("panic: %v", value), stack[:min(len(stack), kept)]
		}
	}()
	a.err = a.source.w.handler(ctx, &a.task)
}
