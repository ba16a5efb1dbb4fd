// Package engine puts, claims and settles jobs. Each of the three is a plain function that prepares a
// transition and renames the job's file: [Engine.stage] with [Engine.publish] in put.go,
// [Consumer.claim] in claim.go, and [Lease.begin] in settle.go. [Engine.finish] then runs the barriers.
// A single call commits at once, and a [Batch] commits many together; the steps are the same.
//
// Only this layer makes room on a full disk, since that may mean deleting receipts.
package engine

import (
	"context"
	"sync/atomic"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/intent"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/receipts"
	"github.com/steadq-go/steadq/core/internal/resolve"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Engine is one open queue. It is safe for many goroutines.
type Engine struct {
	*queuedir.Dir
	Rules   *rule.Set
	Intents *intent.Log

	// Results finds the jobs whose results are asked for.
	Results *attachments.Finder

	room        *receipts.Room
	acks        receipts.Meter
	nextCleanup atomic.Int64 // on the boot clock; see keepHouseAfter

	closing context.Context // ends when Close begins
	cancel  context.CancelFunc
	calls   lifetime

	// Consumer takes any job, in order. Every claim outside a worker shares it.
	Consumer *Consumer
}

// New takes over an open directory. It starts no goroutine.
func New(d *queuedir.Dir, rules *rule.Set) *Engine {
	e := &Engine{Dir: d, Rules: rules, Intents: intent.New(d, rules)}
	e.room = receipts.NewRoom(d, e.Rules)
	e.calls.idle.L = &e.calls.mu
	e.Results = attachments.NewFinder(d)
	e.closing, e.cancel = context.WithCancel(context.Background())
	e.Consumer = e.NewConsumer(Selection{})
	return e
}

// Closing ends when Close begins.
func (e *Engine) Closing() context.Context { return e.closing }

// Run calls do between Enter and Leave.
func (e *Engine) Run(do func() error) error {
	if err := e.Enter(); err != nil {
		return err
	}
	defer e.Leave()
	return do()
}

// Call is Run for a function with a result.
func Call[T any](e *Engine, do func() (T, error)) (T, error) {
	if err := e.Enter(); err != nil {
		return *new(T), err
	}
	defer e.Leave()
	return do()
}

// RunUntilClosed is Run for a long wait, which Close also ends.
func (e *Engine) RunUntilClosed(ctx context.Context, wait func(context.Context) error) error {
	if err := e.Enter(); err != nil {
		return err
	}
	defer e.Leave()
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(e.closing, cancel)
	defer stop()
	err := wait(waiting)
	if err != nil && ctx.Err() == nil && waiting.Err() != nil {
		return e.errClosed()
	}
	return err
}

// Reopen makes the handle usable again after an unknown outcome.
func (e *Engine) Reopen() error {
	return e.Run(func() error {
		e.Disk.ClearPoison()
		return nil
	})
}

// Resolve answers a ticket, having first finished any intent that it may belong to.
func (e *Engine) Resolve(ctx context.Context, t ticket.Ticket, stabilize bool) (found resolve.Resolution, err error) {
	if err := e.Enter(); err != nil {
		return found, err
	}
	defer e.Leave()
	into := e.Dir
	if t.Operation == ticket.Move && t.Queue == e.Format.Queue {
		if into, err = e.OpenTarget(t.Target); err != nil {
			return found, err
		}
		defer into.Close()
	}
	awaitIntent := func() error { return e.Intents.Await(ctx, t.Job().ID) }
	if t.To.State == names.Receipt { // making room could delete the evidence
		err = awaitIntent()
	} else {
		err = e.WithRoom(awaitIntent)
	}
	if err != nil {
		return found, err
	}
	for {
		found, err := resolve.Ticket(ctx, e.Dir, into, t, stabilize)
		// Only an absence takes room to stabilize. For anything else, making room could delete the evidence.
		if t.Operation != ticket.Remove || !e.madeRoom(err) {
			return found, err
		}
	}
}

// Configure lets change edit the settings, and writes them durably.
func (e *Engine) Configure(ctx context.Context, change func(*settings.Settings) error) error {
	if err := e.Enter(); err != nil {
		return err
	}
	defer e.Leave()
	return e.WithRoom(func() error { return e.Settings.Rewrite(ctx, change) })
}
