package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/store"
)

// The reasons for which an operator ends a handler's context.
var (
	errJobCancelled = errors.New("cancelled by an operator")
	errJobRecalled  = errors.New("released by an operator")
)

// attempt is one job, from its claim to its settlement.
type attempt struct {
	source  *source
	lease   *engine.Lease
	job     store.Object // as it was claimed
	started time.Time    // as its slot shows it
	task    Task
	ctx     context.Context
	cancel  context.CancelCauseFunc
	slot    int
	// cancelled outranks whatever ended ctx first.
	cancelled atomic.Bool

	renewal gate.Gate // held during one, and guards the next two
	timer   *time.Timer
	settled bool

	elapsed  time.Duration
	err      error  // the handler's
	panicked []byte // its stack
	timedOut bool
	ending   ending
}

func (s *source) newAttempt(lease *engine.Lease) *attempt {
	a := &attempt{source: s, lease: lease, job: lease.Snapshot(), renewal: gate.New()}
	a.task = s.NewTask(lease, a)
	a.ctx, a.cancel = context.WithCancelCause(s.w.running)
	a.renewal.Hold()
	defer a.renewal.Leave()
	// The claim's barrier has used up some of the lease.
	a.timer = time.AfterFunc(lease.Remaining()-s.Lease/2, func() { _ = a.Renew() })
	return a
}

// Renew deals with its own error. It needs no ticket after an unknown outcome: the lease finds its name,
// and the next renewal writes it again.
func (a *attempt) Renew() error {
	a.renewal.Hold()
	defer a.renewal.Leave()
	if a.settled {
		return nil
	}
	s := a.source
	begun := s.w.Sys.Boottime()
	err := a.renewFor(s.Lease)
	switch {
	case err == nil:
		a.timer.Reset(s.Lease/2 - (s.w.Sys.Boottime() - begun))
	case errors.Is(err, errs.ErrLeaseLost):
		a.cancel(err)
	default:
		s.trouble("renew a lease", err)
		a.timer.Reset(min(s.Lease/8, time.Second))
	}
	return err
}

func (a *attempt) TrackSession(id int) {
	if member := a.source.member.Load(); member != nil {
		if err := member.ShowSession(a.slot, id); err != nil {
			a.source.trouble("list this worker's jobs", err)
		}
	}
}

func (a *attempt) renewFor(duration time.Duration) error {
	return a.lease.Settle(engine.Settlement{Kind: engine.Renew, Duration: duration}).Err
}

func (a *attempt) stopRenewing() {
	a.renewal.Hold()
	defer a.renewal.Leave()
	a.settled = true
	a.timer.Stop()
}

// execute runs the handler and decides how to settle the job.
func (a *attempt) execute() {
	w, sys, ctx := a.source.w, a.source.w.Sys, a.ctx
	timeout := engine.Timeout(a.job.Extension.Metadata)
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
	a.err = context.Cause(ctx)
	if a.err == nil {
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

func (a *attempt) callHandler(ctx context.Context) {
	defer func() {
		if value := recover(); value != nil {
			const kept = 4096 // the top of a stack says the most
			stack := debug.Stack()
			a.err, a.panicked = fmt.Errorf("panic: %v", value), stack[:min(len(stack), kept)]
			a.source.w.Logger.Error("a handler panicked", "queue", a.source.Name, "job", a.job.Name.ID.String(),
				"panic", value, "stack", string(a.panicked))
		}
	}()
	a.err = a.task.Run(ctx)
	if a.err == nil {
		a.err = a.lease.StoreResult()
	}
}
