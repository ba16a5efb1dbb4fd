package interleave

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// Dir is where the queue is.
const Dir = "/q"

// World is one execution of a case.
type World struct {
	Machine *simfs.Machine
	Ledger  *ledger.Ledger

	isStep func(*hook.Call) bool

	mu        sync.Mutex
	scheduled bool // calls wait for their turn; not so during setup and teardown
	actors    []*actor
	processes []*Process
	trace     []string
}

// Process is a process whose calls are scheduled.
type Process struct {
	fslinux.System

	world  *World
	sim    *simfs.Process
	actors []*actor
	// history digests every call and its result in order, and so stands for all that is in the
	// process's memory.
	history digest
}

type digest = [sha256.Size]byte

type actor struct {
	index     int
	goroutine string
	run       func() string
	turn      chan struct{}
	next      string // the step that it waits to take, if any
	done      bool
	outcome   string
}

// Start returns a new process. Each wrapper is put around the last, nearer to the code under test.
func (w *World) Start(wrappers ...func(fslinux.System) fslinux.System) *Process {
	p := &Process{world: w, sim: w.Machine.Start()}
	p.System = hook.Wrap(p.sim, Dir, p.intercept)
	for _, wrap := range wrappers {
		p.System = wrap(p.System)
	}
	w.processes = append(w.processes, p)
	return p
}

// Go adds an actor, a goroutine of p, to start once the setup has returned. It returns a word or two
// on what happened to it.
func (p *Process) Go(run func() (outcome string)) {
	a := &actor{index: len(p.world.actors), run: run, turn: make(chan struct{})}
	p.actors, p.world.actors = append(p.actors, a), append(p.world.actors, a)
}

func goroutineID() string {
	var buf [32]byte
	return string(bytes.Fields(buf[:runtime.Stack(buf[:], false)])[1])
}

// caller returns the actor that is making a call, or nil if calls are not being scheduled.
func (p *Process) caller() *actor {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	if !p.world.scheduled {
		return nil
	}
	if len(p.actors) == 1 {
		return p.actors[0]
	}
	id := goroutineID()
	for _, a := range p.actors {
		if a.goroutine == id {
			return a
		}
	}
	return nil
}

// keepsStatistics reports whether a call is for counters or history. Nothing rests on those, and
// since they are never synced they would multiply the crash states a hundredfold, so they are refused.
func keepsStatistics(c *hook.Call) bool {
	path := cmp.Or(c.To, c.Path)
	return strings.HasPrefix(path, "ext/counters") || c.Mutates() && strings.HasPrefix(path, "ext/history")
}

func (p *Process) intercept(c *hook.Call) error {
	if keepsStatistics(c) {
		return syscall.EACCES
	}
	w, a := p.world, p.caller()
	if a == nil {
		return c.Run()
	}
	step := w.isStep(c)
	if step {
		w.park(a, c.String())
	}
	p.sim.SetOperation(a.index + 1)
	err := c.Run()
	if step {
		p.remember(a, fmt.Sprint(c, c.Result, err))
	}
	if step && c.Op == hook.Sync && len(p.actors) > 1 {
		// An fsync takes time, during which another goroutine may rename and then look for it.
		w.park(a, "return from "+c.String())
		p.remember(a, "return")
	}
	return err
}

func (p *Process) remember(a *actor, event string) {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.history = sha256.Sum256(fmt.Append(p.history[:], a.index, event))
}

func (w *World) park(a *actor, step string) {
	w.mu.Lock()
	scheduled := w.scheduled
	a.next = step
	w.mu.Unlock()
	if scheduled {
		<-a.turn
	}
}

// begin runs each actor up to its first step.
func (w *World) begin() {
	w.scheduled = true
	for _, a := range w.actors {
		go func() {
			w.mu.Lock()
			a.goroutine = goroutineID()
			w.mu.Unlock()
			outcome := a.run()
			w.mu.Lock()
			defer w.mu.Unlock()
			a.done, a.outcome = true, outcome
		}()
		synctest.Wait()
	}
}

// runnable returns the actors that wait for a turn. Time passes only while there is none, so an
// actor that polls for a lock tries again when the others cannot move. Trying earlier would be the
// same as a schedule in which its first try came then.
func (w *World) runnable() ([]*actor, error) {
	for pause := time.Millisecond; pause < time.Minute; pause *= 2 {
		synctest.Wait()
		if ready, finished := w.waiting(); finished || len(ready) > 0 {
			return ready, nil
		}
		time.Sleep(pause)
	}
	return nil, fmt.Errorf("deadlock after:\n%s", w.story())
}

func (w *World) waiting() (ready []*actor, finished bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	finished = true
	for _, a := range w.actors {
		finished = finished && a.done
		if a.next != "" {
			ready = append(ready, a)
		}
	}
	return ready, finished
}

func (w *World) step(a *actor) {
	w.trace = append(w.trace, string(rune('A'+a.index))+": "+a.next)
	a.next = ""
	a.turn <- struct{}{}
}

func (w *World) story() string { return strings.Join(w.trace, "\n") }

// abandon lets the actors run into errors, so that the bubble can end.
func (w *World) abandon() {
	w.mu.Lock()
	w.scheduled = false
	w.mu.Unlock()
	for _, p := range w.processes {
		p.sim.Kill()
	}
	for _, a := range w.actors {
		close(a.turn)
	}
	time.Sleep(24 * time.Hour) // outlasts any nap
}

func (w *World) outcome() string {
	outcomes := make([]string, len(w.actors))
	for i, a := range w.actors {
		outcomes[i] = a.outcome
	}
	return strings.Join(outcomes, ", ")
}
