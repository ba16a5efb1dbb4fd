package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

const (
	root      = "/srv/queue"
	otherRoot = "/srv/other"
	// maxCalls turns a loop that never ends, such as a wait for a leaked lock, into a failure.
	maxCalls = 50_000
)

var ctx = context.Background()

// scenario is one operation, and the state that it starts from.
type scenario struct {
	name string
	// prepare runs without faults, with a queue already made and opened unless bare is set.
	prepare func(*world)
	// act is what is swept. After a fault it runs once more, as a user would try again.
	act func(*world)
	// verify, if set, checks what the ledger does not know of, on a copy of every state.
	verify func(*world)
	// resume, if set, is what a user would do first after a crash.
	resume func(*world)
	// tidy, if set, lets the queue drain where the scenario's own jobs would hold it up.
	tidy func(*world)
	// mend, if set, comes before anything else can read a queue that prepare has damaged.
	mend func(*world)
	// excuses are further errors that a fault, or the try after it, may give.
	excuses []error
	// beyond, if set, picks the faults that docs/reliability.md lists as not covered.
	beyond func(fault) bool

	bare bool
	// spareBarrier says that act can succeed although a barrier has failed, and so has poisoned the handle.
	spareBarrier bool
	// poisoned says that prepare leaves the handle so.
	poisoned bool
	// housekeeping says that act also makes changes that nobody asked for. Those have no ticket, so they
	// can poison the handle, or be left unsynced, without an unknown outcome being reported.
	housekeeping bool
}

// world is one process with a queue, and all that it has been told.
type world struct {
	*promises
	machine *simfs.Machine
	process *simfs.Process // reaches the machine past the interceptor
	sys     fslinux.System
	shards  uint32
	q       *core.Queue
	other   *core.Queue // the target of a move
	leases  []*ledger.Held

	pretend   simfs.Profile // what the disk says that it is, if not the truth
	intercept hook.Interceptor
	calls     int
	files     map[fslinux.FD]string // the open regular files
	// lostPages says that an fsync in prepare failed, and the kernel gave up on what it was to write.
	lostPages bool
	// inherited says that prepare killed a process, whose temporary names may outlive a power cut.
	inherited bool
	// excuses are the errors that a call may give in place of the expected one.
	excuses []error
	// reports holds how each call has ended.
	reports []error
}

// promises is the part of a world that outlives a crash.
type promises struct {
	ledger  *ledger.Ledger
	changes []change
	// told holds the outcomes of calls that are not about one job in the ledger.
	told     map[string]ledger.Outcome
	ids      map[string]core.JobID // jobs that a scenario knows by name
	damaged  []string              // the contents of the files that were corrupted on purpose
	payloads int
	// movedOn says that jobs have made further transitions, so a change's own ends show nothing.
	movedOn        bool
	outsiders      bool
	receiptsExpire bool
	unjournaled    bool
	// littered says that a call has failed, and may have left something harmless behind.
	littered bool
}

func (p *promises) clone() *promises {
	c := *p
	c.ledger, c.changes, c.told, c.ids = p.ledger.Clone(), slices.Clone(p.changes), maps.Clone(p.told), maps.Clone(p.ids)
	return &c
}

// String is the same for promises that are judged alike.
func (p *promises) String() string {
	text := fmt.Sprint(p.ledger, p.told, p.ids, p.movedOn)
	for _, c := range p.changes {
		text += fmt.Sprintln(c.source, c.outcome, c.ticket, c.stable)
	}
	return text
}

func newWorld(m *simfs.Machine, p *promises) *world {
	w := &world{promises: p, shards: 2}
	w.moveTo(m)
	return w
}

// loseUnsynced goes on after the harshest power cut, which is the first of the crash states.
func (w *world) loseUnsynced() {
	for state := range w.machine.CrashStates() {
		w.moveTo(state)
		break
	}
}

