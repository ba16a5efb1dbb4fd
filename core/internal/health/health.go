// Package health judges whether a queue needs a person.
//
// The judgement is a pure function of [Facts], which are all read from the queue's own files. So every
// process gives the same answer, even one that has just started. docs/monitoring.md states the rules.
package health

import (
	"fmt"
	"time"
)

// Status is the verdict in a word. Scripts and alerts match these.
type Status string

// The statuses.
const (
	Idle     Status = "idle"
	OK       Status = "ok"
	Draining Status = "draining"
	Behind   Status = "behind"
	Paused   Status = "paused"
	NoWorker Status = "no_worker"
	Failing  Status = "failing"
	Stuck    Status = "stuck"
	Damaged  Status = "damaged"
)

const (
	// patience is how long a job may be left waiting by a worker with room, or between the claims of a
	// program that leases jobs by itself.
	patience = 30 * time.Second
	// missedAfter is how late a schedule may be, since cron may start its worker only once a minute.
	missedAfter = time.Minute + patience
	// lastFlush is how long after it has left a worker may still report its claims.
	lastFlush = 3 * time.Second
	// enough is how many outcomes or attempts a share is taken over, if there have been so many.
	enough = 10
)

// Facts is what a queue's files say at one moment.
type Facts struct {
	Now time.Time

	// Waiting jobs could be claimed now: they are ready, or delayed and past their time.
	Waiting      int64
	WaitingSince time.Time // of the one that has waited longest
	// ScheduleDue is the earliest next time of a schedule, if there is one.
	ScheduleDue time.Time
	// Later jobs wait for a time, a rate, a slot or other jobs.
	Later int64
	// Held jobs are those of Later that wait for a job that is dead or missing.
	Held int64
	// Running jobs have a lease in force, and Expired ones a lease that has run out.
	Running, Expired  int64
	ExpiredSince      time.Time
	Orphans           bool // some of those leases are known to be a dead worker's
	Dead, Quarantined int64
	DeadLetters       int64 // jobs that died here, and are still in a dead-letter queue

	Paused          bool
	RateLimited     bool // the queue's own rate allows few claims, or none, for now
	SettingsChanged time.Time

	OfRun          bool // the jobs are the items of a run, which alone knows how to make a command of one
	Workers        int
	FullWorkers    int       // those with no free slot
	WorkersChanged time.Time // when one last came, went or was seen alive before it died; zero if none ever has

	Trend Trend
}

// Verdict is a status, why, and what to do about it.
type Verdict struct {
	Status   Status
	Reason   string
	NextStep string // empty if there is nothing to do
}

// Judge gives the first verdict that applies. Causes come before their effects: with no worker the
// backlog grows too, but it is the worker that is wanted.
func Judge(f Facts) Verdict {
	for _, rule := range []func(Facts) (Verdict, bool){damaged, held, paused, noWorker, stuck, dying, erring, backlog} {
		if verdict, applies := rule(f); applies {
			return verdict
		}
	}
	verdict := atEase(f)
	if f.Dead > 0 {
		verdict.NextStep = fmt.Sprintf("Requeue or remove %s when you have time.", plural(f.Dead, "dead job"))
	}
	return verdict
}

func damaged(f Facts) (Verdict, bool) {
	reason := fmt.Sprintf("The quarantine holds %s.", plural(f.Quarantined, "damaged file"))
	return Verdict{Damaged, reason, "Check the queue and the disk, then requeue or remove each file."}, f.Quarantined > 0
}

func held(f Facts) (Verdict, bool) {
	reason := fmt.Sprintf("A dead or missing job holds back %s.", plural(f.Held, "other job"))
	return Verdict{Stuck, reason, "Requeue that job, or remove it to go on without it."}, f.Held > 0
}

func paused(f Facts) (Verdict, bool) {
	reason := fmt.Sprintf("Claims are stopped, with %s waiting.", plural(f.Waiting, "job"))
	return Verdict{Paused, reason, "Resume the queue when jobs may run again."}, f.Paused
}

func noWorker(f Facts) (Verdict, bool) {
	next := "Start a worker, and find out why there is none."
	if f.OfRun {
		next = "Carry on with the run that this folder belongs to, with the same input and flags."
	}
	switch {
	case f.Workers > 0 || f.hasOtherConsumer():
		return Verdict{}, false
	case f.Waiting > 0:
		reason := fmt.Sprintf("There is no worker, with %s waiting for up to %s.", plural(f.Waiting, "job"), f.waited())
		return Verdict{NoWorker, reason, next}, true
	case !f.ScheduleDue.IsZero() && f.Now.Sub(f.ScheduleDue) >= missedAfter:
		reason := fmt.Sprintf("There is no worker to fire a schedule that was due %s ago.", rounded(f.Now.Sub(f.ScheduleDue)))
		return Verdict{NoWorker, reason, next}, true
	}
	abandoned := f.Running + f.Expired
	reason := fmt.Sprintf("There is no worker, and whoever leased %s has gone.", plural(abandoned, "job"))
	return Verdict{NoWorker, reason, next}, abandoned > 0
}

