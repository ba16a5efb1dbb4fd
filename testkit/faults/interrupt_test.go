package faults

import (
	"context"
	"log/slog"
	"path"
	"sync/atomic"
	"syscall"
	"testing/synctest"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// mishap is what goes wrong with a worker once it has been told to stop its job.
type mishap func(*simfs.Process, *hook.Call) error

func noMishap(_ *simfs.Process, c *hook.Call) error { return c.Run() }

func diesAt(op hook.Op, pattern string) mishap {
	return func(p *simfs.Process, c *hook.Call) error {
		if matches, _ := path.Match(pattern, c.Path); matches && c.Op == op {
			p.Kill()
			return syscall.EIO
		}
		return c.Run()
	}
}

// whileRunning calls do while a worker in another process runs the outsider, if that is still ready.
// The faults are not the worker's, whose settlements have scenarios of their own.
func whileRunning(trouble mishap, do func(*world)) func(*world) {
	return func(w *world) {
		process, told := w.machine.Start(), new(atomic.Bool)
		q := value(core.Open(root, &core.OpenOptions{System: hook.Wrap(process, root, func(c *hook.Call) error {
			if told.Load() {
				return trouble(process, c)
			}
			return c.Run()
		})}))
		running, stop := context.WithCancel(ctx)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			_ = q.Work(running, func(ctx context.Context, _ *core.Task) error {
				<-ctx.Done()
				told.Store(true)
				return ctx.Err()
			}, &core.WorkOptions{MaxJobs: 1, Logger: slog.New(slog.DiscardHandler)})
		}()
		defer func() {
			process.Kill() // or it would release the job itself
			stop()
			<-ended
			_ = q.Close()
		}()
		synctest.Wait()
		do(w)
	}
}

// interrupt has no ticket when it is the worker that moves the job.
func interrupt(call func(*core.Queue, context.Context, core.JobID) error) func(*world) {
	return func(w *world) {
		w.next()
		end := w.beginOnSubject("")
		err := call(w.q, ctx, w.ids["job"])
		if w.report(err, nil) || ledger.OutcomeOf(err) == ledger.Unknown {
			end(w.ids["job"], err)
		}
	}
}

// interruptedTo allows for the worker's claim, which a crash may undo.
func interruptedTo(state names.State) func(*world) {
	return func(w *world) {
		jobs := w.jobs(outsider)
		if len(jobs) != 1 || w.mutated() == ledger.Committed && !w.movedOn &&
			(jobs[0].State != state || jobs[0].Generation < 2) {
			failf("the job should be %s, but is at %v", state, jobs)
		}
	}
}

func interrupting(name string, trouble mishap, call func(*core.Queue, context.Context, core.JobID) error,
	state names.State) scenario {
	return scenario{name: name, housekeeping: true, prepare: putOutsider, act: whileRunning(trouble, interrupt(call)),
		verify: interruptedTo(state), excuses: []error{core.ErrInvalid}}
}

var interruptions = []scenario{
	{name: "operator-release", prepare: steps(putOutsider, leaseOutsider), verify: outsiderIs("the release", names.Ready),
		act: func(w *world) {
			w.mutate(func(id core.JobID) error { return w.q.Release(ctx, id) })
		}},
	interrupting("operator-release-running", noMishap, (*core.Queue).Release, names.Ready),
	interrupting("operator-release-worker-dies", diesAt(hook.Rename, "ready/*/*"), (*core.Queue).Release, names.Ready),
	interrupting("operator-release-unsynced", diesAt(hook.Sync, "ready/*"), (*core.Queue).Release, names.Ready),
	interrupting("cancel", noMishap, (*core.Queue).Cancel, names.Dead),
	interrupting("cancel-unsynced", diesAt(hook.Sync, "dead/*/*"), (*core.Queue).Cancel, names.Dead),
}
