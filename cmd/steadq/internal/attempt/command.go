package attempt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
	"github.com/steadq-go/steadq/core"
)

// ErrShutdown is the cause with which a worker ends its jobs' contexts as it stops. A job that then
// exits 0 is still acked.
var ErrShutdown = errors.New("the worker is shutting down")

// Command runs the program that a worker was given.
type Command struct {
	Grace            time.Duration   // between SIGTERM and SIGKILL
	Kill             context.Context // ends the grace at once
	BuryOn, SnoozeOn []int           // exit codes
	Snooze           time.Duration
	// Impatient makes a passing shortage, such as of descriptors, end the worker instead of being waited out.
	Impatient bool
	Warn      proc.Warn

	*proc.Runner
	name, path string
	env        []string
}

// Open finds the program, and prepares to run up to limit of it at once. Close undoes that. A name of ""
// leaves it to each attempt's first argument.
func (c *Command) Open(name string, limit int) (err error) {
	if name != "" {
		if c.path, err = proc.Find(name); err != nil {
			return err
		}
	}
	c.name, c.env = name, workerEnvironment()
	c.Runner, err = proc.NewRunner(limit, c.Warn)
	return err
}

// Failure is the error of a process that failed, or was stopped.
type Failure struct {
	Status  proc.Status
	Stopped error // why, if it was
}

// ExitCode puts the code in the job's history.
func (e *Failure) ExitCode() int { return e.Status.Code() }
func (e *Failure) Unwrap() error { return e.Stopped }

func (e *Failure) Error() string {
	if e.Stopped != nil {
		return fmt.Sprintf("%v: %v", e.Stopped, e.Status)
	}
	return e.Status.String()
}

// Execute is the last step: it runs a process for the job.
func (c *Command) Execute(ctx context.Context, a *Attempt) error {
	spec := &proc.Spec{Args: a.Args, Env: a.Env, Stdin: a.Stdin, Stdout: a.Stdout, Stderr: a.Stderr}
	spec.MayResume = func() bool { return StillHeld(a.Task) }
	var tail Tail
	_, inherited := a.Stdout.(proc.File)
	if a.Stdout != a.Stderr {
		spec.Stderr = io.MultiWriter(&tail, a.Stderr)
	} else if !inherited {
		spec.Stdout = io.MultiWriter(&tail, a.Stdout)
		spec.Stderr = spec.Stdout
	}
	process, err := c.Launch(ctx, spec)
	if err != nil {
		return err
	}
	a.Task.TrackSession(process.Session())
	var stopped error
	select {
	case <-process.Exited():
	case <-ctx.Done():
		stopped = context.Cause(ctx)
		c.Stop(process, stopped)
	}
	result := process.Wait()
	a.Task.KeepOutput(tail)
	return c.judge(ctx, result, stopped)
}

// StillHeld reports whether a job may go on after a suspension. If another worker has it by now, this
// also ends its context.
func StillHeld(task *core.Task) bool { return !errors.Is(task.Renew(), core.ErrLeaseLost) }

// Launch starts the program. It fills in the spec's path, and adds the worker's environment to it.
func (c *Command) Launch(ctx context.Context, spec *proc.Spec) (process *proc.Process, err error) {
	spec.Path, spec.Env = c.path, combine(c.env, spec.Env)
	if c.name == "" {
		if spec.Path, err = proc.Find(spec.Args[0]); err != nil {
			return nil, err // it is this job's own program
		}
	}
	err = c.Patiently(ctx, func() (err error) {
		process, err = c.Start(spec)
		return err
	})
	return process, err
}

// Patiently repeats a step towards starting a job while the machine is short of something. Any other
// failure is the job's own if it is too large, and otherwise one that every job would meet.
func (c *Command) Patiently(ctx context.Context, step func() error) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := step()
		failure, starting := errors.AsType[*proc.StartError](err)
		switch {
		case err == nil:
			return nil
		case starting && failure.Fault == proc.Oversized:
			return core.Permanent(err)
		case c.Impatient, starting && failure.Fault != proc.Passing, !starting && !isShortage(err):
			return core.Abort(err)
		}
		c.Warn("cannot start a job for now", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

func isShortage(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	shortages := []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}
	return slices.Contains(shortages, errno)
}

// Stop ends a process as gently as the cause allows.
func (c *Command) Stop(process *proc.Process, cause error) {
	if errors.Is(cause, core.ErrLeaseLost) {
		process.Kill() // the next attempt may already be running
		return
	}
	defer context.AfterFunc(c.Kill, process.Kill)()
	process.Terminate(c.Grace)
}

// judge turns the end of a process into the error of its attempt. stopped is the cause, if it was stopped.
func (c *Command) judge(ctx context.Context, result proc.Result, stopped error) error {
	c.WarnOfLoss(result.StderrErr)
	switch code := result.Status.Code(); {
	case result.InputErr != nil:
		return fmt.Errorf("cannot read the payload: %w", result.InputErr)
	case result.StdoutErr != nil && (code == 0 || stopped == nil):
		return stdoutError(result.StdoutErr)
	case code == 0 && (stopped == nil || errors.Is(stopped, ErrShutdown)):
		return nil
	case stopped != nil:
		return &Failure{result.Status, stopped}
	}
	return c.Fail(ctx, result.Status)
}

// Fail returns the error of a process that has failed by itself, as its exit code asks.
func (c *Command) Fail(ctx context.Context, status proc.Status) error {
	failure := &Failure{Status: status}
	switch code := status.Code(); {
	case slices.Contains(c.BuryOn, code):
		return core.Permanent(failure)
	case slices.Contains(c.SnoozeOn, code):
		return core.Snooze(c.Snooze, failure)
	case code == 128+int(syscall.SIGTERM):
		// Whoever signals a whole service may reach the job just before the worker.
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
	return failure
}

// WarnOfLoss takes the error, if there was one, of an output that the job does not depend on.
func (c *Command) WarnOfLoss(err error) {
	if err != nil {
		c.Warn(lostOutput, err)
	}
}
