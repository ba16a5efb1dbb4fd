// Package attempt turns a job into one run of a command. An [Attempt] passes through a list of steps, as
// a request does through middleware: each may change the arguments, the input or the outputs, calls
// [Attempt.Run] to go on, and may then change the error. The last step, such as [Command.Execute], does
// the work.
package attempt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/steadq-go/steadq/core"
)

// maxArgument is the kernel's limit on one argument, with pages of 4 KiB, less its NUL.
const maxArgument = 128<<10 - 1

// Attempt is what a command is about to be given for one job.
type Attempt struct {
	Task     *core.Task
	QueueDir string // absolute; [Environment] sets it
	// Args begins with the program's name. It may be appended to or replaced, but its elements are shared.
	Args  []string
	Env   []string          // what the job adds to the worker's environment
	Stdin *io.SectionReader // the payload, or nil for nothing
	Label string            // what --tag puts before each line: at first, the job's id

	// Stdout and Stderr are set by [Output.Route] or [Command.LogTo], and a later step may wrap or replace
	// them. Each is written by one goroutine, and no more once Run has returned. An error from Stdout
	// fails the attempt, and one from Stderr is only warned of. While the two are equal they share a
	// descriptor, so that their lines stay in order.
	Stdout, Stderr io.Writer

	steps []Step
}

// Step is one stage of an attempt. Its error settles the job, as a [core.Handler]'s does.
type Step func(ctx context.Context, a *Attempt) error

// Run runs the remaining steps. A step calls it at most once.
func (a *Attempt) Run(ctx context.Context) error {
	next := a.steps[0]
	a.steps = a.steps[1:]
	return next(ctx, a)
}

// Handler returns the handler that takes each job through the steps.
func Handler(args []string, steps []Step) core.Handler {
	args = args[:len(args):len(args)]
	return func(ctx context.Context, task *core.Task) error {
		a := &Attempt{Task: task, Args: args, Stdin: task.Payload(), Label: task.Job.ID.String(), steps: steps}
		return a.Run(ctx)
	}
}

// NoStdin is the step that gives the command an empty stdin.
func NoStdin(ctx context.Context, a *Attempt) error {
	a.Stdin = nil
	return a.Run(ctx)
}

// PayloadArgument is the step that makes the payload the last argument, and the label.
func PayloadArgument(ctx context.Context, a *Attempt) error {
	argument, err := ReadArgument(a.Task)
	if err != nil {
		return err
	}
	a.Args = append(a.Args, argument)
	if argument != "" {
		a.Label = argument
	}
	return a.Run(ctx)
}

// ReadArgument returns the payload, or an error that buries the job if no command line could hold it.
func ReadArgument(task *core.Task) (string, error) {
	const refusal = "the payload cannot be an argument: "
	if size := task.Job.Size; size > maxArgument {
		return "", core.Permanent(fmt.Errorf(refusal+"it has %d bytes, and the limit is %d", size, maxArgument))
	}
	payload, err := io.ReadAll(task.Payload())
	if bytes.IndexByte(payload, 0) >= 0 {
		return "", core.Permanent(errors.New(refusal + "it has a NUL byte"))
	}
	return string(payload), err
}
