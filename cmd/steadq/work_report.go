package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/advice"
	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/cmd/steadq/internal/attempt"
	"github.com/steadq-go/steadq/cmd/steadq/internal/relay"
	"github.com/steadq-go/steadq/core"
)

// workReport tells the user what a worker does: as lines on stderr, or as JSON events on stdout.
type workReport struct {
	c      *call
	flags  *workFlags
	queues []*core.Queue
	screen *relay.Console
	log    *slog.Logger
	began  time.Time

	showsBar bool

	mu       sync.Mutex
	counts   workTally
	last     core.TaskResult
	lastDead string // its queue and id
	troubles map[string]time.Time
}

// workTally counts attempts by their outcome.
type workTally struct {
	Acked     int `json:"acked"`
	Retried   int `json:"retried"`
	Dead      int `json:"dead"`
	Released  int `json:"released"`
	Snoozed   int `json:"snoozed"`
	Lost      int `json:"lost"`
	Unsettled int `json:"unsettled"`
}

type jobEvent struct {
	Event       string           `json:"event"`
	Time        time.Time        `json:"time"`
	Queue       string           `json:"queue"`
	JobID       core.JobID       `json:"job_id"`
	Attempt     uint32           `json:"attempt"`
	MaxAttempts uint32           `json:"max_attempts"`
	Result      core.TaskOutcome `json:"result"`
	Seconds     float64          `json:"seconds"`
	ExitCode    int              `json:"exit_code,omitempty"`
	Error       string           `json:"error,omitempty"`
	RetryAt     time.Time        `json:"retry_at,omitzero"`
}

type summaryEvent struct {
	Event   string    `json:"event"`
	Time    time.Time `json:"time"`
	Seconds float64   `json:"seconds"`
	workTally
}

func newWorkReport(c *call, f *workFlags, screen *relay.Console) *workReport {
	r := &workReport{c: c, flags: f, screen: screen, troubles: map[string]time.Time{}}
	r.log = slog.New(remarkHandler{command: c.command.name, screen: r.screen, quiet: f.quiet})
	r.showsBar = f.options.UntilEmpty && !f.quiet && !c.json && c.stderr.isTerminal() && os.Getenv("TERM") != "dumb"
	return r
}

// start returns the function that takes the progress bar down and prints the summary.
func (r *workReport) start(queues []*core.Queue) (finish func(summarize, stopped bool)) {
	r.queues, r.began = queues, time.Now()
	ctx, cancel := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	if r.showsBar {
		drawing.Go(func() { r.drawProgress(ctx) })
	}
	return func(summarize, stopped bool) {
		cancel()
		drawing.Wait()
		if summarize && r.flags.options.UntilEmpty && !r.flags.quiet {
			r.summarize(stopped)
		}
	}
}

func (r *workReport) tally() workTally {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts
}

func (r *workReport) count(result core.TaskResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !wasReaped(result) {
		r.last = result
	}
	switch result.Outcome {
	case core.TaskAcked:
		r.counts.Acked++
	case core.TaskRetried:
		r.counts.Retried++
	case core.TaskMoved:
		r.counts.Dead++
		r.lastDead = r.flags.deadLetter + " " + result.Job.ID.String()
	case core.TaskDead:
		r.counts.Dead++
		r.lastDead = result.Queue.Dir() + " " + result.Job.ID.String()
	case core.TaskReleased:
		r.counts.Released++
	case core.TaskSnoozed:
		r.counts.Snoozed++
	case core.TaskLost:
		r.counts.Lost++
	case core.TaskUnsettled:
		r.counts.Unsettled++
	}
}

