package faults

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

func buryOutsider(w *world) { must(bury(value(w.q.LeaseID(ctx, w.ids["job"], leaseTime)))) }

// putDeadMember leaves a dead job that holds a key, and holds a follower back.
func putDeadMember(w *world) {
	w.putOutsider(core.JobOptions{Key: "key", Group: "group"})
	buryOutsider(w)
	putFollower(w)
}

// quarantineOutsider sets a sound job aside, as a claim does with one that was misread.
func quarantineOutsider(w *world) {
	to := names.QuarantinePath(names.QuarantineID{1}, names.PayloadCorrupt)
	must(w.process.Rename(fslinux.CWD, root+"/"+w.jobs(outsider)[0].Path, fslinux.CWD, root+"/"+to.String()))
	w.machine.SyncAll()
}

// useQueue does what finishes an interrupted change, and returns the outsiders that are then there.
func (w *world) useQueue() []judge.File {
	w.open()
	w.recover(nil)
	return w.jobs(outsider)
}

// checkKey requires that the key is held by the one job, or is free if there is none.
func (w *world) checkKey(jobs []judge.File) {
	id := value(w.q.Enqueue(ctx, nil, &core.JobOptions{Key: "key"}))
	if len(jobs) > 0 && id != jobs[0].ID || len(jobs) == 0 && id == w.ids["job"] {
		failf("a put with the key gave %s, where its jobs were %v", id, jobs)
	}
}

func (w *world) checkFollower(waits bool) {
	w.machine.Advance(time.Minute)
	w.recover(nil)
	if jobs := w.jobs(follower); len(jobs) != 1 || (jobs[0].State == names.Delayed) != waits {
		failf("that the follower waits should be %v, but it is at %v", waits, jobs)
	}
}

// dismiss removes the outsider as an operator would, wherever it has got to, which frees its follower.
func dismiss(w *world) {
	ids := []core.JobID{w.ids["job"]}
	for _, file := range w.useQueue() {
		ids = append(ids, file.ID)
	}
	for _, id := range ids {
		if err := w.q.Remove(ctx, id); !errors.Is(err, core.ErrNotFound) {
			must(err)
		}
	}
}

func remove(w *world) { w.mutate(func(id core.JobID) error { return w.q.Remove(ctx, id) }) }

// removeUnaided cannot make up for a failed fsync by itself, which leaves that to whoever resolves it.
func removeUnaided(w *world) {
	failSync := w.intercept
	w.during(func(c *hook.Call) error {
		if c.Op == hook.Mkdir && w.lostPages {
			return syscall.EIO
		}
		return failSync(c)
	}, remove)
}

func removed(w *world) {
	agree("the removal", w.mutated(), len(w.jobs(outsider)) == 0)
	if len(w.jobs(outsider)) == 0 {
		w.checkForgotten()
	}
}

// checkForgotten is for when a job has gone without trace. Unless that is on record, the ticket of
// its put would resolve to a job that never was.
func (w *world) checkForgotten() {
	if !w.exists("ext/forgotten") || !bytes.HasPrefix(w.read("ext/forgotten"), []byte("1 ")) {
		failf("a job has gone, and ext/forgotten does not say so")
	}
}

func removedFromKeyAndGroup(w *world) {
	removed(w)
	jobs := w.useQueue()
	w.checkKey(jobs)
	w.checkFollower(len(jobs) > 0)
}

// ackUnrecorded leaves an ack whose process died before its last barrier, and before it had told the key.
func ackUnrecorded(w *world) {
	killedAt("ready/", ackOutsider)(w)
	if slices.Contains(leanProfiles, w.machine.Profile()) {
		w.machine.SyncAll() // the last barrier is the only one, and a power cut must not undo the ack itself
	}
}

func removedButKeepsItsKey(w *world) {
	if !w.receiptsExpire { // a full disk may take the receipt first
		removed(w)
	}
	w.open()
	if value(w.q.Enqueue(ctx, nil, &core.JobOptions{Key: "key"})) != w.ids["job"] {
		failf("the key went with the receipt, before its time was over")
	}
}

// removeUnticketed is for a quarantined file or a mere record, which has no job's name for a ticket to hold.
func removeUnticketed(w *world) {
	w.tell("remove", func() error { return w.q.Remove(ctx, w.ids["job"]) })
}

// purge removes every dead job under shared barriers.
func purge(w *world) {
	w.next()
	var jobs []core.Job
	for job, err := range w.q.Jobs(ctx, &core.Filter{States: []core.State{core.Dead}}) {
		if err != nil {
			w.report(err, nil)
			return
		}
		jobs = append(jobs, job)
	}
	var ends []func(core.JobID, error)
	for _, job := range jobs {
		ends = append(ends, w.begin(job.ID, job.Path, func(core.JobID, error) {}))
	}
	results, _ := w.q.RemoveJobs(ctx, jobs)
	for i, result := range results {
		ends[i](result.ID, result.Err)
		w.report(result.Err, nil)
	}
}

