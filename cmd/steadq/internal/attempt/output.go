package attempt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
	"github.com/steadq-go/steadq/cmd/steadq/internal/relay"
	"github.com/steadq-go/steadq/core"
)

// tailSize is how much of the end of a job's stderr its history keeps.
const tailSize = 4096

const lostOutput = "some of a job's output was lost"

// ErrNoReader ends a worker whose jobs fail for want of a stdout, as in "steadq work ... | head", where
// the whole backlog would otherwise die.
var ErrNoReader = errors.New("stopping, because nothing reads the jobs' stdout any more")

func stdoutError(err error) error { return fmt.Errorf("cannot write the job's stdout: %w", err) }

// Output sends jobs' output to the worker's own.
type Output struct {
	Stdout, Stderr *relay.Console
	// Stream is what Stdout writes to. It is nil if the jobs' stdout is shown only as an aside, whose loss
	// fails nothing.
	Stream  *relay.Stream
	Inherit bool       // give a job the stream itself, unless there is a Unit
	Unit    relay.Unit // "" passes output on as it comes
	Tag     bool       // it needs a Unit
	Warn    proc.Warn
}

// Route is the step that sets an attempt's outputs.
func (o *Output) Route(ctx context.Context, a *Attempt) error {
	err := o.run(ctx, a)
	failure, failed := errors.AsType[*Failure](err)
	if errors.Is(err, proc.ErrNoReader) || failed && failure.Stopped == nil && o.Stream != nil && o.Stream.HasNoReader() {
		return core.Abort(ErrNoReader)
	}
	return err
}

func (o *Output) run(ctx context.Context, a *Attempt) error {
	if o.Unit == "" {
		o.connect(a, o.Stdout, o.Stderr)
		if o.Inherit {
			a.Stdout = o.Stream
		}
		return a.Run(ctx)
	}
	label := ""
	if o.Tag {
		label = a.Label
	}
	stdout, stderr := relay.NewHolder(o.Stdout, o.Unit, label), relay.NewHolder(o.Stderr, o.Unit, label)
	o.connect(a, stdout, stderr)
	err := a.Run(ctx)
	stdoutErr, stderrErr := relay.CloseTogether(stdout, stderr)
	if lost := errors.Join(stdoutErr, stderrErr); lost != nil {
		o.Warn(lostOutput, lost)
	}
	if err == nil && stdoutErr != nil && o.Stream != nil {
		return stdoutError(stdoutErr)
	}
	return err
}

func (o *Output) connect(a *Attempt, stdout, stderr io.Writer) {
	a.Stdout, a.Stderr = stdout, &aside{stderr, o.Warn}
	if o.Stream == nil {
		a.Stdout = &aside{stdout, o.Warn}
	}
}

// aside is an output that a job does not suffer for losing.
type aside struct {
	to   io.Writer
	warn proc.Warn
}

func (w *aside) Write(p []byte) (int, error) {
	if _, err := w.to.Write(p); err != nil {
		w.warn(lostOutput, err)
	}
	return len(p), nil
}

// LogTo returns the step that gives an attempt a file in dir as both of its outputs.
func (c *Command) LogTo(dir string) Step {
	return func(ctx context.Context, a *Attempt) error { return c.runLogged(ctx, a, dir) }
}

func (c *Command) runLogged(ctx context.Context, a *Attempt, dir string) error {
	name := filepath.Join(dir, fmt.Sprintf("%s.%d.log", a.Task.Job.ID, a.Task.Job.Attempt))
	var log *os.File
	err := c.Patiently(ctx, func() (err error) {
		// A released attempt has the number of the next, so add to its file.
		log, err = os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
		return err
	})
	if err != nil {
		return err
	}
	defer log.Close()
	a.Stdout, a.Stderr = log, log
	if err = a.Run(ctx); err != nil {
		size, _ := log.Seek(0, io.SeekEnd) // the history is advisory
		tail, _ := io.ReadAll(io.NewSectionReader(log, max(0, size-tailSize), tailSize))
		a.Task.KeepOutput(tail)
	}
	return err
}

// Tail keeps as much of the end of what is written to it as a job's history does.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	fresh := p[max(0, len(p)-tailSize):]
	old := (*t)[max(0, len(*t)+len(fresh)-tailSize):]
	*t = append(append((*t)[:0], old...), fresh...)
	return len(p), nil
}
