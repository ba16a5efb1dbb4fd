package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
	"github.com/steadq-go/steadq/core"
)

const (
	// maxArgument is the kernel's limit on one argument, with pages of 4 KiB, less its NUL.
	maxArgument = 128<<10 - 1
	// The codes with which a shell reports a command that it cannot run, and one that it cannot find.
	exitCannotRun, exitNoCommand = 126, 127
)

// jobRunner is the handler that runs a process for each job.
type jobRunner struct {
	*workFlags
	report    *workReport
	stop      shutdown
	processes *proc.Runner
	path      string
	args      []string
	env       []string
	queueVar  map[*core.Queue]string
}

func newJobRunner(f *workFlags, program []string, report *workReport, stop shutdown) (r *jobRunner, err error) {
	r = &jobRunner{workFlags: f, report: report, stop: stop, args: slices.Clip(program)}
	r.queueVar = map[*core.Queue]string{}
	if r.path, err = proc.Find(program[0]); err != nil {
		return nil, withStartCode(err)
	}
	// A worker that a job has started must not pass that job's variables on.
	r.env = slices.Clip(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		name, ours := strings.CutPrefix(name, "STEADQ_")
		return ours && (strings.HasPrefix(name, "META_") ||
			slices.Contains([]string{"QUEUE", "JOB_ID", "ATTEMPT", "MAX_ATTEMPTS", "CONTENT_TYPE"}, name))
	}))
	for _, q := range report.queues {
		dir, err := filepath.Abs(q.Dir())
		if err != nil {
			return nil, err
		}
		r.queueVar[q] = "STEADQ_QUEUE=" + dir
	}
	if f.logDir != "" {
		if err := os.MkdirAll(f.logDir, 0o777); err != nil {
			return nil, fmt.Errorf("--log-dir: %w", err)
		}
	}
	r.processes, err = proc.NewRunner(f.options.Concurrency)
	return r, err
}

func withStartCode(err error) error {
	if failure, ok := errors.AsType[*proc.StartError](err); !ok {
		return err
	} else if failure.Fault == proc.Missing {
		return withExitCode(exitNoCommand, err)
	}
	return withExitCode(exitCannotRun, err)
}

// jobFailure is the error of a process that failed, or was stopped.
type jobFailure struct {
	status  proc.Status
	stopped error // why, if it was
}

func (e *jobFailure) ExitCode() int { return e.status.Code() }
func (e *jobFailure) Unwrap() error { return e.stopped }

func (e *jobFailure) Error() string {
	if e.stopped != nil {
		return fmt.Sprintf("%v: %v", e.stopped, e.status)
	}
	return e.status.String()
}

func (r *jobRunner) handle(ctx context.Context, task *core.Task) error {
	spec := &proc.Spec{Path: r.path, Args: r.args, Env: r.environment(task), Stdin: task.Payload()}
	spec.Stdout, spec.Stderr = r.report.jobStdout, r.report.jobStderr
	if r.arg {
		argument, err := payloadArgument(task)
		if err != nil {
			return err
		}
		spec.Args = append(r.args, argument)
	}
	if r.logDir != "" {
		var log *os.File
		err := r.patiently(ctx, func() (err error) {
			// A released attempt has the number of the next, so add to its file.
			name := filepath.Join(r.logDir, fmt.Sprintf("%s.%d.log", task.Job.ID, task.Job.Attempt))
			log, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
			return err
		})
		if err != nil {
			return err
		}
		defer log.Close()
		spec.Stdout, spec.Stderr = log, log
	}
	var process *proc.Process
	if err := r.patiently(ctx, func() (err error) { process, err = r.processes.Start(spec); return err }); err != nil {
		return err
	}
	stopped := r.supervise(ctx, process)
	result := process.Wait()
	task.KeepOutput(result.Stderr)
	return r.judge(ctx, result, stopped)
}

func (r *jobRunner) environment(task *core.Task) []string {
	job := &task.Job
	env := append(r.env, r.queueVar[task.Queue],
		"STEADQ_JOB_ID="+job.ID.String(),
		"STEADQ_ATTEMPT="+strconv.FormatUint(uint64(job.Attempt), 10),
		"STEADQ_MAX_ATTEMPTS="+strconv.FormatUint(uint64(job.MaxAttempts), 10),
		"STEADQ_CONTENT_TYPE="+job.ContentType)
	// Of keys that come to the same name, the one that is spelt like it sorts last, and wins.
	variables := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(job.Metadata)) {
		if value := job.Metadata[key].String(); !strings.ContainsRune(value, 0) {
			variables[strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))] = value
		}
	}
	for name, value := range variables {
		env = append(env, "STEADQ_META_"+name+"="+value)
	}
	return env
}

func payloadArgument(task *core.Task) (string, error) {
	if size := task.Job.Size; size > maxArgument {
		return "", core.Permanent(
			fmt.Errorf("the payload cannot be an argument: it has %d bytes, and the limit is %d", size, maxArgument))
	}
	payload, err := io.ReadAll(task.Payload())
	if bytes.IndexByte(payload, 0) >= 0 {
		return "", core.Permanent(errors.New("the payload cannot be an argument: it has a NUL byte"))
	}
	return string(payload), err
}

// patiently repeats a step towards starting a job while the machine is short of something. Any other
// failure is the job's own if it is too large, and otherwise one that every job would meet.
func (r *jobRunner) patiently(ctx context.Context, step func() error) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := step()
		failure, starting := errors.AsType[*proc.StartError](err)
		switch {
		case err == nil:
			return nil
		case starting && failure.Fault == proc.Oversized:
			return core.Permanent(err)
		case r.once, starting && failure.Fault != proc.Passing, !starting && exitCode(err) != exitExhausted:
			return core.Abort(withStartCode(err))
		}
		r.report.trouble("cannot start a job for now", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

// supervise returns once the process has ended or been killed, with the reason if it was stopped.
func (r *jobRunner) supervise(ctx context.Context, process *proc.Process) error {
	select {
	case <-process.Exited():
		return nil
	case <-ctx.Done():
	}
	cause := context.Cause(ctx)
	if errors.Is(cause, core.ErrLeaseLost) {
		process.Kill() // the next attempt may already be running
		return cause
	}
	defer context.AfterFunc(r.stop.now, process.Kill)()
	process.Terminate(r.grace)
	return cause
}

func (r *jobRunner) judge(ctx context.Context, result proc.Result, stopped error) error {
	if result.OutputErr != nil {
		r.report.trouble("some of a job's output was lost", result.OutputErr)
	}
	code := result.Status.Code()
	failure := &jobFailure{result.Status, stopped}
	switch {
	case result.InputErr != nil:
		return fmt.Errorf("cannot read the payload: %w", result.InputErr)
	case code == 0 && (stopped == nil || errors.Is(stopped, errShutdown)):
		return nil
	case stopped != nil:
		return failure
	case r.logDir == "" && r.report.jobStdout == os.Stdout && hasNoReader(os.Stdout):
		// As in "steadq work ... | head", where the whole backlog would otherwise die.
		return core.Abort(withExitCode(128+int(syscall.SIGPIPE),
			errors.New("stopping, because nothing reads the jobs' stdout any more")))
	case slices.Contains(r.buryOn, code):
		return core.Permanent(failure)
	case code == 128+int(syscall.SIGTERM):
		// Whoever signals a whole service may reach the job just before the worker.
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
	return failure
}

func hasNoReader(pipe *os.File) bool {
	polled := []unix.PollFd{{Fd: int32(pipe.Fd())}}
	_, err := unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&unix.POLLERR != 0
}
