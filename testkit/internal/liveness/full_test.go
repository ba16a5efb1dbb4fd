package liveness

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// shortages each leave so many blocks, or inodes, free.
var shortages = map[string]func(m *simfs.Machine, free int64){
	"no block": func(m *simfs.Machine, free int64) {
		bytes, _ := m.Usage()
		m.SetLimits(bytes+free*4096, 0)
	},
	"no inode": func(m *simfs.Machine, free int64) {
		_, inodes := m.Usage()
		m.SetLimits(0, inodes+free)
	},
}

// A backlog has more jobs than the reserve has blocks, and more families than it has inodes.
const families, familySize = 20, 3

func (u *user) putBacklog(k kind) {
	for i := range families {
		family := fmt.Sprint("family ", i)
		u.putKind(k, family, numbered(family, familySize)...)
		if k.follower != nil {
			u.put("after "+family, k.follower(family))
		}
	}
}

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, " job ", i))
	}
	return names
}

// waysOut each empty a queue of all but receipts.
var waysOut = map[string]func(*user){
	"ack":                 func(u *user) { u.settleAll(u.ack) },
	"retry, then remove":  func(u *user) { u.settleAll(u.retry); u.removeEach() },
	"bury, then purge":    func(u *user) { u.settleAll(u.bury); u.purge() },
	"dead letter":         func(u *user) { u.settleAll(u.deadLetter); u.purge() },
	"remove":              (*user).removeEach,
	"purge":               (*user).purge,
	"move":                func(u *user) { u.moveEach(); u.purge() },
	"work":                func(u *user) { u.work(nil, nil) },
	"failing work":        func(u *user) { u.work(errHandler, nil); u.purge() },
	"work with output":    func(u *user) { u.workWith(leaveOutput, nil, nil) },
	"failing with output": func(u *user) { u.workWith(leaveOutput, errHandler, nil); u.purge() },
	"work to dead letter": func(u *user) { u.work(errHandler, u.letters); u.purge() },
}

var errHandler = errors.New("the job fails")

// unfinished lists the jobs that are not acked.
func (w *world) unfinished() []judge.File {
	disk, err := judge.Survey(w.machine.Start(), dir)
	must(err)
	return slices.DeleteFunc(disk.Files, func(f judge.File) bool { return f.State == core.Receipt })
}

// requireNoneToRun allows for the jobs that a failed one holds back. With no room to park it, one that
// waits for its turn stays ready.
func (u *user) requireNoneToRun() {
	for _, f := range u.unfinished() {
		if f.State == core.Dead || f.Parked() {
			continue
		}
		job, err := u.q.Inspect(context.Background(), f.ID)
		must(err)
		if job.OrderKey == "" || job.Attempt > 0 || u.nameOf(f.ID) == numbered(job.OrderKey, 1)[0] {
			must(fmt.Errorf("%s was not delivered", f.Path))
		}
	}
}

// settleAll takes several jobs at a time, so that limits are met, and lets new buckets fall due on the way.
func (u *user) settleAll(settle func(*ledger.Held)) {
	for round, idle := 1, 0; idle < 2; round++ {
		taken := u.claimSome()
		for _, held := range taken {
			settle(held)
		}
		switch {
		case len(taken) == 0:
			idle++
			u.machine.Advance(time.Minute)
		case round%8 == 0:
			u.machine.Advance(time.Hour)
		default:
			idle = 0
		}
	}
	u.requireNoneToRun()
}

func (u *user) claimSome() (taken []*ledger.Held) {
	u.do("claim", func(ctx context.Context) error {
		leases, err := u.q.TryLeaseMany(ctx, 3, longLease)
		for _, lease := range leases {
			held, err := u.ledger.Delivered(u.process, lease)
			must(err)
			taken = append(taken, held)
		}
		if errors.Is(err, core.ErrEmpty) {
			return nil
		}
		return err
	})
	return taken
}

func (u *user) nameOf(id core.JobID) string {
	for name, other := range u.ids {
		if other == id {
			return name
		}
	}
	return ""
}

func (u *user) removeEach() {
	for _, f := range u.unfinished() {
		u.remove(u.nameOf(f.ID))
	}
}

func (u *user) moveEach() {
	for _, f := range u.unfinished() {
		if !f.Parked() {
			u.move(u.nameOf(f.ID))
		}
	}
}

// purge removes all at once what is left.
func (u *user) purge() {
	u.do("purge", func(ctx context.Context) error {
		var jobs []core.Job
		for job, err := range u.q.Jobs(ctx, &core.Filter{States: []core.State{core.Ready, core.Delayed, core.Dead}}) {
			must(err)
			u.mayHave(ledger.Remove, job)
			jobs = append(jobs, job)
		}
		_, err := u.q.RemoveJobs(ctx, jobs)
		return err
	})
}

// mayHave enters a call whose outcome the test does not hear.
func (u *user) mayHave(op ledger.Op, job core.Job) {
	tag := ledger.TagOf("", []byte(u.nameOf(job.ID)), false)
	u.ledger.Append(ledger.Entry{Op: op, Outcome: ledger.Unknown, Job: tag, ID: job.ID})
}

// work runs a worker, which also writes files of its own, until it has nothing to do for a while.
func (u *user) work(result error, deadLetters *core.Queue) {
	u.workWith(func(*core.Task) {}, result, deadLetters)
}

