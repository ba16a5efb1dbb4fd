package oracle_test

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/oracle"
	"github.com/steadq-go/steadq/testkit/simfs"
)

const (
	otherDir = "/other"
	ages     = 72 * time.Hour // no run lasts until such a lease or delay is over
)

// rosterWorld drives two queues from one process, and holds them to an [oracle.Roster].
type rosterWorld struct {
	*rapid.T
	machine  *simfs.Machine
	process  *simfs.Process
	q, other *core.Queue
	roster   oracle.Roster
	leases   map[core.JobID]*core.Lease
	fuse     int // as in handle
	killed   bool
	calls    int
	count    *tally
}

func (w *rosterWorld) ok(err error) { w.expect(err, nil) }

func (w *rosterWorld) expect(err, want error) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("got error %v, but the model says %v\n%+v", err, want, w.roster)
	}
}

func (w *rosterWorld) boot() {
	w.process, w.killed, w.leases = w.machine.Start(), false, map[core.JobID]*core.Lease{}
	options := &core.OpenOptions{System: hook.Wrap(w.process, dir, func(c *hook.Call) error {
		if c.Mutates() && w.fuse > 0 {
			w.fuse--
			if w.fuse == 0 {
				w.process.Kill()
				w.killed = true
			}
		}
		return c.Run()
	})}
	var err error
	w.q, err = core.Open(dir, options)
	w.ok(err)
	w.other, err = core.Open(otherDir, options)
	w.ok(err)
}

func (w *rosterWorld) recover() {
	for _, q := range []*core.Queue{w.q, w.other, w.q, w.other} { // the first pass may only finish an earlier one
		w.calls++
		w.process.SetOperation(w.calls)
		_, err := q.Recover(ctx, nil)
		w.ok(err)
	}
}

// reboot requires the queues to come back as they were, or as one of the rosters given.
func (w *rosterWorld) reboot(rosters ...oracle.Roster) {
	w.count.powerCuts++
	if rapid.Bool().Draw(w.T, "written back") {
		w.machine.SyncAll()
	}
	w.machine.PowerCut(rapid.Uint64().Draw(w.T, "cut"))
	w.boot()
	w.recover()
	rosters = append(rosters, w.roster)
	for i := range rosters {
		rosters[i] = rosters[i].Reboot()
	}
	w.adopt(rosters...)
	w.adoptAckTimes()
}

// adoptAckTimes lets a key last longer, but never less long. Its time counts from the last change to the
// receipt's inode, and dropping a second name after a cut is such a change.
func (w *rosterWorld) adoptAckTimes() {
	disk, err := judge.Survey(w.process, dir)
	w.ok(err)
	for _, f := range disk.Files {
		info, err := w.process.Stat(fslinux.CWD, dir+"/"+f.Path)
		w.ok(err)
		if e := &w.roster[w.index(f.ID)]; f.State == names.Receipt && info.Changed.After(e.Acked) {
			e.Acked = info.Changed
		}
	}
}

// try reports false if the power went during the call, which may then have left any of the rosters.
func (w *rosterWorld) try(call func(), rosters ...oracle.Roster) (finished bool) {
	if oneOf(w.T, "interrupt", false, false, true, false, false) {
		w.fuse = rapid.IntRange(1, 30).Draw(w.T, "at call")
	}
	w.calls++
	w.process.SetOperation(w.calls)
	call()
	w.fuse = 0
	if !w.killed {
		return true
	}
	w.count.interrupted++
	w.reboot(rosters...)
	return false
}

// change makes a call that must fail with refusal, or if that is nil must lead to next.
func (w *rosterWorld) change(next oracle.Roster, refusal error, call func() error) (finished bool) {
	if refusal != nil {
		next = w.roster
	}
	var err error
	finished = w.try(func() { err = call() }, next)
	if finished {
		w.expect(err, refusal)
		w.adopt(next)
	}
	return finished
}

// adopt goes on from the first roster that describes the disk, and gives it the ids of its new jobs.
func (w *rosterWorld) adopt(rosters ...oracle.Roster) {
	var files []judge.File
	var inOther []bool
	for _, queue := range []string{dir, otherDir} {
		disk, err := judge.Survey(w.process, queue)
		w.ok(err)
		files = append(files, disk.Files...)
		inOther = append(inOther, slices.Repeat([]bool{queue == otherDir}, len(disk.Files))...)
	}
	var found oracle.Roster
	for _, r := range rosters {
		r, found = slices.Clone(r), nil
		for n, f := range files {
			seen := oracle.Entry{ID: f.ID, State: f.State, Moved: inOther[n]}
			if f.Parked() {
				seen.State = names.Ready
			}
			if i := slices.IndexFunc(r, func(e oracle.Entry) bool {
				return (e.ID == f.ID || e.ID == core.JobID{} && w.index(f.ID) < 0) &&
					(f.Compact || f.Payload == sha256.Sum256([]byte(e.Payload)))
			}); i >= 0 {
				r[i].ID, seen.Payload = f.ID, r[i].Payload
			}
			found = append(found, seen)
		}
		if slices.Equal(found.Files(), r.Files()) {
			w.roster = r
			return
		}
	}
	w.Fatalf("the disk has\n%q\nbut the model allows only\n%+v", found.Files(), rosters)
}

