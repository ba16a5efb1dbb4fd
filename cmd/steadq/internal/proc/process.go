package proc

import (
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// killWait bounds the wait for killed processes to vanish. One that is stuck in the kernel longer
// than this runs no more code of its own.
const killWait = 5 * time.Second

// Spec describes a process to start.
type Spec struct {
	Path      string   // as Find returns it
	Args, Env []string // Args includes the program's name
	Stdin     *io.SectionReader
	// Stdout is inherited if it is an *os.File, and otherwise fed through a pipe, as Stderr always is.
	Stdout, Stderr io.Writer
}

// Process is a running job: one process and the group that it leads.
type Process struct {
	runner    *Runner
	pid, slot int
	exited    chan struct{}
	status    syscall.WaitStatus // set before exited is closed

	input   *input
	outputs []*output
	tail    tail
	copying sync.WaitGroup
}

// Result is how a job's first process ended.
type Result struct {
	Status    Status
	Stderr    []byte // the last TailSize bytes
	InputErr  error  // Stdin could not be read, so the job was killed
	OutputErr error  // some output could not be passed on, and was dropped
}

// Status is an exit code or a fatal signal.
type Status syscall.WaitStatus

// Signal returns the signal that ended the process, or 0 if it exited.
func (s Status) Signal() syscall.Signal { return max(syscall.WaitStatus(s).Signal(), 0) }

// Code returns the status as a shell reports it: 128 + N for signal N.
func (s Status) Code() int {
	if signal := s.Signal(); signal != 0 {
		return 128 + int(signal)
	}
	return syscall.WaitStatus(s).ExitStatus()
}

func (s Status) String() string {
	if signal := s.Signal(); signal != 0 {
		return fmt.Sprintf("killed by signal %d (%s)", signal, signal)
	}
	return fmt.Sprintf("exit status %d", s.Code())
}

// Start starts a process, which must then be waited for. It fails with a [*StartError].
func (r *Runner) Start(spec *Spec) (*Process, error) {
	p := &Process{runner: r, exited: make(chan struct{})}
	var ends childEnds
	defer ends.close()
	err := p.connect(spec, &ends)
	if err == nil {
		err = r.fork(p, spec, ends.files)
	}
	if err != nil {
		p.disconnect()
		return nil, explain(spec.Path, err)
	}
	if p.input != nil {
		p.copying.Go(func() { p.input.feed(func() { p.signal(unix.SIGKILL) }) })
	}
	for _, out := range p.outputs {
		p.copying.Go(out.drain)
	}
	return p, nil
}

// Exited is closed once the first process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Terminate sends the group SIGTERM, and SIGKILL if any of it is left after grace.
func (p *Process) Terminate(grace time.Duration) {
	if grace > 0 {
		p.signal(unix.SIGTERM)
		p.signal(unix.SIGCONT) // a stopped process would not see it
		// The whole group has the grace: a shell dies at once, while its child is still tidying up.
		p.awaitEmpty(0, grace)
	}
	p.Kill()
}

// Kill sends the group SIGKILL. It may be called during Terminate, to cut the grace short.
func (p *Process) Kill() {
	p.signal(unix.SIGKILL)
	select {
	case <-p.exited:
	default:
		_ = unix.Kill(p.pid, unix.SIGKILL) // it may have moved to another group
	}
}

// Wait waits for the first process to end, kills what is left of its group, and waits for that too.
func (p *Process) Wait() Result {
	<-p.exited
	p.awaitEmpty(unix.SIGKILL, killWait)
	p.runner.guardian.forget(p.slot)

	// A process that left the group may still hold the pipes, so do not wait for their ends.
	if p.input != nil {
		_ = p.input.pipe.SetWriteDeadline(longAgo) // fails if it is already closed
	}
	for _, out := range p.outputs {
		_ = out.pipe.SetReadDeadline(longAgo)
	}
	p.copying.Wait()
	p.disconnect()

	result := Result{Status: Status(p.status), Stderr: p.tail}
	if p.input != nil {
		result.InputErr = p.input.err
	}
	for _, out := range p.outputs {
		if out.err != nil {
			result.OutputErr = out.err
		}
	}
	return result
}

// signal signals the group, and reports whether anything in it could be reached.
func (p *Process) signal(signal syscall.Signal) bool { return unix.Kill(-p.pid, signal) == nil }

// awaitEmpty repeats a signal until the group is empty or limit has passed.
// The kernel has no way to wait for a group.
func (p *Process) awaitEmpty(signal syscall.Signal, limit time.Duration) {
	start := time.Now()
	for pause := time.Millisecond; p.signal(signal); pause = min(2*pause, 50*time.Millisecond) {
		if time.Since(start) >= limit {
			return
		}
		time.Sleep(pause)
	}
}
