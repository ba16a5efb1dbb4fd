package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/fslinux/session"
)

// drainTime is how long the rest of a session may outlast its first process. It is for the tee in
// "exec > >(tee log)", which has yet to write when its shell exits.
var drainTime = 500 * time.Millisecond

// File is a writer that a process can be given as it is, with no pipe between.
type File interface {
	io.Writer
	Fd() uintptr
}

// Spec describes a process to start.
type Spec struct {
	Path      string   // as Find returns it
	Args, Env []string // Args includes the program's name

	Stdin     *io.SectionReader // nil for an empty one
	StdinFile *os.File          // if set, it is inherited instead
	// A writer that is a File is inherited, and any other is fed through a pipe. If the two are equal
	// they share a descriptor, which keeps what is written to them in order.
	Stdout, Stderr io.Writer

	// MayResume, if set, is asked after a suspension. If it refuses, the job stays stopped until it is killed.
	MayResume func() bool
}

// Process is a running job: one process and the session that it leads.
type Process struct {
	*child
	runner    *Runner
	slot      int
	mayResume func() bool

	input          *input
	feeding        sync.WaitGroup
	stdout, stderr *Pump // nil where there is no pipe
}

// Result is how a job's first process ended.
type Result struct {
	Status   Status
	InputErr error // Stdin could not be read, so the job was killed
	// StdoutErr and StderrErr say why some output could not be passed on, and was dropped.
	StdoutErr, StderrErr error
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
	p := &Process{runner: r, mayResume: spec.MayResume}
	var ends childEnds
	defer ends.close()
	err := p.connect(spec, &ends)
	if err == nil {
		err = p.launch(spec, ends.files)
	}
	if err != nil {
		p.disconnect()
		return nil, explain(spec.Path, err)
	}
	if p.input != nil {
		p.feeding.Go(func() { p.input.feed(p.Kill) })
	}
	return p, nil
}

// launch starts p in a session of its own, and tells the guardian about it.
func (p *Process) launch(spec *Spec, files []uintptr) (err error) {
	r := p.runner
	p.slot = <-r.guardian.slots
	r.forking.RLock()
	defer r.forking.RUnlock()
	// Pdeathsig covers the moment before the guardian knows the session. It follows the forking
	// thread, and Go ends a thread only when a goroutine exits while locked to it.
	attr := &syscall.ProcAttr{Env: spec.Env, Files: files}
	attr.Sys = &syscall.SysProcAttr{Setsid: true, Pdeathsig: r.deathSignal}
	p.child, err = r.fork(spec.Path, spec.Args, attr)
	if errors.Is(err, unix.ENOEXEC) && isShellScript(spec.Path) { // as execvp(3) does
		p.child, err = r.fork(shellPath, append([]string{shellPath, "--", spec.Path}, spec.Args[1:]...), attr)
	}
	if err != nil {
		r.guardian.slots <- p.slot
		return err
	}
	r.guardian.note(p.slot, p.pid)
	r.jobs.Store(p, nil)
	return nil
}

// Session is the id of the job's session, and the pid of its first process.
func (p *Process) Session() int { return p.pid }

// Exited is closed once the first process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Terminate sends the session SIGTERM, and SIGKILL if any of it is left after grace.
func (p *Process) Terminate(grace time.Duration) {
	if grace > 0 {
		deadline := time.Now().Add(grace)
		p.signal(unix.SIGTERM, unix.SIGCONT) // a stopped process would not see it
		select {
		case <-p.exited:
			// The whole session has the grace: a shell dies at once, while its child is still tidying up.
			p.awaitEmpty(deadline)
		case <-time.After(grace):
		}
	}
	p.Kill()
}

// Kill sends the session SIGKILL. It may be called during Terminate, to cut the grace short.
func (p *Process) Kill() { p.signal(unix.SIGKILL) }

// Wait waits for the first process to end, and gives what is left of its session a moment before it
// kills that.
func (p *Process) Wait() Result {
	<-p.exited
	if !p.alone {
		p.awaitEmpty(time.Now().Add(drainTime))
		p.warnOf(killSession(p.pid))
	}
	_ = unix.Kill(-p.pid, unix.SIGKILL) // a child whose parent has since called setsid is no orphan
	p.runner.jobs.Delete(p)
	p.runner.guardian.forget(p.slot)

	result := p.disconnect()
	result.Status = Status(p.status)
	return result
}

func (p *Process) signal(signals ...syscall.Signal) {
	_, refused := signalSession(p.pid, signals...)
	p.warnOf(refused)
}

func (p *Process) warnOf(refused []int) {
	if len(refused) > 0 {
		p.runner.warn("cannot signal a job's process, which has changed user and may outlive its attempt",
			fmt.Errorf("pid %d: %w", refused[0], unix.EPERM))
	}
}

func (p *Process) resume() {
	if p.mayResume == nil || p.mayResume() {
		p.signal(unix.SIGCONT)
	}
}

// awaitEmpty follows the end of the first process.
func (p *Process) awaitEmpty(deadline time.Time) {
	poll(deadline, func() bool { return p.alone || session.Empty(p.pid) })
}
