package liveness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

const (
	dir           = "/q"
	deadLetterDir = "/dead-letters"
	// patience is how long one call may take. The clocks are virtual, so only a wait uses it up.
	patience = 10 * time.Second
	// longLease outlasts every test.
	longLease = 12 * time.Hour
)

// Each case is a copy of a machine that lives for a moment, so it pays to collect less often.
func init() { debug.SetGCPercent(1000) }

// world is a machine with two queues, and all that their users have been told.
type world struct {
	machine *simfs.Machine
	ledger  *ledger.Ledger
	ids     map[string]core.JobID // by payload
	ticket  core.Ticket           // of a put whose outcome is unknown
}

func newWorld(config simfs.Config) *world {
	config.DirChunk = 64
	w := &world{machine: simfs.New(config), ledger: &ledger.Ledger{}, ids: map[string]core.JobID{}}
	for _, queue := range []string{dir, deadLetterDir} {
		q, err := core.Init(queue, &core.InitOptions{System: w.machine.Start(), Shards: 1})
		must(err)
		must(q.Close())
	}
	return w
}

// clone returns a copy in which no process is running.
func (w *world) clone() *world {
	return &world{w.machine.Clone(), w.ledger.Clone(), maps.Clone(w.ids), w.ticket}
}

func (w *world) judge(options judge.Options) error {
	options.Other = deadLetterDir
	return judge.Run(context.Background(), w.ledger, w.machine.Start(), dir, options).Err()
}

// user is one process. Its methods enter their calls in the ledger, and end its work if one fails.
type user struct {
	*world
	process    *simfs.Process
	sys        fslinux.System
	q, letters *core.Queue
	held       map[core.JobID]*ledger.Held

	// patience is how long the context of each call lasts, if it ends. A second later the process is killed.
	patience time.Duration
	// allowed are the errors at which the work may end.
	allowed []error
	calls   int
	blocker atomic.Pointer[string] // the latest lock that was refused in this call
}

// start returns a process whose system calls go through intercept.
func (w *world) start(intercept hook.Interceptor) *user {
	u := &user{world: w, process: w.machine.Start(), held: map[core.JobID]*ledger.Held{}, patience: patience}
	u.sys = hook.Wrap(u.process, dir, func(c *hook.Call) error {
		err := intercept(c)
		if c.Op == hook.Lock && errors.Is(err, syscall.EAGAIN) {
			u.blocker.Store(&c.Path)
		}
		return err
	})
	return u
}

// as does some work in a new process.
func (w *world) as(work func(*user)) error { return w.start((*hook.Call).Run).run(work) }

// run opens the queues, does the work and closes them.
func (u *user) run(work func(*user)) error {
	return caught(func() {
		u.q, u.letters = u.open(dir), u.open(deadLetterDir)
		defer u.abandon()
		work(u)
		if u.patience > 0 {
			u.patience = patience // Close has no context
		}
		u.do("close", func(context.Context) error { return errors.Join(u.q.Close(), u.letters.Close()) })
	})
}

// abandon ends the goroutines of a process, wherever its work stopped.
func (u *user) abandon() {
	u.process.Kill()
	_, _ = u.q.Close(), u.letters.Close()
}

func (u *user) open(queue string) (q *core.Queue) {
	u.do("open", func(context.Context) (err error) {
		q, err = core.Open(queue, &core.OpenOptions{System: u.sys})
		return err
	})
	return q
}

var errHangs = errors.New("never returns")

// do makes one call of package core.
func (u *user) do(what string, call func(context.Context) error) {
	u.calls++
	u.process.SetOperation(u.calls)
	u.blocker.Store(nil)
	var err error
	if u.patience == 0 {
		err = call(context.Background())
	} else {
		err = u.impatiently(call)
	}
	switch blocker := u.blocker.Load(); {
	case err == nil:
	case slices.ContainsFunc(u.allowed, func(allowed error) bool { return errors.Is(err, allowed) }):
		panic(stop{})
	case blocker != nil:
		must(fmt.Errorf("%s: %w [a lock on %s was refused]", what, err, *blocker))
	default:
		must(fmt.Errorf("%s: %w", what, err))
	}
}

func (u *user) impatiently(call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), u.patience)
	defer cancel()
	watchdog := time.AfterFunc(u.patience+time.Second, u.process.Kill)
	err := call(ctx)
	if !watchdog.Stop() {
		return errHangs
	}
	return err
}