// moveTo goes on in a new process of m.
func (w *world) moveTo(m *simfs.Machine) {
	w.machine, w.process, w.q, w.leases, w.files = m, m.Start(), nil, nil, map[fslinux.FD]string{}
	w.sys = hook.Wrap(observed{w.process, w}, root, func(c *hook.Call) error {
		w.calls++
		if w.calls > maxCalls {
			failf("no end after %d calls, the last being %s", maxCalls, c)
		}
		if w.intercept == nil {
			return c.Run()
		}
		return w.intercept(c)
	})
}

// observed is a process that notes which files are open. Closing a queue closes them all, which would hide a leak.
type observed struct {
	fslinux.System
	w *world
}

func (f observed) Open(dir fslinux.FD, name string, access fslinux.Access) (fslinux.FD, error) {
	fd, err := f.System.Open(dir, name, access)
	if err == nil {
		f.w.files[fd] = name
	}
	return fd, err
}

func (f observed) Create(dir fslinux.FD, name string, perm fslinux.Perm) (fslinux.FD, error) {
	fd, err := f.System.Create(dir, name, perm)
	if err == nil {
		f.w.files[fd] = name
	}
	return fd, err
}

func (f observed) Close(fd fslinux.FD) error {
	delete(f.w.files, fd)
	err := f.System.Close(fd)
	if errors.Is(err, syscall.EBADF) {
		failf("descriptor %d was closed twice", fd)
	}
	return err
}

func (f observed) Unjournaled(fslinux.FD) bool { return f.w.unjournaled }

func (f observed) Traits(fslinux.FD) []string {
	if f.w.unjournaled {
		return nil
	}
	return cmp.Or(f.w.pretend, f.w.machine.Profile()).Traits()
}

// Parallel keeps to one order where there is one shard, which is in the golden traces.
func (f observed) Parallel(n int, do func(int)) {
	if f.w.shards > 1 {
		f.System.Parallel(n, do)
		return
	}
	for i := range n {
		do(i)
	}
}

// start returns a world in which s is about to act.
func start(s scenario, profile simfs.Profile, shards uint32) *world {
	// Workers poll on the clock's beat, so a run repeats only if it starts at the same point of a virtual second.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	w := newWorld(simfs.New(simfs.Config{Profile: profile, DirChunk: 64}),
		&promises{ledger: &ledger.Ledger{}, told: map[string]ledger.Outcome{}, ids: map[string]core.JobID{}})
	w.shards = shards
	if !s.bare {
		w.create(core.InitOptions{})
		w.machine.SyncAll()
	}
	if s.prepare != nil {
		s.prepare(w)
	}
	w.reports = nil
	return w
}

// during runs do with every call going through intercept.
func (w *world) during(intercept hook.Interceptor, do func(*world)) {
	outer := w.intercept
	defer func() { w.intercept = outer }()
	w.intercept = intercept
	do(w)
}

// next tells the simulator that another operation begins.
func (w *world) next() { w.process.SetOperation(w.calls) }

func (w *world) close() {
	for _, q := range []*core.Queue{w.q, w.other} {
		if q != nil {
			must(q.Close())
		}
	}
	w.q, w.other = nil, nil
}

// reboot cuts the power once all is on disk, and goes on in a new process.
func (w *world) reboot() {
	w.machine.SyncAll()
	w.machine.PowerCut(0)
	w.moveTo(w.machine)
}

// breach is a broken promise. It travels as a panic, so that a scenario reads as a list of steps
// and a test of a planted fault can expect one.
type breach struct{ error }

func failf(format string, args ...any) { panic(breach{fmt.Errorf(format, args...)}) }

func must(err error) {
	if err != nil {
		panic(breach{err})
	}
}

func value[T any](v T, err error) T {
	must(err)
	return v
}

// caught returns the breach that do meets, if any.
func caught(do func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case breach:
			err = r.error
		default:
			panic(r)
		}
	}()
	do()
	return nil
}

// within names the stage in which a breach is met.
func within(stage string, do func()) {
	if err := caught(do); err != nil {
		failf("%s: %w", stage, err)
	}
}
