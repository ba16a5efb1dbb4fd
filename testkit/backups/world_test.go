package backups

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

const (
	source, elsewhere, restored = "/queue", "/elsewhere", "/restored"
	tick                        = time.Minute
	lease                       = 24 * time.Hour
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A job's payload is its label, which a requeue keeps. The first word says which rules it has.
func optionsOf(label string) *core.JobOptions {
	o := &core.JobOptions{MaxAttempts: 1000}
	switch kind, _, _ := strings.Cut(label, " "); kind {
	case "keyed":
		o.Key, o.KeyTTL = label, 7*24*time.Hour
	case "member":
		o.Group = "first"
	case "middle":
		o.Group, o.After = "second", "first"
	case "follower":
		o.After = "second"
	case "ordered":
		o.OrderKey = "line"
	case "limited":
		o.LimitKey = "slot"
	case "delayed":
		o.Delay = 90 * time.Second
	}
	return o
}

// state gives each job's fate: waiting (which includes leased), dead or done.
type state map[string]string

// world is a queue with jobs of every kind, and the record of what has been done to it.
type world struct {
	machine  *simfs.Machine
	observer *core.Queue
	started  time.Time

	mover, other *core.Queue
	onMoverCall  func(*hook.Call)
	held         []*core.Lease
	serial       int

	labels   map[core.JobID]string
	history  []state         // one for each moment between two calls of the mover
	vanished map[string]bool // its payload has left the queue
	movedOut map[string]bool
}

func newWorld(config simfs.Config) *world {
	w := &world{
		machine: simfs.New(config), labels: map[core.JobID]string{}, vanished: map[string]bool{}, movedOut: map[string]bool{},
	}
	w.observer = must(core.Init(source, &core.InitOptions{Shards: 2, System: w.machine.Start()}))
	system := hook.Wrap(w.machine.Start(), source, func(c *hook.Call) error {
		if w.onMoverCall != nil {
			w.onMoverCall(c)
		}
		return c.Run()
	})
	w.mover = must(core.Open(source, &core.OpenOptions{System: system}))
	w.other = must(core.Init(elsewhere, &core.InitOptions{Shards: 1, System: system}))
	check(w.mover.Configure(ctx, func(c *core.Config) { c.MaxAttempts = 7 }))
	w.started = w.machine.Now()
	_, _, err := w.mover.AddSchedule(ctx, core.Schedule{Name: "tick", Every: tick, Missed: core.MissedAll})
	check(err)
	for _, label := range []string{
		"keyed done", "plain dead", "member 1", "member 2", "middle 1", "follower 1", "ordered 1", "ordered 2",
		"ordered 3", "limited 1", "limited 2", "keyed 1", "delayed 1", "plain 1",
	} {
		w.put(label)
	}
	w.ack(w.take("keyed done"))
	dead := w.take("plain dead")
	check(dead.RecordFailure("it broke"))
	check(dead.Bury(0))
	w.held = append(w.held, w.take("member 1"), w.take("ordered 1"))
	w.note()
	return w
}

func (w *world) put(label string) {
	w.labels[must(w.mover.Enqueue(ctx, []byte(label), optionsOf(label)))] = label
}

func (w *world) fresh(kind string) string {
	w.serial++
	return fmt.Sprintf("%s %d", kind, 1000+w.serial)
}

func (w *world) find(label string) core.Job { return w.jobs(w.observer)[label][0] }

func (w *world) take(label string) *core.Lease {
	return must(w.mover.LeaseID(ctx, w.find(label).ID, lease))
}

func (w *world) ack(l *core.Lease) {
	label := w.labels[l.Job().ID]
	must(io.WriteString(l.LogWriter(), "log of "+label))
	check(l.SetResult([]byte("result of " + label)))
	check(l.Ack())
}

// jobs lists a queue that nobody is changing.
func (w *world) jobs(q *core.Queue) map[string][]core.Job {
	all := map[string][]core.Job{}
	states := []core.State{core.Ready, core.Leased, core.Delayed, core.Dead, core.Receipt}
	for job, err := range q.Jobs(ctx, &core.Filter{States: states, Preview: 100}) {
		check(err)
		if job.Schedule != "" {
			w.labels[job.ID] = fmt.Sprint("tick ", int(job.ScheduledFor.Sub(w.started).Round(tick)/tick))
		} else if !job.Compacted {
			w.labels[job.ID] = string(job.Preview)
		}
		all[w.labels[job.ID]] = append(all[w.labels[job.ID]], job)
	}
	return all
}

func stateOf(jobs map[string][]core.Job) state {
	s := state{}
	for label, same := range jobs {
		switch {
		case strings.HasPrefix(label, "tick"): // a firing that is under way ends after the restore
		case same[0].State == core.Dead:
			s[label] = "dead"
		case same[0].State == core.Receipt:
			s[label] = "done"
		default:
			s[label] = "waiting"
		}
	}
	return s
}

func (w *world) note() {
	jobs := w.jobs(w.observer)
	for _, label := range w.labels {
		if len(jobs[label]) == 0 || jobs[label][0].Compacted {
			w.vanished[label] = true
		}
	}
	w.history = append(w.history, stateOf(jobs))
}

// act runs some calls of the mover, and lets it be stopped before each system call.
func (w *world) act(calls ...func()) iter.Seq[*hook.Call] {
	return func(yield func(*hook.Call) bool) {
		stopping := true
		w.onMoverCall = func(c *hook.Call) { stopping = stopping && (!c.Mutates() || yield(c)) }
		defer func() { w.onMoverCall = nil }()
		for _, call := range calls {
			call()
			w.note()
		}
	}
}

// backUp calls between before each of the backup's system calls.
func (w *world) backUp(system fslinux.System, between func(*hook.Call)) []byte {
	var archive bytes.Buffer
	system = hook.Wrap(forgetful{system, map[fslinux.FD][]string{}}, source, func(c *hook.Call) error {
		if c.Mutates() {
			panic("a backup has changed the queue: " + c.String())
		}
		between(c)
		return c.Run()
	})
	must(core.Backup(ctx, source, &archive, &core.BackupOptions{System: system}))
	return archive.Bytes()
}

// forgetful lists a directory as badly as POSIX allows. It shows no name that came after the listing began, so
// it misses every entry that is renamed before its turn.
type forgetful struct {
	fslinux.System
	atStart map[fslinux.FD][]string
}

func (f forgetful) ReadDir(fd fslinux.FD) ([]fslinux.Entry, error) {
	if _, begun := f.atStart[fd]; !begun {
		f.atStart[fd] = namesIn(f.System, fd, ".")
	}
	for {
		entries, err := f.System.ReadDir(fd)
		old := slices.DeleteFunc(slices.Clone(entries), func(e fslinux.Entry) bool {
			return !slices.Contains(f.atStart[fd], e.Name)
		})
		if len(old) > 0 || len(entries) == 0 {
			return old, err
		}
	}
}

func (f forgetful) Close(fd fslinux.FD) error {
	delete(f.atStart, fd)
	return f.System.Close(fd)
}

func namesIn(system fslinux.System, parent fslinux.FD, dir string) (all []string) {
	fd, err := system.OpenDir(parent, dir)
	if err != nil {
		return nil
	}
	defer system.Close(fd)
	for {
		entries, _ := system.ReadDir(fd)
		if len(entries) == 0 {
			return all
		}
		for _, e := range entries {
			all = append(all, e.Name)
		}
	}
}

func tryLease(q *core.Queue) *core.Lease {
	l, err := q.TryLease(ctx, lease)
	if errors.Is(err, core.ErrEmpty) {
		return nil
	}
	return must(l, err)
}