// put adds a job whose payload is its name.
func (u *user) put(name string, options core.JobOptions) {
	u.do("put", func(ctx context.Context) error {
		id, err := u.ledger.Enqueue(ctx, u.q, []byte(name), &options)
		if err == nil {
			u.ids[name] = id
		}
		return err
	})
}

// putAll adds jobs in one batch.
func (u *user) putAll(atomically bool, jobs ...ledger.Job) {
	u.do("put a batch", func(ctx context.Context) error {
		_, err := u.commit(ctx, atomically, jobs)
		return err
	})
}

// commit returns a result for each job, even if the batch is given up before its commit.
func (u *user) commit(ctx context.Context, atomically bool, jobs []ledger.Job) (results []core.Result, err error) {
	batch, ends := u.q.Batch(), []func(core.JobID, error){}
	if atomically {
		batch, ends = u.q.Atomic(), u.ledger.BeginAtomic(jobs...)
	}
	for _, job := range jobs[len(ends):] {
		ends = append(ends, u.ledger.BeginPut(job))
	}
	for i := 0; i < len(jobs) && err == nil; i++ {
		_, err = batch.Enqueue(ctx, jobs[i].Payload, jobs[i].Options)
	}
	if err == nil {
		results, err = batch.Commit()
	} else {
		batch.Discard()
		results = slices.Repeat([]core.Result{{Err: err}}, len(jobs))
	}
	for i, r := range results {
		ends[i](r.ID, r.Err)
		if r.Err == nil {
			u.ids[string(jobs[i].Payload)] = r.ID
		}
	}
	return results, err
}

// claimNext leases whatever comes first.
func (u *user) claimNext(d time.Duration) (held *ledger.Held) {
	u.do("claim", func(ctx context.Context) error {
		lease, err := u.q.TryLease(ctx, d)
		if err == nil {
			held, err = u.ledger.Delivered(u.process, lease)
		}
		return err
	})
	return held
}

// claim waits for jobs until it has the one of this name. It keeps any others that come first.
func (u *user) claim(name string) *ledger.Held {
	id := u.ids[name]
	for u.held[id] == nil {
		u.do("claim", func(ctx context.Context) error {
			lease, err := u.q.Lease(ctx, longLease)
			if err == nil {
				u.held[lease.Job().ID], err = u.ledger.Delivered(u.process, lease)
			}
			return err
		})
	}
	defer delete(u.held, id)
	return u.held[id]
}

func (u *user) settle(held *ledger.Held, op ledger.Op, call func() error) {
	u.do(string(op), func(context.Context) error { return held.Do(op, call) })
}

func (u *user) ack(held *ledger.Held)   { u.settle(held, ledger.Ack, held.Lease.Ack) }
func (u *user) retry(held *ledger.Held) { u.settle(held, ledger.Retry, held.Lease.Retry) }

func (u *user) renew(held *ledger.Held, d time.Duration) {
	u.settle(held, ledger.Renew, func() error { return held.Lease.Renew(d) })
}

func (u *user) bury(held *ledger.Held) {
	u.settle(held, ledger.Bury, func() error { return held.Lease.Bury(core.ConsumerRejected) })
}

func (u *user) deadLetter(held *ledger.Held) {
	u.settle(held, ledger.Move, func() error { return held.Lease.Move(u.letters) })
}

func (u *user) remove(name string) {
	id := u.ids[name]
	u.do("remove", func(ctx context.Context) error {
		return u.ledger.DoTo(id, ledger.Remove, func() error { return u.q.Remove(ctx, id) })
	})
}

func (u *user) move(name string) {
	id := u.ids[name]
	u.do("move", func(ctx context.Context) error {
		return u.ledger.DoTo(id, ledger.Move, func() error { return u.q.Move(ctx, id, u.letters) })
	})
}

// requeue returns the name of the copy.
func (u *user) requeue(name string) string {
	u.do("requeue", func(ctx context.Context) (err error) {
		u.ids["copy of "+name], err = u.ledger.Requeue(ctx, u.q, u.ids[name])
		return err
	})
	return "copy of " + name
}

func (u *user) recover() {
	u.do("recover", func(ctx context.Context) error { return judge.Recover(ctx, u.q) })
}

// stop ends a user's work. It travels as a panic, so that the work reads as a list of steps.
type stop struct{ err error }

func must(err error) {
	if err != nil {
		panic(stop{err})
	}
}

func caught(do func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case stop:
			err = r.err
		default:
			panic(r)
		}
	}()
	do()
	return nil
}

// bubble runs do on virtual clocks.
func bubble(t *testing.T, do func()) (err error) {
	synctest.Test(t, func(*testing.T) { err = caught(do) })
	return err
}