// leaveOutput has a result that cannot be kept show at the ack.
func leaveOutput(task *core.Task) {
	_, _ = task.LogWriter().Write(make([]byte, 20<<10))
	_ = task.SetProgress(1, "done")
	_ = task.SetResult([]byte("result"))
}

func (u *user) workWith(do func(*core.Task), result error, deadLetters *core.Queue) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	idle := time.AfterFunc(patience, cancel)
	handler := func(_ context.Context, task *core.Task) error {
		idle.Reset(patience)
		do(task)
		if result == nil {
			u.mayHave(ledger.Ack, task.Job)
		} else if deadLetters != nil {
			u.mayHave(ledger.Move, task.Job)
		}
		return result
	}
	var log lastLine
	must(u.q.Work(ctx, handler, &core.WorkOptions{
		DeadLetter: deadLetters, Backoff: core.Backoff{Base: time.Second, Max: time.Second},
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
	}))
	if err := caught(u.requireNoneToRun); err != nil {
		must(fmt.Errorf("%w; the worker last said %s", err, log))
	}
}

type lastLine []byte

func (l *lastLine) Write(line []byte) (int, error) {
	*l = slices.Clone(line)
	return len(line), nil
}

// requireDrained also judges the queue, once it has room again.
func (w *world) requireDrained() {
	if left := w.unfinished(); len(left) > 0 {
		must(fmt.Errorf("%d jobs are left, among them %s", len(left), left[0].Path))
	}
	w.machine.SetLimits(0, 0)
	must(w.judge(judge.Options{ReceiptsExpire: true})) // a full disk is given their space
}

func TestABacklogLeavesAFullDisk(t *testing.T) {
	for i, k := range kinds {
		var backlog *world
		if err := bubble(t, func() {
			backlog = newWorld(simfs.Config{Blocks: true})
			must(backlog.as(func(u *user) { u.putBacklog(k) }))
			backlog.machine.Advance(time.Hour)
		}); err != nil {
			t.Fatal(err)
		}
		for j, way := range slices.Sorted(maps.Keys(waysOut)) {
			for n, shortage := range slices.Sorted(maps.Keys(shortages)) {
				if testing.Short() && (i+j)%len(shortages) != n {
					continue
				}
				t.Run(k.name+"/"+way+"/"+shortage, func(t *testing.T) {
					if err := bubble(t, func() { leaveFullDisk(backlog.clone(), shortage, way) }); err != nil {
						t.Error(err)
					}
				})
			}
		}
	}
}

func leaveFullDisk(w *world, shortage, way string) {
	shortages[shortage](w.machine, 0)
	must(w.as(waysOut[way]))
	w.requireDrained()
}

// putWithLittleRoom reports whether the jobs fitted. Those that did not must not be there, block no
// other job, and hold no key and no place in a group.
func putWithLittleRoom(w *world, k kind, size int) (fitted bool) {
	jobs := k.jobs(shared, numbered(shared, size)...)
	var refused []ledger.Job
	must(w.as(func(u *user) {
		results, _ := u.commit(context.Background(), k.atomic, jobs)
		for i, r := range results {
			if errors.Is(r.Err, core.ErrNoSpace) {
				refused = append(refused, jobs[i])
			} else if r.Err != nil {
				must(fmt.Errorf("a put that cannot be finished must not commit, but gave: %w", r.Err))
			}
		}
	}))
	must(w.as(waysOut["ack"]))
	w.clone().requireDrained()

	w.machine.SetLimits(0, 0)
	must(w.as(func(u *user) {
		if k.follower != nil {
			u.put("follower", k.follower(shared))
			u.ack(u.claim("follower"))
		}
		results, err := u.commit(context.Background(), k.atomic, refused)
		must(err)
		if slices.ContainsFunc(results, func(r core.Result) bool { return r.Duplicate }) {
			must(errors.New("a put that failed still holds its key"))
		}
	}))
	return len(refused) == 0
}

func TestAPutThatDoesNotFitLeavesNothing(t *testing.T) {
	for _, k := range kinds {
		for shortage, leave := range shortages {
			for _, size := range []int{1, 20} {
				t.Run(fmt.Sprint(k.name, "/", shortage, "/", size), func(t *testing.T) {
					if err := bubble(t, func() { putWithMoreAndMoreRoom(k, size, leave) }); err != nil {
						t.Error(err)
					}
				})
			}
		}
	}
}

func putWithMoreAndMoreRoom(k kind, size int, leave func(*simfs.Machine, int64)) {
	base := newWorld(simfs.Config{Blocks: true})
	must(base.as(func(u *user) { u.putKind(kinds[0], "", numbered("earlier", 3)...) }))
	const plenty = 200
	stride := int64(1)
	if testing.Short() {
		stride += int64(size / 4)
	}
	for free, fitted := int64(0), false; !fitted; free += stride {
		w := base.clone()
		leave(w.machine, free)
		if err := caught(func() { fitted = putWithLittleRoom(w, k, size) }); err != nil {
			must(fmt.Errorf("with %d free: %w", free, err))
		}
		if free == 0 && fitted || free > plenty {
			must(fmt.Errorf("with %d free, that the put fits is %t", free, fitted))
		}
	}
}
