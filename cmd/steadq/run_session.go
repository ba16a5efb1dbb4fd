package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/cmd/steadq/internal/attempt"
	"github.com/steadq-go/steadq/cmd/steadq/internal/pid1"
	"github.com/steadq-go/steadq/cmd/steadq/internal/placeholder"
	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
	"github.com/steadq-go/steadq/cmd/steadq/internal/records"
	"github.com/steadq-go/steadq/cmd/steadq/internal/relay"
	"github.com/steadq-go/steadq/cmd/steadq/internal/run"
	"github.com/steadq-go/steadq/core"
)

// A runSession joins the worker of "steadq work" to the bookkeeping of package run.
type runSession struct {
	c      *call
	flags  *runFlags
	q      *core.Queue
	worker *worker
	items  *run.Run
	began  time.Time
}

func newRunSession(c *call, f *runFlags, q *core.Queue) *runSession {
	f.work.options.ForgiveCrashes = true
	s := &runSession{c: c, flags: f, q: q, worker: newWorker(c, &f.work), began: time.Now()}
	if placeholder.In(s.worker.program) {
		s.worker.program = ""
	}
	s.worker.capture = []attempt.Step{s.attempt}
	s.worker.observers = []func(core.TaskResult){s.worker.report.count, s.settled}
	f.options.Print = s.print
	return s
}

// run ends with the summary, however it was stopped.
func (s *runSession) run(input io.Reader) (err error) {
	signals := make(chan os.Signal, 1)
	pid1.Notify(signals)
	if s.items, err = run.Open(s.q, s.flags.options); err != nil {
		return err
	}
	err = s.items.Resume(s.worker.stop.interrupt, s.flags.retryFailed)
	finished := false
	if err == nil {
		finished, err = s.work(input)
	}
	outcome := s.summarize(finished)
	err = cmp.Or(err, s.items.Close())
	if errors.Is(err, proc.ErrNoReader) {
		return withExitCode(128+int(syscall.SIGPIPE), attempt.ErrNoReader)
	} else if !finished && len(signals) > 0 && exitCode(err) != exitUnknown {
		return withExitCode(pid1.ExitCode(<-signals), nil)
	}
	return cmp.Or(err, outcome)
}

// work runs the worker and the feed side by side, until either ends. It reports whether the feed got to its end.
func (s *runSession) work(input io.Reader) (finished bool, err error) {
	input = run.Unhurried(input)
	ctx, stop := context.WithCancel(s.worker.stop.interrupt)
	var others sync.WaitGroup
	if s.showsBar() {
		total := func() int { return -1 }
		if file, err := relay.TempFile(); err == nil {
			lookahead := run.NewLookahead(input, s.flags.split(), file)
			input, total = lookahead, lookahead.Total
		}
		others.Go(func() { s.drawProgress(ctx, total) })
	}
	batches := run.Batches(s.flags.items(input, s.q.Dir(), s.worker.report.screen.Println))

	var feedErr error
	others.Go(func() {
		feedErr = s.items.Drive(ctx, batches)
		finished = feedErr == nil
		if ctx.Err() != nil {
			feedErr = nil
		}
		s.worker.drain()
	})
	err = s.worker.run([]*core.Queue{s.q})
	if errors.Is(err, core.ErrStopped) {
		err = nil
	}
	stop()
	others.Wait()
	if errors.Is(feedErr, records.ErrMalformed) {
		feedErr = invalidf("%w", feedErr)
	}
	return finished, cmp.Or(feedErr, err, s.items.Flush())
}

// attempt is the step that gives the command its item, and takes its output.
func (s *runSession) attempt(ctx context.Context, a *attempt.Attempt) error {
	item, unfit := attempt.ReadArgument(a.Task)
	try, err := s.items.Begin(a.Task.Job, item)
	if errors.Is(err, run.ErrDuplicate) {
		return nil
	} else if err != nil {
		return core.Abort(err)
	}
	if err = unfit; err == nil {
		log := lazily(a.Task.LogWriter)
		a.Args, a.Stdin = placeholder.Expand(a.Args, item), nil
		a.Stdout = io.MultiWriter(try.Stdout(), lazily(a.Task.ResultWriter), log)
		a.Stderr = io.MultiWriter(try.Stderr(), log)
		err = a.Run(ctx)
	}
	if trouble := try.End(err == nil); trouble != nil {
		return core.Abort(trouble)
	} else if errors.Is(err, core.ErrNoSpace) {
		return core.Abort(err)
	}
	return err
}

// lazily is a writer that is asked for at each write, so that a job that prints nothing has no file made for it.
type lazily func() io.Writer

func (l lazily) Write(p []byte) (int, error) { return l().Write(p) }

// settled says nothing of an item that is finished, since the summary names those that have failed.
func (s *runSession) settled(result core.TaskResult) {
	if s.worker.halted() {
		s.worker.drain() // now, since printing may take a while
	}
	s.items.Settled(result)
	if result.Outcome == core.TaskLost || result.Outcome == core.TaskUnsettled {
		s.worker.report.screen.Println(jobLine(result, false, time.Now()))
	}
}

// print fails only for stdout, since a job's stderr is in its log too.
func (s *runSession) print(output run.Output) error {
	consoles := s.worker.output
	if err := s.printStream(consoles.Stdout, output.Item, output.Stdout); err != nil {
		return fmt.Errorf("cannot print a job's output, which the next run will: %w", err)
	}
	_ = s.printStream(consoles.Stderr, output.Item, output.Stderr)
	return nil
}

func (s *runSession) printStream(to *relay.Console, item string, stream io.Reader) error {
	if stream == nil {
		return nil
	} else if !s.flags.work.tag {
		return to.Copy(stream)
	}
	tagged := relay.NewHolder(to, relay.Job, item)
	_, err := io.Copy(tagged, stream)
	return cmp.Or(tagged.Close(), err)
}
