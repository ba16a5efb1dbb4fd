// Package proc runs a job's processes so that none outlives its attempt. Each job gets a session, which
// is killed soon after its first process ends, and by a guardian if this program dies. A session has no
// terminal, so a job that wants to prompt on one fails instead of hanging.
package proc

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Warn is told of trouble that stops nothing: what could not be done, and why.
type Warn func(what string, err error)

// Runner starts processes and collects every child of this program, orphans included, so a program
// has one Runner at a time and waits for no child by other means.
type Runner struct {
	warn        Warn
	guardian    *guardian
	deathSignal syscall.Signal // for a job whose worker dies; 0 where that cannot be arranged
	// adopted lists the children of the first thread, to which the kernel gives orphans. It is nil if
	// orphans cannot be adopted or listed, and then every job's end takes a search of /proc.
	adopted *os.File
	ended   chan os.Signal // SIGCHLD
	reaped  chan struct{}  // closed when reap returns

	// forking is read-locked from a fork until its pid is in children.
	forking  sync.RWMutex
	children sync.Map // pid to *child
	jobs     sync.Map // the set of every *Process that has yet to be waited for
}

// child is a process that this program started.
type child struct {
	pid    int
	exited chan struct{}
	// These are set before exited is closed.
	status syscall.WaitStatus
	alone  bool // it is known to have left nothing in its session
}

// NewRunner prepares to run up to limit processes at once.
func NewRunner(limit int, warn Warn) (*Runner, error) {
	r := &Runner{warn: warn, ended: make(chan os.Signal, 1), reaped: make(chan struct{})}
	var err error
	if r.guardian, err = newGuardian(r, limit); err != nil {
		return nil, fmt.Errorf("prepare the guardian process: %w", err)
	}
	// Adopting orphans also makes every worker behave as it must when it is PID 1. A sandbox may refuse.
	if unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil {
		r.adopted, _ = os.Open(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid()))
	}
	// Asked to write to address 0, a prctl that the sandbox allows at all fails in this way.
	if errors.Is(unix.Prctl(unix.PR_GET_PDEATHSIG, 0, 0, 0, 0), unix.EFAULT) {
		r.deathSignal = syscall.SIGKILL
	}
	signal.Notify(r.ended, syscall.SIGCHLD)
	go r.reap()
	r.guardian.start()
	return r, nil
}

// Close ends the guardian. Every process must have been waited for.
func (r *Runner) Close() {
	r.guardian.dismiss()
	signal.Stop(r.ended)
	close(r.ended)
	<-r.reaped
	r.adopted.Close()
}

// reap collects children until Close, and once more then.
func (r *Runner) reap() {
	defer close(r.reaped)
	for range r.ended {
		r.collect()
	}
	r.collect()
}

func (r *Runner) collect() {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil) // it fails only if there is no child
		if pid <= 0 {
			return
		}
		r.deliver(pid, status)
	}
}

func (r *Runner) deliver(pid int, status syscall.WaitStatus) {
	entry, found := r.children.LoadAndDelete(pid)
	if !found { // an orphan, or a child that ended before it was listed
		r.forking.Lock()
		entry, found = r.children.LoadAndDelete(pid)
		r.forking.Unlock()
	}
	if found {
		c := entry.(*child)
		c.status, c.alone = status, r.leftNoOrphan(pid)
		close(c.exited)
	}
}

// leftNoOrphan is the cheap way to know that a session ended with its leader. Only the reaper may ask,
// since the list skips entries if a child is collected while it is read.
func (r *Runner) leftNoOrphan(leader int) bool {
	if r.adopted == nil {
		return false
	}
	list, err := io.ReadAll(io.NewSectionReader(r.adopted, 0, math.MaxInt64))
	for word := range strings.FieldsSeq(string(list)) {
		pid, _ := strconv.Atoi(word)
		if id, _ := unix.Getsid(pid); id == leader {
			return false
		}
	}
	return err == nil
}

// fork starts a child and tells the reaper about it. The caller read-locks r.forking.
func (r *Runner) fork(path string, args []string, attr *syscall.ProcAttr) (*child, error) {
	pid, err := syscall.ForkExec(path, args, attr)
	if err != nil {
		return nil, err
	}
	c := &child{pid: pid, exited: make(chan struct{})}
	r.children.Store(pid, c)
	return c, nil
}

// Suspend stops every job, calls pause, and then lets the jobs go on. None starts meanwhile.
func (r *Runner) Suspend(pause func()) {
	r.forking.Lock()
	defer r.forking.Unlock()
	var stopping sync.WaitGroup
	for p := range r.jobs.Range {
		// SIGTSTP would be discarded, since no shell in the job's session could undo it.
		stopping.Go(func() { p.(*Process).signal(unix.SIGSTOP) })
	}
	stopping.Wait()
	pause()
	for p := range r.jobs.Range {
		go p.(*Process).resume()
	}
}
