// Package proc runs a job's processes so that none outlives its attempt. Each job gets a process
// group, which is killed when its first process ends, and by a guardian if this program dies.
package proc

import (
	"errors"
	"fmt"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Runner starts processes and collects every child of this program, orphans included, so a program
// has one Runner at a time and waits for no child by other means.
type Runner struct {
	guardian *guardian
	reaped   chan struct{} // closed when reap returns

	// forking is read-locked from a fork until its pid is in exits.
	forking sync.RWMutex
	exits   sync.Map // pid to *Process
}

// NewRunner prepares to run up to limit processes at once.
func NewRunner(limit int) (*Runner, error) {
	// A killed process stays in its group until it is collected, which a container's init may never
	// do. Adopting orphans also makes every worker behave as it must when it is PID 1.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("adopt orphaned processes: %w", err)
	}
	guardian, err := startGuardian(limit)
	if err != nil {
		return nil, fmt.Errorf("start the guardian process: %w", err)
	}
	r := &Runner{guardian: guardian, reaped: make(chan struct{})}
	go r.reap()
	return r, nil
}

// Close ends the guardian. Every process must have been waited for.
func (r *Runner) Close() {
	r.guardian.dismiss()
	<-r.reaped
	r.guardian.free()
}

// reap collects children until the guardian has been dismissed. As the guardian is a child, there
// is always one to wait for.
func (r *Runner) reap() {
	defer close(r.reaped)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == r.guardian.pid:
			if !r.guardian.replace() {
				return
			}
		default:
			r.deliver(pid, status)
		}
	}
}

func (r *Runner) deliver(pid int, status syscall.WaitStatus) {
	entry, found := r.exits.LoadAndDelete(pid)
	if !found { // an orphan, or a child that ended before it was listed
		r.forking.Lock()
		entry, found = r.exits.LoadAndDelete(pid)
		r.forking.Unlock()
	}
	if found {
		p := entry.(*Process)
		p.status = status
		close(p.exited)
	}
}

// fork starts p in a group of its own, and tells the guardian and the reaper about it.
func (r *Runner) fork(p *Process, spec *Spec, files []uintptr) (err error) {
	r.forking.RLock()
	defer r.forking.RUnlock()
	p.slot = <-r.guardian.slots
	// Pdeathsig covers the moment before the guardian knows the group. It follows the forking
	// thread, and Go ends a thread only when a goroutine exits while locked to it.
	p.pid, err = syscall.ForkExec(spec.Path, spec.Args, &syscall.ProcAttr{
		Env:   spec.Env,
		Files: files,
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		r.guardian.slots <- p.slot
		return err
	}
	r.guardian.note(p.slot, p.pid)
	r.exits.Store(p.pid, p)
	return nil
}
