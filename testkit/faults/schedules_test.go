package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// period is longer than the judge sets the clocks forward.
const period = 1000 * 24 * time.Hour

func aSchedule(job core.JobOptions) core.Schedule {
	job.MaxAttempts, job.Priority = outsider, -9
	return core.Schedule{Name: "report", Every: period, Payload: []byte("scheduled"), Job: job}
}

func addSchedule(job core.JobOptions) func(*core.Queue) error {
	return func(q *core.Queue) error {
		_, _, err := q.AddSchedule(ctx, aSchedule(job))
		return err
	}
}

func scheduled(job core.JobOptions) func(*world) {
	return func(w *world) {
		w.outsiders = true
		must(addSchedule(job)(w.q))
	}
}

// popAll takes the scheduled jobs, which come before all others, and leaves no trace of them.
func (w *world) popAll() (ids []core.JobID) {
	for left := w.jobs(outsider); len(left) > 0; left = w.jobs(outsider) {
		if left[0].State == core.Receipt {
			must(w.q.Remove(ctx, left[0].ID))
			continue
		}
		job, payload, err := w.q.TryPop(ctx)
		must(err)
		must(payload.Close())
		ids = append(ids, job.ID)
	}
	return ids
}

// deliversOnce takes a job that has appeared before anybody has finished its firing, and cuts the power.
func deliversOnce(w *world) {
	w.open()
	w.machine.Advance(time.Minute) // past any delay
	early := w.popAll()
	w.loseUnsynced()
	w.open()
	w.recover(nil)
	w.machine.Advance(time.Minute)
	all := append(early, w.popAll()...)
	if len(all) > 1 || len(all) == 0 && w.told["taken"] != ledger.Unknown {
		failf("one time made the jobs %v, of which %v came before a power cut", all, early)
	}
	if status := value(w.q.Schedules(ctx))[0]; !status.Next.After(w.machine.Now()) || status.Last.IsZero() {
		failf("the schedule has not moved on: %+v", status)
	}
}

// clearScheduled leaves the judge a queue with no job that the ledger lacks.
func clearScheduled(w *world) {
	w.open()
	w.recover(nil)
	w.machine.Advance(time.Minute)
	w.told["taken"] = ledger.Unknown
	w.popAll()
}

func firing(name string, job core.JobOptions, more ...func(*world)) scenario {
	return scenario{
		name: name, housekeeping: true, prepare: steps(scheduled(job), wait(period), warm, steps(more...)),
		act: recoverAll, verify: deliversOnce, resume: clearScheduled,
	}
}

// firingKeyed also requires that the job holds its key and its group.
func firingKeyed() scenario {
	s := firing("schedule-fire-keyed", core.JobOptions{Key: "key", KeyTTL: -1, Group: "scheduled"})
	s.verify = func(w *world) {
		other := w.fork()
		if jobs := other.useQueue(); len(jobs) == 1 && jobs[0].State == core.Ready {
			other.checkKey(jobs)
			if group := value(other.q.Group(ctx, "scheduled")); group.Pending != 1 {
				failf("the job is at %v, but its group is %+v", jobs, group)
			}
		}
		deliversOnce(w)
	}
	return s
}

// scheduleChange checks a change by whether the schedule is listed and whether it then fires, which must agree.
func scheduleChange(name string, prepare func(*world), call func(*core.Queue) error, firesAfter bool) scenario {
	return scenario{
		name: name, prepare: steps(func(w *world) { w.outsiders = true }, prepare), excuses: []error{core.ErrNotFound},
		act: func(w *world) { w.tell(name, func() error { return call(w.q) }) },
		verify: func(w *world) {
			w.open()
			active := slices.ContainsFunc(value(w.q.Schedules(ctx)), func(s core.ScheduleStatus) bool { return !s.Paused })
			if w.told[name] == ledger.Committed {
				agree(name, ledger.Committed, active == firesAfter)
			}
			w.machine.Advance(period)
			w.recover(nil)
			if made := w.jobs(outsider); active != (len(made) == 1) {
				failf("that the schedule is active is %v, and it made %v", active, made)
			}
		},
	}
}

func pauseSchedule(q *core.Queue) error  { return q.PauseSchedule(ctx, "report") }
func resumeSchedule(q *core.Queue) error { return q.ResumeSchedule(ctx, "report") }
func removeSchedule(q *core.Queue) error { return q.RemoveSchedule(ctx, "report") }

var schedules = []scenario{
	firing("schedule-fire", core.JobOptions{}),
	firingKeyed(),
	firing("schedule-fire-delayed", *later),
	firing("schedule-fire-unfinished", core.JobOptions{},
		failing("ext/schedules/records", recoverAll), func(w *world) { must(w.q.Reopen()) }),
	scheduleChange("schedule-add", warm, addSchedule(core.JobOptions{}), true),
	scheduleChange("schedule-pause", scheduled(core.JobOptions{}), pauseSchedule, false),
	scheduleChange("schedule-resume", steps(scheduled(core.JobOptions{}), having(pauseSchedule)), resumeSchedule, true),
	scheduleChange("schedule-remove", scheduled(core.JobOptions{}), removeSchedule, false),
}

func TestAScheduledJobWhosePromoterWasKilledRunsOnce(t *testing.T) {
	promoted := firing("promoted", *later, recoverAll, wait(time.Minute), killedAt("ready/", recoverAll))
	bubble(t, func() { deliversOnce(start(promoted, simfs.Weak, 2)) })
}
