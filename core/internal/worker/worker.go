// Package worker runs jobs: it keeps slots busy, renews leases, turns a task's error into a settlement,
// rides out trouble, and obeys an operator's orders. It knows no files, and sees a queue only through
// [Queue] and the consumers and leases that come from it.
package worker

import (
	"context"
	"log/slog"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/resolve"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Queue is what a worker needs of the engine.
type Queue interface {
	NewConsumer(engine.Selection) *engine.Consumer
	NewBatch(engine.Mode) *engine.Batch
	RecordFailures(names.JobID, ...history.Entry) error
	Recover(context.Context, recovery.Budget) (recovery.Report, error)
	Join(registry.Record) (*engine.Presence, error)
	Rescue(context.Context) (registry.Rescued, error)
	LogDeaths() *store.DeathLog
	PruneDeadLetters(context.Context) error

	// After an unknown outcome.
	Resolve(ctx context.Context, t ticket.Ticket, stabilize bool) (resolve.Resolution, error)
	Resume(claim ticket.Ticket) (*engine.Lease, error)
	Reopen() error

	Closing() context.Context
	Deleted() bool
}

// Source is one queue to take jobs from.
type Source struct {
	Queue   Queue
	Name    string // for messages
	Weight  int
	Lease   time.Duration
	NewTask func(*engine.Lease, Attempt) Task
	Reaped  func(dead catalog.Entry)

	Schedules Schedules
}

// Task is the caller's side of one attempt.
type Task interface {
	// Run does the job, and its error settles it. See [Verdict].
	Run(context.Context) error
	// Output returns what is to be kept if the attempt has failed.
	Output() []byte
	// Done is told how the attempt ended, once that is durable.
	Done(Report)
}

// Attempt is the worker's side of a task. core.Task documents the methods.
type Attempt interface {
	Renew() error
	TrackSession(id int)
}

// Options are those of core.WorkOptions, which documents them, checked and with no default left open.
type Options struct {
	Sys         fslinux.System // for its clocks
	Logger      *slog.Logger
	Concurrency int
	Timeout     time.Duration
	Backoff     settings.Backoff
	DeadLetter  *engine.Engine
	Selection   engine.Selection

	DelayStart, DelayBetween time.Duration
	MaxJobs                  int
	UntilEmpty, NoWait       bool
	Finish                   time.Duration
	Stop                     <-chan struct{}
	ForgiveCrashes           bool
}

// Outcome says what became of a job after an attempt. Package core documents the values.
type Outcome string

// The outcomes.
const (
	Acked     Outcome = "acked"
	Retried   Outcome = "retried"
	Dead      Outcome = "dead"
	Moved     Outcome = "moved"
	Released  Outcome = "released"
	Snoozed   Outcome = "snoozed"
	Lost      Outcome = "lost"
	Unsettled Outcome = "unsettled"
)

// Report describes an attempt that has ended.
type Report struct {
	Outcome Outcome
	Elapsed time.Duration
	RetryAt time.Time
	Err     error
}

// Verdict is a task's error that asks for something other than a backoff.
type Verdict struct {
	Err         error
	Bury, Abort bool
	RetryAt     time.Time
	Snooze      *time.Duration
}

func (v *Verdict) Error() string { return v.Err.Error() }
func (v *Verdict) Unwrap() error { return v.Err }

// Run works until ctx ends, an option says so, or an operator stops it.
func Run(ctx context.Context, sources []Source, options Options) error {
	w := newLoop(ctx, sources, options)
	defer w.close()
	return w.run(ctx)
}