func (w *rosterWorld) index(id core.JobID) int {
	return slices.IndexFunc(w.roster, func(e oracle.Entry) bool { return e.ID == id })
}

func (w *rosterWorld) anyJob(match func(oracle.Entry) bool) (int, oracle.Entry) {
	jobs := slices.DeleteFunc(slices.Clone(w.roster), func(e oracle.Entry) bool { return !match(e) })
	if len(jobs) == 0 {
		w.Skip("no such job")
	}
	e := oneOf(w.T, "job", jobs...)
	return w.index(e.ID), e
}

func (w *rosterWorld) draft(n int) (oracle.Entry, *core.JobOptions) {
	stages := oneOf(w.T, "group and after", [][2]string{{}, {"a", ""}, {"b", "a"}, {}, {"", "a"}, {"", "b"}}...)
	o := &core.JobOptions{MaxAttempts: 1000, Group: stages[0], After: stages[1], Limit: oneOf(w.T, "limit", 0, 0, 1, 2)}
	e := oracle.Entry{Payload: fmt.Sprint("payload ", n), State: names.Ready, Group: o.Group, After: o.After,
		Limit: o.Limit}
	if o.Limit > 0 {
		o.LimitKey = fmt.Sprint("limit of ", o.Limit)
	}
	if o.After == "" && oneOf(w.T, "delayed", false, false, false, true) {
		o.Delay, e.State = ages, names.Delayed
	}
	switch e.Key = oneOf(w.T, "key", "key", "", "unique", ""); e.Key {
	case "":
		return e, o
	case "unique":
		o.Unique, e.Payload = true, "the same again"
	default:
		o.Key = e.Key
	}
	o.KeyTTL = oneOf(w.T, "time to live", 30*time.Second, 0, -1)
	e.KeyTTL = cmp.Or(o.KeyTTL, 5*time.Minute)
	return e, o
}

// put adds one job, or two in an atomic batch.
func (w *rosterWorld) put() {
	size, next, now := rapid.IntRange(1, 2).Draw(w.T, "jobs"), w.roster, w.machine.Now()
	batch := []func() *core.Batch{1: w.q.Batch, 2: w.q.Atomic}[size]()
	answers, duplicates := make([]int, size), make([]bool, size)
	for i := range size {
		e, options := w.draft(len(next))
		answers[i] = next.KeyHolder(e.Key, now)
		if answers[i] < 0 {
			answers[i] = len(next)
		}
		duplicates[i], next = answers[i] < len(next), next.Put(e, now)
		_, err := batch.Enqueue(ctx, []byte(e.Payload), options)
		w.ok(err)
	}
	var results []core.Result
	if !w.change(next, nil, func() (err error) { results, err = batch.Commit(); return err }) {
		return
	}
	for i, r := range results {
		if want := w.roster[answers[i]]; r.ID != want.ID || r.Duplicate != duplicates[i] {
			w.Fatalf("at %v a put gave %+v, but the model says %+v, duplicate: %v", now, r, want, duplicates[i])
		}
	}
}

// delivered checks a job that was handed out, and returns its index.
func (w *rosterWorld) delivered(job core.Job, payload io.Reader, moved bool) int {
	w.count.deliveries++
	data, err := io.ReadAll(payload)
	w.ok(err)
	i := w.index(job.ID)
	if i < 0 || !w.roster.MayRun(w.roster[i]) || w.roster[i].Moved != moved || string(data) != w.roster[i].Payload {
		w.Fatalf("%s was delivered with %q, against the model\n%+v", job.ID, data, w.roster)
	}
	return i
}

// exhausted checks that a queue which gave no more had no more to give.
func (w *rosterWorld) exhausted(moved bool) {
	for _, e := range w.roster {
		if e.Moved == moved && w.roster.MustRun(e) {
			w.Fatalf("%+v was not delivered\n%+v", e, w.roster)
		}
	}
}

// pollIsDue lets a second pass, since consumers look for jobs to free only now and then.
func (w *rosterWorld) pollIsDue() { w.machine.Advance(time.Second) }

func (w *rosterWorld) leaseMany() {
	count := rapid.IntRange(1, 3).Draw(w.T, "count")
	var leases []*core.Lease
	var err error
	w.pollIsDue()
	if !w.try(func() { leases, err = w.q.TryLeaseMany(ctx, count, ages) }) {
		return
	}
	w.expect(err, unless(len(leases) > 0, core.ErrEmpty))
	for _, l := range leases {
		w.roster, w.leases[l.Job().ID] = w.roster.Become(w.delivered(l.Job(), l.Payload(), false), names.Leased), l
	}
	w.adopt(w.roster)
	if len(leases) < count {
		w.exhausted(false)
	} else if len(leases) > count {
		w.Fatalf("%d leases were asked for, and %d given", count, len(leases))
	}
}

