package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/cmd/steadq/internal/attempt"
	"github.com/steadq-go/steadq/cmd/steadq/internal/persistent"
	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
	"github.com/steadq-go/steadq/cmd/steadq/internal/relay"
	"github.com/steadq-go/steadq/core"
)

// The codes with which a shell reports a command that it cannot run, and one that it cannot find.
const exitCannotRun, exitNoCommand = 126, 127

// A worker runs a command for each job. Between newWorker and run, a feature adds its steps to it.
type worker struct {
	flags  *workFlags
	stop   *shutdown
	report *workReport
	// output has the consoles for stdout and stderr, which are one if both end in the same file.
	output *attempt.Output

	program string // to be found at the start; "" if each attempt's first argument names its own
	// An attempt goes through prepare, which may set its arguments, input and label; then gets its
	// outputs; and then goes through capture, which may wrap or replace those.
	prepare, capture []attempt.Step
	observers        []func(core.TaskResult) // of attempts and of reaped jobs; their calls may overlap
}

// newWorker takes over the signals, and the call's stdout and stderr.
func newWorker(c *call, f *workFlags) *worker {
	w := &worker{flags: f, stop: newShutdown(), program: c.program[0]}
	stdout, stderr := c.stdout.stream(w.stop.interrupt), c.stderr.stream(w.stop.interrupt)
	w.report = newWorkReport(c, f, relay.NewConsole(stderr))
	go w.stop.watch(w.report.log, f.finish)

	o := &attempt.Output{Stdout: w.report.screen, Stderr: w.report.screen, Unit: f.unit, Tag: f.tag}
	o.Warn = w.report.trouble
	if !c.json { // or else stdout has nothing but events
		shared := stdout.SameFile(stderr)
		o.Stream, o.Inherit = stdout, !shared || !w.report.showsBar
		if !shared {
			o.Stdout = relay.NewConsole(stdout)
		}
	}
	w.output, w.observers = o, []func(core.TaskResult){w.report.result}
	f.keep.Merged, f.keep.Answers = o.Stdout == o.Stderr || f.logDir != "", f.persistent
	w.capture = append(w.capture, f.keep.Capture)
	if f.arg {
		w.prepare = append(w.prepare, attempt.PayloadArgument)
	}
	if f.noStdin {
		w.prepare = append(w.prepare, attempt.NoStdin)
	}
	return w
}

// stream puts a [relay.Stream] beneath the output, so that a stalled reader cannot outlast hurry by much.
func (o *output) stream(hurry context.Context) *relay.Stream {
	_ = o.Flush() // the next write meets the same failure
	stream := relay.NewStream(surviveClosedPipe(o.file), hurry.Done())
	o.mu.Lock()
	defer o.mu.Unlock()
	o.buffer = bufio.NewWriter(stream)
	return stream
}

// run works until the flags or a signal say to stop, and returns the command's result.
func (w *worker) run(queues []*core.Queue) error {
	f, report := w.flags, w.report
	command := &attempt.Command{Grace: f.grace, Kill: w.stop.kill, BuryOn: f.buryOn, Impatient: f.once}
	command.SnoozeOn, command.Snooze, command.Warn = f.snoozeOn, f.snooze, report.trouble
	if err := command.Open(w.program, f.options.Concurrency); err != nil {
		return withWorkCode(err)
	}
	defer command.Close()
	defer followJobControl(command.Runner)()
	pool := &persistent.Pool{Command: command, Recycle: f.recycle, Stderr: w.output.Stderr}
	execute := command.Execute
	if f.persistent {
		execute = pool.Execute
	}
	steps, err := w.steps(queues, command, execute)
	if err != nil {
		return err
	}

	f.options.OnResult, f.options.OnReap = w.observe, w.observe
	f.options.Stop, f.options.Logger = w.stop.taking.Done(), report.log
	finish := report.start(queues)
	err = core.Work(w.stop.interrupt, queues, attempt.Handler(report.c.program, steps), &f.options)
	pool.Close()
	stopped := errors.Is(err, core.ErrStopped)
	finish(err == nil || stopped, stopped)
	report.c.committed = true
	return w.status(err)
}

func (w *worker) steps(queues []*core.Queue, command *attempt.Command, execute attempt.Step) ([]attempt.Step, error) {
	route := attempt.Step(w.output.Route)
	if dir := w.flags.logDir; dir != "" {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, fmt.Errorf("--log-dir: %w", err)
		}
		route = command.LogTo(dir)
	}
	environment, err := attempt.Environment(queues)
	type steps = []attempt.Step
	return slices.Concat(steps{environment}, w.prepare, steps{route}, w.capture, steps{execute}), err
}

func (w *worker) observe(result core.TaskResult) {
	for _, observer := range w.observers {
		observer(result)
	}
	if w.halted() {
		w.drain()
	}
}

// drain ends the work gently: no more jobs are taken, and the running ones finish.
func (w *worker) drain() { w.stop.drain() }

func (w *worker) halted() bool { return w.flags.halt > 0 && w.report.tally().Dead >= w.flags.halt }

// status turns the loop's error into the command's.
func (w *worker) status(err error) error {
	switch {
	case core.Code(err) == core.CodeUnknownOutcome:
		return err
	case w.stop.kill.Err() != nil:
		return withExitCode(exitCode(context.Cause(w.stop.kill)), err)
	case w.halted() && (err == nil || errors.Is(err, core.ErrStopped)):
		return invalidf("halted after %s", w.report.deaths())
	case err != nil:
		return withWorkCode(err)
	case w.flags.once && w.report.last.Err != nil:
		return w.report.onceStatus()
	case w.flags.failOnDead && w.report.tally().Dead > 0:
		return invalidf("%s", w.report.deaths())
	case w.flags.failOnDead:
		return checkFollowers(context.Background(), w.report.queues, &w.flags.options)
	}
	return nil
}

func withWorkCode(err error) error {
	failure, starting := errors.AsType[*proc.StartError](err)
	switch {
	case errors.Is(err, attempt.ErrNoReader):
		return withExitCode(128+int(syscall.SIGPIPE), err)
	case starting && failure.Fault == proc.Missing:
		return withExitCode(exitNoCommand, err)
	case starting, errors.Is(err, persistent.ErrNeverReads):
		return withExitCode(exitCannotRun, err)
	}
	return err
}
