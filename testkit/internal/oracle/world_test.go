package oracle_test

import (
	"crypto/sha256"
	"time"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/oracle"
	"github.com/steadq-go/steadq/testkit/simfs"
)

const (
	dir      = "/q"
	maxCalls = 20_000 // in one operation
)

// world is the real queue, the model, and all that the users of the queue hold.
type world struct {
	*rapid.T
	machine  *simfs.Machine
	observer *simfs.Process // reads the disk for the test
	plant    hook.Interceptor
	model    oracle.Queue
	ledger   ledger.Ledger
	handles  []*handle
	leases   []*lease

	disk       *judge.Disk // as last observed
	latestWall uint64
	keptMark   names.Bucket // the watermark that no power cut may undo
	operations int
	calls      int // since the latest operation began
	count      *tally
}

type tally struct{ runs, steps, deliveries, interrupted, powerCuts, twoNames int }

// handle is one process with the queue open.
type handle struct {
	*core.Queue
	process  *simfs.Process
	producer oracle.Producer
	batch    *batch
	fuse     int // the mutating call at which it is killed, counting down; 0 for none
	killed   bool
}

type lease struct {
	*ledger.Held
	model  *oracle.Lease
	handle *handle
	saved  []byte // its handle JSON
}

func newWorld(t *rapid.T, profile simfs.Profile, plant hook.Interceptor, count *tally) *world {
	w := &world{T: t, plant: plant, count: count, machine: simfs.New(simfs.Config{
		Profile:   profile,
		Seed:      rapid.Uint64().Draw(t, "seed"),
		MaxEvents: oneOf(t, "events", 16384, 4),
	})}
	w.observer = w.machine.Start()
	q, err := core.Init(dir, &core.InitOptions{System: w.observer, Shards: oneOf[uint32](t, "shards", 1, 2, 4),
		TerminalBucketWidth: 10 * time.Minute})
	w.ok(err)
	w.ok(q.Close())
	w.handles = make([]*handle, rapid.IntRange(1, 3).Draw(t, "handles"))
	w.observe(oracle.Exact)
	return w
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return choices[rapid.IntRange(0, len(choices)-1).Draw(t, label)]
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// anyHandle starts the process first, if it is not running.
func (w *world) anyHandle() *handle {
	slot := &w.handles[rapid.IntRange(0, len(w.handles)-1).Draw(w.T, "handle")]
	if *slot == nil || (*slot).killed {
		h := &handle{process: w.machine.Start()}
		var err error
		h.Queue, err = core.Open(dir, &core.OpenOptions{System: hook.Wrap(h.process, dir, func(c *hook.Call) error {
			w.calls++
			if w.calls == maxCalls {
				w.Fatalf("an operation spins, now at %s", c)
			}
			if c.Mutates() && h.fuse > 0 {
				h.fuse--
				if h.fuse == 0 {
					h.kill()
				}
			}
			return w.plant(c)
		})})
		w.ok(err)
		*slot = h
	}
	return *slot
}

func (h *handle) kill() {
	h.process.Kill()
	h.killed = true
}

func (w *world) now() oracle.Clock {
	text, err := w.observer.BootID()
	w.ok(err)
	boot, err := names.ParseBootID(text)
	w.ok(err)
	wall := uint64(w.machine.Now().UnixNano())
	floor := max(wall, uint64(w.disk.Watermark.Bucket)*w.disk.Layout.DelayedWidth)
	return oracle.Clock{Boot: boot, Boottime: w.machine.Boottime(), Wall: wall, Floor: floor}
}

func (w *world) newOperation() int {
	w.operations, w.calls = w.operations+1, 0
	return w.operations
}

// run makes a call that the model has already made. Now and then the process is killed part way,
// and run then reports false. Otherwise the disk must agree with the model to the extent given.
func (w *world) run(h *handle, operation int, doubt oracle.Doubt, call func()) (finished bool) {
	if oneOf(w.T, "interrupt", false, false, false, false, false, true, false, false) {
		h.fuse = rapid.IntRange(1, 12).Draw(w.T, "at call")
	}
	h.process.SetOperation(operation)
	call()
	h.fuse = 0
	if h.killed {
		w.count.interrupted++
		doubt = oracle.Interrupted
	}
	w.observe(doubt)
	return !h.killed
}

// statuses returns the name that counts for each job of the model.
func (w *world) statuses(sys fslinux.System) (*judge.Disk, map[*oracle.Job]names.Name) {
	disk, err := judge.Survey(sys, dir)
	w.ok(err)
	found, matched := map[*oracle.Job]names.Name{}, 0
	for _, j := range w.model.Jobs {
		digest := sha256.Sum256([]byte(j.Payload))
		for _, f := range disk.Files {
			if f.Payload == digest || f.Compact && f.ID == j.ID {
				matched++
				if f.Generation >= found[j].Generation {
					found[j] = f.Name
				}
			}
		}
	}
	if matched != len(disk.Files) {
		w.Fatalf("the disk has jobs that the model does not: %+v", disk.Files)
	}
	if matched > len(found) {
		w.count.twoNames++
	}
	return disk, found
}

func (w *world) observe(doubt oracle.Doubt) {
	disk, found := w.statuses(w.observer)
	for _, j := range w.model.Jobs {
		name, exists := found[j]
		w.ok(j.Observe(oracle.StatusOf(name), doubt))
		priority, micro, _ := name.ID.Order()
		if exists && (priority != j.Priority || micro != j.Micro || name.MaxAttempts != j.MaxAttempts) {
			w.Fatalf("%+v does not have the order or the attempts of %+v", name, j)
		} else if exists {
			j.ID = name.ID
		}
	}
	w.latestWall = max(w.latestWall, uint64(w.machine.Now().UnixNano()))
	lowest := w.keptMark
	if w.disk != nil && doubt != oracle.PowerCut {
		lowest = w.disk.Watermark.Bucket
	}
	w.checkWatermark(disk, lowest)
	w.disk = disk
	w.ok(judge.Calls(&w.ledger))
}

func (w *world) checkWatermark(disk *judge.Disk, lowest names.Bucket) {
	highest := names.Bucket(w.latestWall / disk.Layout.DelayedWidth)
	if mark := disk.Watermark.Bucket; mark < lowest || mark > highest {
		w.Fatalf("the watermark is %s, outside %s to %s", mark, lowest, highest)
	}
}

// promise returns a function to call when an operation on j, begun now, is reported as committed.
func (w *world) promise(j *oracle.Job) func() {
	kept, bucket := j.Promise(), names.Bucket(w.now().Wall/w.disk.Layout.DelayedWidth)
	return func() {
		kept()
		w.keptMark = max(w.keptMark, bucket)
	}
}

// survivesPowerCut runs after every step, on a copy of the machine.
func (w *world) survivesPowerCut() {
	w.count.steps++
	m := w.machine.Clone()
	m.PowerCut(uint64(w.operations))
	disk, found := w.statuses(m.Start())
	for _, j := range w.model.Jobs {
		w.ok(j.Allows(oracle.StatusOf(found[j]), oracle.PowerCut))
	}
	w.checkWatermark(disk, w.keptMark)
}

func (w *world) powerCut() {
	w.cutPower()
	w.observe(oracle.PowerCut)
}

func (w *world) cutPower() {
	w.count.powerCuts++
	w.machine.PowerCut(rapid.Uint64().Draw(w.T, "cut"))
	for _, h := range w.handles {
		if h != nil {
			h.kill()
		}
	}
	w.observer = w.machine.Start()
}

// finish checks that nothing leaks, and that the queue drains.
func (w *world) finish() {
	w.count.runs++
	for _, h := range w.handles {
		if h != nil {
			w.ok(h.Close())
			if h.process.Descriptors() > 0 {
				w.Fatalf("Close left %d descriptors", h.process.Descriptors())
			}
		}
	}
	if rapid.Bool().Draw(w.T, "last cut") {
		w.powerCut()
	}
	w.ok(judge.Queue(&w.ledger, w.observer, dir, judge.Options{SkipRecovery: rapid.Bool().Draw(w.T, "skip recovery")}))
}
