package liveness

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// actor is work that is suspended half way. Its key, group and limit key are all named shared, and the
// job that it works on, if there is one already, is named subject.
type actor struct {
	name    string
	prepare func(*user) // in another process, which then ends
	act     func(*user)
}

const shared, subject = "shared", "subject"

// These have a priority by which a claim meets them before anybody else's jobs.
var (
	ordinary = core.JobOptions{Priority: -1}
	keyed    = core.JobOptions{Priority: -1, Key: shared, KeyTTL: ledger.LastingKey}
	unique   = core.JobOptions{Priority: -1, Unique: true, KeyTTL: ledger.LastingKey}
	member   = core.JobOptions{Priority: -1, Group: shared}
	follower = core.JobOptions{Priority: -1, After: shared}
	limited  = core.JobOptions{Priority: -1, LimitKey: shared}
	ordered  = core.JobOptions{Priority: -1, OrderKey: shared}
	rated    = core.JobOptions{Priority: -1, RateKey: shared, Rate: core.Rate{Count: 1, Per: time.Second}}
	allRules = core.JobOptions{Priority: -1, Key: shared, KeyTTL: ledger.LastingKey, Group: shared, LimitKey: shared}
)

// actors also advance the watermark, or merge after a boot, in the situations that call for it.
var actors = []actor{
	{name: "plain put", act: put("new", ordinary)},
	{name: "keyed put", act: put("new", keyed)},
	{name: "duplicate put", prepare: put(subject, keyed), act: put("new", keyed)},
	{name: "unique put", act: put(shared, unique)},
	{name: "member put", act: put("new", member)},
	{name: "follower put", prepare: put(subject, member), act: put("new", follower)},
	{name: "capped put", prepare: setCap, act: put("new", ordinary)},
	{name: "ordered put", act: put("new", ordered)},
	{name: "atomic put", act: putAtomic},

	{name: "plain ack", prepare: put(subject, ordinary), act: claimAndAck},
	{name: "keyed ack", prepare: put(subject, keyed), act: claimAndAck},
	{name: "member ack", prepare: steps(put(subject, member), put("follower", follower)), act: claimAndAck},
	{name: "limited ack", act: ackWithOneParked,
		prepare: steps(put(subject, limited), put("parked", limited), put("behind", ordinary))},
	{name: "ordered ack", act: ackWithOneParked,
		prepare: steps(put(subject, ordered), put("parked", ordered), put("behind", ordinary))},
	{name: "rated ack", act: ackWithOneParked,
		prepare: steps(put(subject, rated), put("delayed", rated), put("behind", ordinary))},
	{name: "ack at the queue's rate", prepare: steps(setRate, put(subject, ordinary)), act: claimAndAck},
	{name: "renew and retry", prepare: put(subject, allRules), act: renewAndRetry},
	{name: "dead letter", prepare: put(subject, allRules), act: func(u *user) { u.deadLetter(u.claimNext(time.Minute)) }},

	{name: "recover", prepare: leaveHousekeeping, act: (*user).recover},
	{name: "remove", prepare: leaveDead, act: func(u *user) { u.remove(subject) }},
	{name: "requeue", prepare: leaveDead, act: func(u *user) { u.requeue(subject) }},
	{name: "move", prepare: leaveDead, act: func(u *user) { u.move(subject) }},
	{name: "resolve", prepare: leaveTicket, act: resolve},
	{name: "config", act: configure},
}

// rivals is work that may wait for an actor, because it shares something with it or has the same task.
var rivals = map[string]func(*user){
	"the same key":      put("rival with the key", keyed),
	"the same payload":  put(shared, unique),
	"another member":    put("rival member", member),
	"another follower":  put("rival follower", follower),
	"the same limit":    steps(put("rival with the limit", limited), func(u *user) { u.claimNext(time.Minute) }),
	"the same order":    steps(put("rival in order", ordered), func(u *user) { u.claimNext(time.Minute) }),
	"a second recovery": (*user).recover,
	"a second config":   configure,
	"the same job":      ifSubject(func(u *user) { u.requeue(subject) }),
	"the same job, too": ifSubject(func(u *user) { u.remove(subject) }),
}

func steps(list ...func(*user)) func(*user) {
	return func(u *user) {
		for _, step := range list {
			step(u)
		}
	}
}

func put(name string, options core.JobOptions) func(*user) {
	return func(u *user) { u.put(name, options) }
}

