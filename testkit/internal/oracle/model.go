// Package oracle is a model of the queue with no files in it. Its tests drive package core and the
// model side by side, and compare the disk with the model after every step.
package oracle

import (
	"bytes"
	"slices"
	"time"

	"github.com/steadq-go/steadq/names"
)

// Clock is the time at which an operation runs.
type Clock struct {
	Boot     names.BootID
	Boottime time.Duration
	Wall     uint64 // Unix ns
	Floor    uint64 // the wall floor
}

// Status is where a job is. The zero Status means that it does not exist.
type Status struct {
	State      names.State
	Generation uint64
	Attempt    uint32
	NotBefore  uint64
	Reason     names.DeadReason
	Boot       names.BootID
	Deadline   time.Duration
}

// StatusOf returns the part of a name that the model predicts.
func StatusOf(n names.Name) Status {
	return Status{n.State, n.Generation, n.Attempt, n.NotBefore, n.Reason, n.Boot, time.Duration(n.BootDeadline)}
}

// version is one status in a job's history.
type version struct {
	Status
	claim    uint64 // the generation of the claim that it rests on, if leased or acknowledged
	rewrites int    // tells apart versions that are otherwise alike
}

// Job is one job in the model.
type Job struct {
	Payload     string
	MaxAttempts uint32
	Priority    int16
	Micro       uint64      // its place among jobs of that priority
	ID          names.JobID // zero until it has been seen, since part of it is random

	first   Status
	history []version // from the oldest that a power cut can bring back to the one that is visible
	seen    int       // the version that was last observed
}

// Lease is a claim on a job.
type Lease struct {
	Job   *Job
	claim uint64
}

// Producer is what the order of jobs needs to know about one handle.
type Producer struct{ lastMicro uint64 }

// Queue is the model. Operations take effect at once, and may be undone by a power cut until they
// are promised.
type Queue struct{ Jobs []*Job }

// Status returns what is visible.
func (j *Job) Status() Status { return j.current().Status }

func (j *Job) current() version { return j.history[len(j.history)-1] }

func (j *Job) move(claim uint64, to Status) {
	to.Generation = j.Status().Generation + 1
	j.history = append(j.history, version{Status: to, claim: claim})
}

// Promise returns a function to call once the job's present status has been reported as committed.
func (j *Job) Promise() (committed func()) {
	promised := j.current()
	return func() {
		at := max(slices.Index(j.history, promised), 0) // absent if a later one has been promised
		j.history, j.seen = j.history[at:], max(j.seen-at, 0)
	}
}

// Stage adds a job that does not show until [Job.Publish].
func (q *Queue) Stage(now Clock, by *Producer, payload string, priority int16, maxAttempts uint32,
	delay time.Duration) *Job {
	by.lastMicro = max(by.lastMicro+1, now.Wall/1000)
	j := &Job{Payload: payload, MaxAttempts: maxAttempts, Priority: priority, Micro: by.lastMicro, history: []version{{}}}
	j.first = waiting(now, 0, delay)
	if delay > 0 {
		j.Micro = max(j.Micro, j.first.NotBefore/1000)
	}
	q.Jobs = append(q.Jobs, j)
	return j
}

// Publish makes a staged job visible.
func (j *Job) Publish() { j.history = append(j.history, version{Status: j.first}) }

func waiting(now Clock, attempt uint32, delay time.Duration) Status {
	if delay > 0 {
		return Status{State: names.Delayed, Attempt: attempt, NotBefore: now.Floor + uint64(delay)}
	}
	return Status{State: names.Ready, Attempt: attempt}
}

func (j *Job) requeue(now Clock, delay time.Duration) {
	if attempt := j.Status().Attempt; attempt < j.MaxAttempts {
		j.move(0, waiting(now, attempt, delay))
	} else {
		j.move(0, Status{State: names.Dead, Attempt: attempt, Reason: names.AttemptsExhausted})
	}
}

// Recover reaps the job if its lease has expired, and promotes it if it is due.
func (j *Job) Recover(now Clock) {
	switch s := j.Status(); {
	case s.State == names.Leased && (s.Boot != now.Boot || s.Deadline <= now.Boottime):
		j.requeue(now, 0)
	case s.State == names.Delayed && s.NotBefore <= now.Floor:
		j.move(0, waiting(now, s.Attempt, 0))
	}
}

// Recover recovers every job.
func (q *Queue) Recover(now Clock) {
	for _, j := range q.Jobs {
		j.Recover(now)
	}
}

// Claim recovers every job and leases the first that is ready. It returns nil if there is none.
func (q *Queue) Claim(now Clock, d time.Duration) *Lease {
	q.Recover(now)
	var first *Job
	for _, j := range q.Jobs {
		if j.Status().State == names.Ready && (first == nil || j.before(first)) {
			first = j
		}
	}
	if first == nil {
		return nil
	}
	return first.Claim(now, d)
}

func (j *Job) before(other *Job) bool {
	switch {
	case j.Priority != other.Priority:
		return j.Priority < other.Priority
	case j.Micro != other.Micro:
		return j.Micro < other.Micro
	}
	return bytes.Compare(j.ID[:], other.ID[:]) < 0
}

// Claim leases this job out of turn. It returns nil if it is not ready.
func (j *Job) Claim(now Clock, d time.Duration) *Lease {
	j.Recover(now)
	s := j.Status()
	if s.State != names.Ready {
		return nil
	}
	j.move(s.Generation+1, leased(now, s.Attempt+1, d))
	return &Lease{j, s.Generation + 1}
}

func leased(now Clock, attempt uint32, d time.Duration) Status {
	return Status{State: names.Leased, Attempt: attempt, Boot: now.Boot, Deadline: now.Boottime + d}
}

func (l *Lease) in(state names.State) bool {
	return l.Job.current().claim == l.claim && l.Job.Status().State == state
}

// Held reports whether the lease can be settled. Expiry alone does not end it.
func (l *Lease) Held() bool { return l.in(names.Leased) }

// settle makes a move if the lease is held, and reports whether it was.
func (l *Lease) settle(move func(attempt uint32)) bool {
	held := l.Held()
	if held {
		move(l.Job.Status().Attempt)
	}
	return held
}

// Renew, like the other ways to use a lease, reports whether it succeeds.
func (l *Lease) Renew(now Clock, d time.Duration) bool {
	return l.settle(func(attempt uint32) { l.Job.move(l.claim, leased(now, attempt, d)) })
}

// Ack may be repeated. That writes the receipt's name again, by way of the next generation.
func (l *Lease) Ack() bool {
	if j, again := l.Job, l.Job.current(); l.in(names.Receipt) {
		j.move(l.claim, again.Status)
		again.rewrites++
		j.history = append(j.history, again)
		return true
	}
	return l.settle(func(attempt uint32) { l.Job.move(l.claim, Status{State: names.Receipt, Attempt: attempt}) })
}

// Retry uses the attempt up.
func (l *Lease) Retry(now Clock, delay time.Duration) bool {
	return l.settle(func(uint32) { l.Job.requeue(now, delay) })
}

// Release gives the attempt back.
func (l *Lease) Release() bool {
	return l.settle(func(attempt uint32) { l.Job.move(0, Status{State: names.Ready, Attempt: attempt - 1}) })
}

// Bury ends the job whatever attempts are left.
func (l *Lease) Bury(reason names.DeadReason) bool {
	return l.settle(func(attempt uint32) { l.Job.move(0, Status{State: names.Dead, Attempt: attempt, Reason: reason}) })
}