func (w *rosterWorld) pop() {
	q := oneOf(w.T, "queue", w.q, w.other)
	w.pollIsDue()
	var rosters []oracle.Roster
	for i, e := range w.roster {
		if w.roster.MayRun(e) && e.Moved == (q == w.other) {
			rosters = append(rosters, w.roster.Ack(i, w.machine.Now()))
		}
	}
	var job core.Job
	var payload core.PayloadReader
	var err error
	if !w.try(func() { job, payload, err = q.TryPop(ctx) }, rosters...) {
		return
	}
	if errors.Is(err, core.ErrEmpty) {
		w.exhausted(q == w.other)
		return
	}
	w.ok(err)
	w.adopt(w.roster.Ack(w.delivered(job, payload, q == w.other), w.machine.Now()))
	w.ok(payload.Close())
}

func (w *rosterWorld) settle() {
	i, e := w.anyJob(func(e oracle.Entry) bool { return e.State == names.Leased })
	switch l := w.leases[e.ID]; oneOf(w.T, "action", "ack", "bury", "ack", "move", "release") {
	case "ack":
		w.change(w.roster.Ack(i, w.machine.Now()), nil, l.Ack)
	case "bury":
		w.change(w.roster.Become(i, names.Dead), nil, func() error { return l.Bury(core.ConsumerRejected) })
	case "move":
		w.change(w.roster.Move(i), nil, func() error { return l.Move(w.other) })
	case "release":
		w.change(w.roster.Become(i, names.Ready), nil, func() error { return w.q.Release(ctx, e.ID) })
	}
}

// refusal returns what an operator's command on a job fails with, given the states that it accepts.
func refusal(e oracle.Entry, accepted ...names.State) error {
	if e.Moved || e.Erased {
		return core.ErrNotFound
	}
	return unless(slices.Contains(accepted, e.State), core.ErrInvalid)
}

func (w *rosterWorld) move() {
	// Whether a follower that may run can be moved depends on whether anyone has freed it yet.
	i, e := w.anyJob(func(e oracle.Entry) bool { return e.After == "" || !e.Freed || e.State != names.Ready })
	want := cmp.Or(refusal(e, names.Ready, names.Delayed, names.Dead), unless(e.Freed, core.ErrInvalid))
	w.change(w.roster.Move(i), want, func() error { return w.q.Move(ctx, e.ID, w.other) })
}

func (w *rosterWorld) remove() {
	i, e := w.anyJob(func(e oracle.Entry) bool { return !e.Moved && !e.Erased })
	w.change(w.roster.Remove(i), refusal(e, names.Ready, names.Delayed, names.Dead, names.Receipt),
		func() error { return w.q.Remove(ctx, e.ID) })
}

// dismiss takes a moved job out of its group. No job file shows that, so it is never interrupted.
func (w *rosterWorld) dismiss() {
	i, e := w.anyJob(func(e oracle.Entry) bool { return e.Moved })
	w.expect(w.q.Remove(ctx, e.ID), unless(e.Group != "", core.ErrNotFound))
	w.adopt(w.roster.Remove(i))
}

func (w *rosterWorld) requeue() {
	anyState := rapid.Bool().Draw(w.T, "any state")
	accepted := []names.State{names.Dead, names.Delayed, names.Receipt}
	i, e := w.anyJob(func(e oracle.Entry) bool { return anyState || refusal(e, accepted...) == nil })
	var id core.JobID
	want := refusal(e, accepted...)
	call := func() (err error) {
		id, err = w.q.Requeue(ctx, e.ID, nil)
		return err
	}
	if w.change(w.roster.Requeue(i, w.machine.Now()), want, call) && want == nil && id != w.roster[i].ID {
		w.Fatalf("a requeue gave %s, but the job is %+v", id, w.roster[i])
	}
}

// passTime can land on the end of a key's time to live exactly, or just short of it.
func (w *rosterWorld) passTime() {
	now := w.machine.Now()
	_, e := w.anyJob(func(e oracle.Entry) bool { return e.Key != "" && e.Acked.Add(e.KeyTTL).After(now) })
	w.machine.Advance(e.Acked.Add(e.KeyTTL).Sub(now) - oneOf[time.Duration](w.T, "short by", 0, 1))
}

func rosterProperty(profile simfs.Profile, count *tally) func(*rapid.T) {
	return func(t *rapid.T) {
		w := &rosterWorld{T: t, count: count,
			machine: simfs.New(simfs.Config{Profile: profile, Seed: rapid.Uint64().Draw(t, "seed")})}
		for _, queue := range []string{dir, otherDir} {
			q, err := core.Init(queue, &core.InitOptions{System: w.machine.Start(), Shards: oneOf[uint32](t, "shards", 1, 2)})
			w.ok(err)
			w.ok(q.Close())
		}
		w.boot()
		repeat(t, count,
			w.put, w.leaseMany, w.settle, w.passTime, w.put, w.pop, w.requeue, w.settle, w.move, w.remove, w.dismiss, w.put,
			func() { w.recover(); w.adopt(w.roster) }, func() { w.reboot() },
		)
		w.reboot()
		count.runs++
	}
}

func TestCoreFollowsTheRoster(t *testing.T) { checkOnBothProfiles(t, 40, rosterProperty) }