func ifSubject(work func(*user)) func(*user) {
	return func(u *user) {
		if _, exists := u.ids[subject]; exists {
			work(u)
		}
	}
}

func putAtomic(u *user) {
	u.putAll(true,
		ledger.Job{Payload: []byte("new"), Options: &allRules},
		ledger.Job{Payload: []byte("new and plain"), Options: &ordinary},
		ledger.Job{Payload: []byte("new follower"), Options: &follower})
}

func claimAndAck(u *user) { u.ack(u.claimNext(time.Minute)) }

// ackWithOneParked parks a job on the way to its second claim, and frees it by its ack.
func ackWithOneParked(u *user) {
	first := u.claimNext(time.Minute)
	u.claimNext(time.Minute)
	u.ack(first)
}

func renewAndRetry(u *user) {
	held := u.claimNext(time.Minute)
	u.renew(held, time.Minute)
	u.retry(held)
}

// leaveDead leaves a dead job that holds a key, and holds a follower back.
func leaveDead(u *user) {
	u.put(subject, allRules)
	u.bury(u.claimNext(time.Minute))
	u.put("follower", follower)
}

// leaveHousekeeping leaves a lease to reap, a job to promote, and the records of a key and a group to sweep.
func leaveHousekeeping(u *user) {
	u.put("acked", core.JobOptions{Key: shared, KeyTTL: time.Second, Group: shared})
	claimAndAck(u)
	u.put("abandoned", limited)
	u.claimNext(time.Second)
	u.put("due", core.JobOptions{Delay: time.Second})
	u.machine.Advance(3 * time.Second)
}

// leaveTicket fails the last barrier of a keyed put.
func leaveTicket(u *user) {
	failing := u.start(func(c *hook.Call) error {
		if c.Op == hook.Sync && strings.HasPrefix(c.Path, "ready/") {
			return syscall.EIO
		}
		return c.Run()
	})
	err := failing.run(put("unknown", keyed))
	unknown, ok := errors.AsType[*core.UnknownOutcomeError](err)
	if !ok {
		must(errors.Join(errors.New("the put gave no ticket"), err))
	}
	u.ticket = unknown.Ticket
}

func resolve(u *user) {
	u.do("resolve", func(ctx context.Context) error {
		_, err := u.q.Resolve(ctx, u.ticket, &core.ResolveOptions{Stabilize: true})
		return err
	})
}

// setCap is low enough for producers to take turns.
func setCap(u *user) {
	u.do("config", func(ctx context.Context) error {
		return u.q.Configure(ctx, func(c *core.Config) { c.MaxJobs = 500 })
	})
}

// setRate is high enough for the others to get by without the suspended claim's lane.
func setRate(u *user) {
	u.do("config", func(ctx context.Context) error {
		return u.q.Configure(ctx, func(c *core.Config) { c.Rate = core.Rate{Count: 1000, Per: time.Second} })
	})
}

func configure(u *user) {
	u.do("config", func(ctx context.Context) error {
		return u.q.Configure(ctx, func(c *core.Config) { c.MaxAttempts = 5 })
	})
}

// situation is what happens to the machine before an actor starts, and after it is suspended.
type situation struct {
	name          string
	before, after func(*world)
}

var situations = []situation{
	{"quiet", nothing, nothing},
	{"new bucket", passTime, passTime},
	{"reboot", rebootWithTwoNames, nothing},
}

func nothing(*world) {}

// passTime goes on to a new bucket of every sort, and past the end of an actor's leases.
func passTime(w *world) { w.machine.Advance(2 * time.Hour) }

// rebootWithTwoNames cuts the power in an ack, so that the first user has something to merge.
func rebootWithTwoNames(w *world) {
	var cut *world
	must(w.as(func(u *user) {
		u.put("has two names", core.JobOptions{Priority: -2})
		held := u.claimNext(time.Minute)
		u.machine.SyncAll()
		held.Begin(ledger.Ack)
		_, err := u.q.Batch().Ack(held.Lease)
		must(err)
		cut = u.clone()
	}))
	for m := range cut.machine.CrashStates() {
		disk, err := judge.Survey(m.Start(), dir)
		must(err)
		if slices.ContainsFunc(disk.Files, func(f judge.File) bool { return f.Links > 1 }) {
			w.machine, w.ledger = m, cut.ledger
			return
		}
	}
	must(errors.New("no power cut leaves two names"))
}