// hasOtherConsumer reports whether a program that is no registered worker is taking jobs. Only a claim
// since the last worker left shows that, or a worker would seem to live on in its own last claims.
func (f Facts) hasOtherConsumer() bool {
	after, by := f.Trend.lastRise(claims)
	if f.Orphans || !f.WorkersChanged.IsZero() && !after.After(f.WorkersChanged.Add(lastFlush)) {
		return false
	}
	return f.Running > 0 || f.Expired == 0 && f.Now.Sub(by) < patience
}

func stuck(f Facts) (Verdict, bool) {
	_, claimed := f.Trend.lastRise(claims)
	long := func(since time.Time) bool { return f.Now.Sub(since) >= patience }
	switch {
	case f.Workers == 0 || !long(claimed) || !long(f.WorkersChanged) || !long(f.SettingsChanged):
		return Verdict{}, false
	case f.Expired > 0 && long(f.ExpiredSince):
		reason := fmt.Sprintf("No worker has renewed or taken back %s for %s.",
			plural(f.Expired, "expired lease"), rounded(f.Now.Sub(f.ExpiredSince)))
		return Verdict{Stuck, reason, "See whether the workers are suspended or hung, and restart them."}, true
	}
	// One full worker is excuse enough: the filters of the others may leave these jobs to it.
	ignored := f.Waiting > 0 && long(f.WaitingSince) && f.FullWorkers == 0 && !f.RateLimited
	reason := fmt.Sprintf("Every worker has room, but none takes a job, with %s waiting for up to %s.",
		plural(f.Waiting, "job"), f.waited())
	return Verdict{Stuck, reason, "Check the workers' filters and logs, and whether they are suspended."}, ignored
}

// dying has no time limit, so that a night's failures still show in the morning. It ends when jobs
// succeed, or when someone has dealt with the dead.
func dying(f Facts) (Verdict, bool) {
	recent := f.Trend.covering(enough, outcomes)
	died, finished := recent.rise(deaths), recent.rise(outcomes)
	reason := fmt.Sprintf("Of the last %s to finish, %d died.", plural(finished, "job"), died)
	return Verdict{Failing, reason, "Read the dead jobs' errors, mend the cause, and requeue them."},
		f.MostJobsDie() && f.Dead+f.DeadLetters > 0
}

// MostJobsDie reports whether the verdict can depend on DeadLetters, which are dear to count.
func (f Facts) MostJobsDie() bool {
	recent := f.Trend.covering(enough, outcomes)
	return 2*recent.rise(deaths) > recent.rise(outcomes)
}

// erring warns while the jobs still have attempts left.
func erring(f Facts) (Verdict, bool) {
	recent := f.Trend.covering(enough, attempts)
	failed, ended := recent.rise(failures), recent.rise(attempts)
	_, last := f.Trend.lastRise(failures)
	current := f.Now.Sub(last) < 10*patience && f.Waiting+f.Running+f.Later > 0
	reason := fmt.Sprintf("Of the last %d attempts, %d failed.", ended, failed)
	return Verdict{Failing, reason, "Read the errors of the jobs that wait for a retry, and mend the cause."},
		current && ended >= enough && 10*failed >= 9*ended
}

func atEase(f Facts) Verdict {
	_, claimed := f.Trend.lastRise(claims)
	switch {
	case f.Waiting > 0 && f.RateLimited:
		return Verdict{Status: OK, Reason: fmt.Sprintf("The rate limit has %s waiting.", plural(f.Waiting, "job"))}
	case f.Waiting > 0 && f.waited() >= shortWait:
		return Verdict{Status: OK, Reason: fmt.Sprintf("The backlog is steady, with %s waiting for up to %s.",
			plural(f.Waiting, "job"), f.waited())}
	case f.Waiting+f.Running+f.Expired > 0 || f.Workers > 0 && f.Now.Sub(claimed) < shortWait:
		return Verdict{Status: OK, Reason: "No job has waited long."}
	case f.Later > 0:
		return Verdict{Status: Idle, Reason: fmt.Sprintf("Nothing is due, with %s for later.", plural(f.Later, "job"))}
	}
	return Verdict{Status: Idle, Reason: "There is nothing to do."}
}

func (f Facts) waited() time.Duration { return rounded(f.Now.Sub(f.WaitingSince)) }

func rounded(d time.Duration) time.Duration { return max(d, 0).Round(time.Second) }

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
