package attempt

import (
	"context"
	"io"
)

// Keep stores a command's output with its job, besides passing it on.
type Keep struct {
	Results bool // of every job, and not only of one that was put to have a result
	Logs    bool
	// Answers says that the command gives its results itself, as a persistent one does.
	Answers bool
	// Merged says that the two outputs end in one place. They can then share a descriptor, unless there is a
	// result, and the log has their lines in order.
	Merged bool
}

// Capture is the step that does so.
func (k Keep) Capture(ctx context.Context, a *Attempt) error {
	hasResult := (k.Results || a.Task.Job.Result) && !k.Answers
	if k.Logs {
		log := a.Task.LogWriter()
		a.Stdout, a.Stderr = io.MultiWriter(log, a.Stdout), io.MultiWriter(log, a.Stderr)
		if k.Merged && !hasResult {
			a.Stderr = a.Stdout
		}
	}
	if hasResult {
		a.Stdout = io.MultiWriter(a.Task.ResultWriter(), a.Stdout)
	}
	return a.Run(ctx)
}