func (r *workReport) result(result core.TaskResult) {
	r.count(result)
	switch {
	case r.flags.quiet && result.Outcome != core.TaskLost && result.Outcome != core.TaskUnsettled:
	case r.c.json:
		event := jobEvent{
			Event: "job", Time: time.Now().UTC(), Queue: result.Queue.Dir(), JobID: result.Job.ID,
			Attempt: result.Job.Attempt, MaxAttempts: result.Job.MaxAttempts, Result: result.Outcome,
			Seconds: result.Elapsed.Seconds(), RetryAt: result.RetryAt.UTC(),
		}
		if result.Err != nil {
			event.Error, event.ExitCode = result.Err.Error(), jobExitCode(result)
		}
		_ = r.c.printJSON(event) // a worker goes on without its audience
		_ = r.c.stdout.Flush()
	default:
		r.screen.Println(jobLine(result, len(r.queues) > 1, time.Now()))
	}
}

// wasReaped tells a death that the worker came upon from the end of an attempt of its own.
func wasReaped(result core.TaskResult) bool { return result.Job.State != core.Leased }

func jobExitCode(result core.TaskResult) int {
	if failure, ok := errors.AsType[*attempt.Failure](result.Err); ok {
		return failure.ExitCode()
	}
	return 0
}

func jobLine(result core.TaskResult, withQueue bool, now time.Time) string {
	job := result.Job
	line := fmt.Sprintf("%s attempt=%d/%d %s", job.ID, job.Attempt, job.MaxAttempts, result.Outcome)
	if !wasReaped(result) {
		line += " in " + display.Duration(result.Elapsed)
	}
	if withQueue {
		line = result.Queue.Dir() + ": " + line
	}
	if result.Err != nil {
		line += ": " + result.Err.Error()
	}
	if !result.RetryAt.IsZero() {
		line += "; next in " + display.Duration(max(result.RetryAt.Sub(now), 0))
	}
	return line
}

func (r *workReport) summarize(stopped bool) {
	t, elapsed := r.tally(), time.Since(r.began)
	if r.c.json {
		_ = r.c.printJSON(summaryEvent{"summary", time.Now().UTC(), elapsed.Seconds(), t}) // finish reports a failure
		return
	}
	ending := "done in"
	if stopped {
		ending = "stopped after"
	}
	line := fmt.Sprintf("%s %s: %d acked, %d dead, %d retried",
		ending, display.Duration(elapsed), t.Acked, t.Dead, t.Retried)
	if t.Snoozed > 0 {
		line += fmt.Sprintf(", %d snoozed", t.Snoozed)
	}
	if other := t.Released + t.Lost + t.Unsettled; other > 0 {
		line += fmt.Sprintf(", %d interrupted", other)
	}
	r.screen.Println(line)
}

func (r *workReport) deaths() string {
	return display.Plural(r.tally().Dead, "job") + " died; see why with: steadq inspect " + r.lastDead
}

// onceStatus is the result of --once for a job that was not acked: its own exit code, but never 0.
func (r *workReport) onceStatus() error {
	return withExitCode(max(jobExitCode(r.last), exitNotCommitted), nil)
}

// trouble warns of something once for each spell of it.
func (r *workReport) trouble(what string, err error) {
	r.mu.Lock()
	fresh := time.Since(r.troubles[what]) >= time.Minute
	r.troubles[what] = time.Now()
	r.mu.Unlock()
	if fresh {
		r.log.Warn(what, "error", err)
	}
}

// remarkHandler prints a log record as one of the command's remarks: its message, then its values.
type remarkHandler struct {
	command string
	screen  *relay.Console
	quiet   bool
	attrs   []slog.Attr
}

func (h remarkHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || !h.quiet
}

func (h remarkHandler) Handle(_ context.Context, record slog.Record) error {
	line := "steadq " + h.command + ": " + record.Message
	record.AddAttrs(h.attrs...)
	for attr := range record.Attrs {
		err, isError := attr.Value.Any().(error)
		switch {
		case attr.Key == "job" && record.Level < slog.LevelError:
			return nil // a death, which has its own line
		case isError:
			line += ": " + advice.Message(err)
		case attr.Key != "queue": // the error has the path
			line += ": " + attr.Value.String()
		}
	}
	h.screen.Println(line)
	return nil
}

func (h remarkHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

func (h remarkHandler) WithGroup(string) slog.Handler { return h }
