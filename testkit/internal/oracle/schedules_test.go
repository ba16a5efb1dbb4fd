package oracle_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/soak"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// timetable is the model of one schedule with an interval. It steps through every time.
type timetable struct {
	core.Schedule
	start, next, through time.Time
	paused               bool
	unfinished           bool        // its last job is still in the queue
	owed                 []time.Time // the times whose jobs have been made and not yet taken
}

func (m *timetable) restart(now time.Time) {
	m.next = m.start.Add(m.Every)
	for !m.next.After(now) || !m.next.After(m.through) {
		m.next = m.next.Add(m.Every)
	}
}

func (m *timetable) fire(now time.Time) {
	var due []time.Time
	for ; !m.paused && !m.next.After(now); m.next = m.next.Add(m.Every) {
		due, m.through = append(due, m.next), m.next
	}
	switch {
	case len(due) == 0, m.SkipOverlap && m.unfinished:
		return
	case m.Missed == core.MissedSkip && (len(due) > 1 || now.Sub(due[0]) > time.Minute):
		return
	case m.Missed != core.MissedAll:
		due = due[len(due)-1:]
	case m.SkipOverlap:
		due = due[:1]
	}
	m.owed, m.unfinished = append(m.owed, due...), true
}

// calendar is one queue and the models of its schedules.
type calendar struct {
	*rapid.T
	machine *simfs.Machine
	q       *core.Queue
	models  []*timetable
	fuse    int // system calls until the process is killed, if above 0
}

func (c *calendar) check(err error) {
	if err != nil {
		c.Fatal(err)
	}
}

func (c *calendar) start() {
	if c.q != nil {
		_ = c.q.Close() // its process may be dead
	}
	process := c.machine.Start()
	sys := hook.Wrap(process, "/q", func(call *hook.Call) error {
		c.fuse--
		if c.fuse == 0 {
			process.Kill()
		}
		return call.Run()
	})
	var err error
	c.fuse = 0
	c.q, err = core.Open("/q", &core.OpenOptions{System: sys})
	c.check(err)
}

func (c *calendar) add(name string) {
	m := &timetable{start: c.machine.Now().Truncate(time.Millisecond), Schedule: core.Schedule{
		Name:        name,
		Every:       rapid.SampledFrom([]time.Duration{50 * time.Second, 3 * time.Minute}).Draw(c.T, "every"),
		Missed:      rapid.SampledFrom([]core.MissedPolicy{"once", "skip", "all"}).Draw(c.T, "missed"),
		SkipOverlap: rapid.Bool().Draw(c.T, "skip overlap"),
		Job:         rapid.SampledFrom([]core.JobOptions{{}, {LimitKey: name}, {Group: name}}).Draw(c.T, "job"),
	}}
	m.restart(m.start)
	c.models = append(c.models, m)
	_, _, err := c.q.AddSchedule(context.Background(), m.Schedule)
	c.check(err)
}

func (c *calendar) pick() *timetable { return rapid.SampledFrom(c.models).Draw(c.T, "schedule") }

func (c *calendar) addAgain(*rapid.T) {
	_, changed, err := c.q.AddSchedule(context.Background(), c.pick().Schedule)
	if err != nil || changed {
		c.Fatalf("adding the same schedule gave %v, %v", changed, err)
	}
}

func (c *calendar) pauseOrResume(*rapid.T) {
	m := c.pick()
	m.paused = !m.paused
	if m.paused {
		c.check(c.q.PauseSchedule(context.Background(), m.Name))
		return
	}
	m.restart(c.machine.Now())
	c.check(c.q.ResumeSchedule(context.Background(), m.Name))
}

func (c *calendar) recover() error {
	_, err := c.q.Recover(context.Background(), &core.RecoverOptions{MaxTime: time.Hour})
	return err
}

func (c *calendar) fire(*rapid.T) {
	c.check(c.recover())
	for _, m := range c.models {
		m.fire(c.machine.Now())
	}
}

// crashAndFire holds the clock still, so that the crash must make no difference at all.
func (c *calendar) crashAndFire(t *rapid.T) {
	now := c.machine.Now()
	c.fuse = rapid.IntRange(1, 200).Draw(t, "calls")
	_ = c.recover()
	if rapid.Bool().Draw(t, "power cut") {
		c.machine.PowerCut(rapid.Uint64().Draw(t, "seed"))
		c.machine.SetWall(now)
	}
	c.start()
	c.fire(t)
}

// take pops every job, which must be those that are owed.
func (c *calendar) take(*rapid.T) {
	taken := map[string][]time.Time{}
	for {
		job, payload, err := c.q.TryPop(context.Background())
		if errors.Is(err, core.ErrEmpty) {
			break
		}
		c.check(err)
		c.check(payload.Close())
		taken[job.Schedule] = append(taken[job.Schedule], job.ScheduledFor)
	}
	for _, m := range c.models {
		got := slices.SortedFunc(slices.Values(taken[m.Name]), time.Time.Compare)
		if !slices.EqualFunc(got, m.owed, time.Time.Equal) {
			c.Fatalf("%+v made jobs for %v, want %v", m.Schedule, got, m.owed)
		}
		m.owed, m.unfinished = nil, false
	}
}

func (c *calendar) compare(*rapid.T) {
	listed, err := c.q.Schedules(context.Background())
	c.check(err)
	for i, m := range c.models {
		if s := listed[i]; s.Paused != m.paused || !m.paused && !s.Next.Equal(m.next) {
			c.Fatalf("got %+v, want %+v", s, m)
		}
	}
}

func (c *calendar) moveClock(t *rapid.T) {
	by := rapid.SampledFrom([]time.Duration{20, 50, 70, 180, 400, -300}).Draw(t, "seconds")
	const offBeat = 7 * time.Millisecond // at exactly a minute late, the model and the queue may round differently
	c.machine.SetWall(c.machine.Now().Add(by*time.Second + offBeat))
}

func schedulesFollowTheModel(t *rapid.T) {
	profile := rapid.SampledFrom([]simfs.Profile{simfs.Ordered, simfs.Weak}).Draw(t, "profile")
	c := &calendar{T: t, machine: simfs.New(simfs.Config{Profile: profile})}
	var err error
	c.q, err = core.Init("/q", &core.InitOptions{System: c.machine.Start(), Shards: 1})
	c.check(err)
	c.start()
	defer func() { _ = c.q.Close() }()
	c.add("a")
	c.add("b")
	t.Repeat(map[string]func(*rapid.T){
		"": c.compare, "1 clock": c.moveClock, "2 clock": c.moveClock, "fire": c.fire, "crash": c.crashAndFire,
		"take": c.take, "add again": c.addAgain, "pause": c.pauseOrResume,
	})
	c.take(t)
}

func TestSchedulesFollowTheModel(t *testing.T) {
	for seed := range soak.Seeds(t, 1, 1) {
		configure(t, seed)
		if testing.Short() {
			setFlag(t, "rapid.checks", 50)
		}
		rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, schedulesFollowTheModel) })
	}
}