var removals = []scenario{
	{name: "remove", prepare: steps(put(nil), putOutsider), act: remove, verify: removed},
	{name: "remove-unjournaled", prepare: steps(unjournaled, putOutsider), act: remove, verify: removed},
	{name: "remove-member", housekeeping: true, prepare: putDeadMember, act: remove, verify: removedFromKeyAndGroup,
		tidy: dismiss},
	{name: "remove-receipt", prepare: steps(putKeyedOutsider, leaseOutsider, ackOutsider), act: remove,
		excuses: []error{core.ErrNotFound}, verify: removedButKeepsItsKey},
	{name: "remove-receipt-unrecorded", prepare: steps(putKeyedOutsider, leaseOutsider, ackUnrecorded),
		act: remove, excuses: []error{core.ErrNotFound}, verify: removedButKeepsItsKey,
		beyond: func(f fault) bool { return f.timing == dropping && strings.HasPrefix(f.call, "sync ready/") }},
	{name: "remove-quarantined", prepare: steps(putOutsider, quarantineOutsider), act: removeUnticketed,
		excuses: []error{core.ErrNotFound}, tidy: dismiss, verify: func(w *world) {
			agree("the removal", w.told["remove"], len(w.survey().Quarantined) == 0)
			if len(w.survey().Quarantined) == 0 {
				w.checkForgotten()
			}
		}},
	{name: "resolve-remove", poisoned: true, prepare: steps(putOutsider, failing("ready/", removeUnaided)), act: stabilize,
		verify: removed},
	{name: "purge", prepare: steps(putOutsider, buryOutsider, putOutsider, buryOutsider, put(nil)), act: purge,
		verify: func(w *world) {
			if len(w.jobs(outsider)) < 2 {
				w.checkForgotten()
			}
		}},
}

func requeue(w *world) {
	w.mutate(func(id core.JobID) error {
		_, err := w.q.Requeue(ctx, id, nil)
		return err
	})
}

// replacedOnce requires the old job or its copy, never both, and the copy alone after a repeat.
func replacedOnce(w *world) {
	jobs := w.useQueue()
	if aside := w.survey().Quarantined; len(jobs)+len(aside) != 1 {
		failf("after a requeue there are %v and %v", jobs, aside)
	}
	replaced := len(jobs) == 1 && jobs[0].ID != w.ids["job"]
	agree("the requeue", w.mutated(), replaced)
	if replaced {
		w.checkForgotten()
	}
	if _, err := w.q.Requeue(ctx, w.ids["job"], nil); errors.Is(err, core.ErrNotFound) != replaced {
		failf("a repeated requeue gave %v beside %v", err, jobs)
	}
	jobs = w.jobs(outsider)
	if len(jobs) != 1 || jobs[0].State != names.Ready || jobs[0].Attempt != 0 {
		failf("a repeated requeue left %v", jobs)
	}
}

// strand moves the outsider's file to where e2fsck leaves one that has no name.
func strand(w *world) {
	must(w.process.Rename(fslinux.CWD, root+"/"+w.jobs(outsider)[0].Path, fslinux.CWD, root+"/"+stranded))
	w.machine.SyncAll()
}

const stranded = "../lost"

func requeueFile(w *world) {
	data := w.read(stranded)
	w.mutate(func(core.JobID) error {
		_, err := w.q.RequeueFile(ctx, bytes.NewReader(data), int64(len(data)), nil)
		return err
	})
}

func restoredOnce(w *world) {
	agree("the requeue", w.mutated(), len(w.useQueue()) > 0)
	requeueFile(w)
	if len(w.jobs(outsider)) != 1 {
		failf("a repeated requeue left %v", w.jobs(outsider))
	}
}

// outsiderIs verifies a change that takes the outsider to one state, and keeps its id.
func outsiderIs(what string, state names.State) func(*world) {
	return func(w *world) {
		jobs := w.jobs(outsider)
		if len(jobs) != 1 {
			failf("the job is at %v", jobs)
		}
		agree(what, w.mutated(), jobs[0].State == state)
	}
}

var requeues = []scenario{
	{name: "requeue-dead", prepare: steps(putOutsider, buryOutsider), act: requeue, verify: replacedOnce},
	{name: "requeue-member", prepare: putDeadMember, act: requeue, tidy: dismiss, verify: func(w *world) {
		replacedOnce(w)
		w.checkKey(w.jobs(outsider))
		w.checkFollower(true)
		must(w.q.Remove(ctx, w.jobs(outsider)[0].ID))
		w.checkFollower(false)
	}},
	{name: "requeue-quarantined", prepare: steps(putOutsider, quarantineOutsider), act: requeue, verify: replacedOnce,
		tidy: dismiss},
	{name: "requeue-delayed", prepare: func(w *world) { w.putOutsider(core.JobOptions{Delay: time.Hour}) }, act: requeue,
		verify: outsiderIs("the requeue", names.Ready)},
	{name: "requeue-file", prepare: steps(putOutsider, strand), act: requeueFile, verify: restoredOnce},
}

// setting sweeps a change of the settings. shows tells by the queue's behaviour whether it is in force.
func setting(name string, prepare func(*world), call func(*core.Queue) error, shows func(*world) bool) scenario {
	return scenario{
		name: name, prepare: prepare,
		act: func(w *world) { w.tell(name, func() error { return call(w.q) }) },
		verify: func(w *world) {
			w.open()
			agree(name, w.told[name], shows(w))
		},
		resume: func(w *world) {
			w.open()
			w.told[name] = ledger.Unknown
			must(errors.Join(w.q.Resume(ctx), w.q.Undrain(ctx)))
		},
	}
}

func refusesClaims(w *world) bool { return len(w.claimAll()) == 0 }

func refusesPuts(w *world) bool {
	_, err := w.q.Enqueue(ctx, nil, nil)
	return errors.Is(err, core.ErrDraining)
}

func not(shows func(*world) bool) func(*world) bool { return func(w *world) bool { return !shows(w) } }

func pause(q *core.Queue) error { return q.Pause(ctx, 0) }
func drain(q *core.Queue) error { return q.Drain(ctx) }

func configure(q *core.Queue) error {
	return q.Configure(ctx, func(c *core.Config) { c.MaxAttempts, c.Lease = 5, time.Hour })
}

func configured(w *world) bool {
	c := value(w.q.Config())
	if (c.MaxAttempts == 5) != (c.Lease == time.Hour) {
		failf("half of a change is in force: %+v", c)
	}
	return c.MaxAttempts == 5
}

func having(call func(*core.Queue) error) func(*world) { return func(w *world) { must(call(w.q)) } }

// unsyncedPause is one that a killed process has made visible.
var unsyncedPause = killedAt("ext", func(w *world) { w.tell("inherit-pause", func() error { return pause(w.q) }) })

var settings = []scenario{
	setting("pause", put(nil), pause, refusesClaims),
	setting("inherit-pause", steps(put(nil), unsyncedPause), pause, refusesClaims),
	setting("resume", steps(put(nil), having(pause)), func(q *core.Queue) error { return q.Resume(ctx) },
		not(refusesClaims)),
	setting("drain", put(nil), drain, refusesPuts),
	setting("undrain", having(drain), func(q *core.Queue) error { return q.Undrain(ctx) }, not(refusesPuts)),
	setting("config", put(nil), configure, configured),
	{name: "reset-clock", housekeeping: true, prepare: stickClock, act: resetClock, verify: clockIsRight,
		resume: steps(open, resetClock)},
}

// stickClock leaves two delays that were counted from a watermark a year ahead.
func stickClock(w *world) {
	right := w.machine.Now()
	w.machine.SetWall(right.AddDate(1, 0, 0))
	w.put(nil)
	w.machine.SetWall(right)
	for range 2 {
		w.put(&core.JobOptions{Delay: time.Hour, MaxAttempts: marked})
	}
}

func resetClock(w *world) {
	w.tell("reset", func() error {
		_, err := w.q.ResetClock(ctx)
		return err
	})
}

// clockIsRight repeats a reset that did not finish. No job may then be due early, or a year late.
func clockIsRight(w *world) {
	w.open()
	if w.told["reset"] != ledger.Committed {
		w.recover(nil)
		resetClock(w)
	}
	now := w.machine.Now()
	if floor := value(w.q.Now()); floor.After(now) {
		failf("the queue's time is %v at %v", floor, now)
	}
	if jobs := w.jobs(marked); slices.ContainsFunc(jobs, func(f judge.File) bool {
		return time.Unix(0, int64(f.NotBefore)).Sub(now).Round(time.Minute) != time.Hour
	}) {
		failf("at %v the jobs that were delayed by an hour are %v", now, jobs)
	}
}

func TestAJobWhoseBurialWasKilledLeavesForGood(t *testing.T) {
	buryHeld := func(w *world) { must(bury(w.leases[0].Lease)) }
	buried := scenario{prepare: steps(putOutsider, leaseOutsider, killedAt("ready/", buryHeld))}
	ways := map[string]func(*world){"remove": remove, "requeue": requeue, "move": steps(makeOther, move)}
	for name, leave := range ways {
		t.Run(name, func(t *testing.T) {
			bubble(t, func() {
				w := start(buried, simfs.Weak, 16) // so that a copy's barrier is not that of the old shard
				leave(w)
				if w.mutated() != ledger.Committed {
					failf("it was %s", w.mutated())
				}
				w.loseUnsynced()
				for _, job := range w.useQueue() {
					if job.ID == w.ids["job"] {
						failf("the job has come back, at %s", job.Path)
					}
				}
			})
		})
	}
}
