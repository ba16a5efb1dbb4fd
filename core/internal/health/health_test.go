package health

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// A story is a queue on a clock of its own. Its jobs are taken in order, and settled at once.
type story struct {
	Facts
	totals Point
	ready  []time.Time
}

func newStory() *story {
	s := &story{Facts: Facts{Now: time.Unix(1e9, 0)}}
	s.pass(time.Hour, flow{})
	return s
}

// A flow is what happens in each step of a story.
type flow struct {
	step                       time.Duration // default 1 s
	puts, acks, retries, kills int
}

func (s *story) pass(d time.Duration, f flow) *story {
	if f == (flow{}) {
		f.step = d
	}
	s.note()
	for end := s.Now.Add(d); s.Now.Before(end); s.note() {
		s.Now = s.Now.Add(max(f.step, time.Second))
		for range f.puts {
			s.ready = append(s.ready, s.Now)
		}
		acks := min(f.acks, len(s.ready))
		kills := min(f.kills, len(s.ready)-acks)
		s.ready = s.ready[acks+kills:]
		s.Dead += int64(kills)
		s.totals.Puts += int64(f.puts)
		s.totals.Claims += int64(acks + kills + f.retries)
		s.totals.Acks += int64(acks)
		s.totals.Deaths += int64(kills)
		s.totals.Failures += int64(kills + f.retries)
	}
	return s
}

func (s *story) note() {
	if s.totals.At != s.Now {
		s.totals.At = s.Now
		s.Trend = append(s.Trend, s.totals)
	}
	if s.Waiting = int64(len(s.ready)); s.Waiting > 0 {
		s.WaitingSince = s.ready[0]
	}
}

func (s *story) put(n int) *story            { return s.pass(time.Second, flow{puts: n}) }
func (s *story) wait(d time.Duration) *story { return s.pass(d, flow{}) }

func (s *story) workers(n int) *story {
	s.Workers, s.WorkersChanged = n, s.Now
	return s
}

func (s *story) with(change func(*Facts)) *story {
	change(&s.Facts)
	return s
}

func TestJudge(t *testing.T) {
	const second, minute, hour = time.Second, time.Minute, time.Hour
	unmanned := newStory
	manned := func() *story { return newStory().workers(1).wait(hour) }
	busy := func(f *Facts) { f.Running, f.FullWorkers = 1, 1 }
	overdue := func(f *Facts) { f.Waiting, f.WaitingSince = 2, f.Now.Add(-3*second) }
	expired := func(f *Facts) { f.Expired, f.ExpiredSince = 1, f.Now.Add(-minute) }
	limited := func(f *Facts) { f.RateLimited = true }
	sawtooth := func(puts int) *story {
		s := manned()
		for range 10 {
			s.put(puts).pass(19*second, flow{acks: 10})
		}
		return s
	}
	for _, c := range []struct {
		name   string
		story  *story
		status Status
		says   string
	}{
		{"a new queue", unmanned(), Idle, "nothing to do"},
		{"no trend at all", &story{}, Idle, "nothing to do"},
		{"jobs for later", unmanned().with(func(f *Facts) { f.Later = 3 }), Idle, "3 jobs for later"},
		{"keeping up", manned().pass(minute, flow{puts: 9, acks: 9}), OK, "No job has waited long"},
		{"work is over", manned().pass(minute, flow{puts: 9, acks: 9}).wait(minute), Idle, "nothing to do"},

		{"a burst has just come", manned().put(5000), OK, "No job has waited long"},
		{"a burst is worked off",
			manned().put(5000).pass(3*second, flow{acks: 10}), Draining, "4970 jobs will be done in 8m17s"},
		{"a long burst is worked off",
			manned().pass(minute, flow{puts: 900, acks: 10}).pass(3*second, flow{acks: 10}), Draining, "shrinks"},
		{"a burst beside a trickle", manned().put(5000).pass(minute, flow{puts: 5, acks: 10}), Draining, "in 15m40s"},
		{"a second burst", manned().put(900).pass(minute, flow{acks: 5}).put(900).pass(5*second, flow{acks: 5}),
			Draining, "shrinks"},
		{"a worker comes late",
			unmanned().put(100).wait(hour).workers(1).pass(10*second, flow{acks: 1}), Draining, "in 1m30s"},
		{"slow jobs are worked off",
			manned().put(50).pass(hour, flow{step: 10 * minute, acks: 1}).wait(5 * minute).with(busy),
			Draining, "44 jobs"},
		{"more come than go", manned().pass(minute, flow{puts: 20, acks: 10}), Behind, "to 600 jobs"},
		{"bursts come too fast", sawtooth(400), Behind, "grew"},
		{"bursts are each cleared", sawtooth(150), OK, "No job has waited long"},
		{"slow jobs pile up",
			manned().pass(5*hour, flow{step: 10 * minute, puts: 3, acks: 1}).with(busy), Behind, "to 60 jobs"},
		{"workers were added", manned().pass(hour, flow{puts: 20, acks: 10}).pass(5*second, flow{puts: 20, acks: 40}),
			Draining, "shrinks"},
		{"a steady backlog", manned().put(500).pass(hour, flow{puts: 9, acks: 9}), OK, "steady"},
		{"all are busy with long jobs", manned().put(5).wait(hour).with(busy), OK, "5 jobs waiting for up to 1h"},
		{"waiting for the rate", manned().put(500).wait(10 * minute).with(limited), OK, "rate limit"},
		{"puts outrun the rate", manned().pass(minute, flow{puts: 9, acks: 1}).with(limited), OK, "rate limit"},

		{"paused", unmanned().put(3).with(func(f *Facts) { f.Paused = true }), Paused, "3 jobs waiting"},
		{"just resumed", manned().put(3).wait(hour).with(func(f *Facts) { f.SettingsChanged = f.Now }), OK, "steady"},

		{"nobody ever came", unmanned().put(1), NoWorker, "1 job waiting"},
		{"a run was interrupted", unmanned().put(1).with(func(f *Facts) { f.OfRun = true }), NoWorker, "with the run"},
		{"the last worker has just died", manned().put(900).pass(minute, flow{acks: 5}).workers(0), NoWorker, "600 jobs"},
		{"it died with the last job", manned().workers(0).with(func(f *Facts) { f.Running = 1 }), NoWorker, "leased 1 job"},
		{"it reported its last claim late, and died",
			manned().pass(second, flow{puts: 1, retries: 1}).with(func(f *Facts) { f.Workers, f.Orphans = 0, true }),
			NoWorker, "1 job waiting"},
		{"a schedule is for later", unmanned().with(func(f *Facts) { f.ScheduleDue = f.Now.Add(hour) }), Idle, "nothing"},
		{"a schedule was missed",
			unmanned().with(func(f *Facts) { f.ScheduleDue = f.Now.Add(-hour) }), NoWorker, "was due 1h"},
		{"delayed jobs are overdue", unmanned().with(overdue), NoWorker, "2 jobs waiting for up to 3s"},
		{"a lease was abandoned", unmanned().pass(second, flow{puts: 1, acks: 1}).with(expired), NoWorker, "has gone"},
		{"a script takes the jobs", unmanned().put(900).pass(minute, flow{acks: 5}), Draining, "shrinks"},
		{"a script took over", manned().workers(0).put(900).pass(minute, flow{acks: 5}), Draining, "shrinks"},
		{"a script has a long job", unmanned().put(2).wait(hour).with(func(f *Facts) { f.Running = 1 }), OK, "steady"},
		{"the script has ended", unmanned().put(900).pass(minute, flow{acks: 5}).wait(minute), NoWorker, "600 jobs"},

		{"every job is dying", manned().pass(minute, flow{puts: 5, kills: 5}), Failing, "last 10 jobs to finish, 10 died"},
		{"they have just begun to", manned().pass(hour, flow{puts: 50, acks: 50}).pass(2*second, flow{puts: 5, kills: 5}),
			Failing, "10 died"},
		{"they died in the night", manned().pass(second, flow{puts: 3, kills: 3}).wait(8 * hour), Failing, "3 died"},
		{"the dead were removed",
			manned().pass(minute, flow{puts: 5, kills: 5}).wait(minute).with(func(f *Facts) { f.Dead = 0 }),
			Idle, "nothing to do"},
		{"the cause was mended", manned().pass(hour, flow{puts: 5, kills: 5}).pass(2*second, flow{puts: 5, acks: 5}),
			OK, "18000 dead jobs"},
		{"a few die", manned().pass(minute, flow{puts: 10, acks: 9, kills: 1}), OK, "60 dead jobs"},
		{"every attempt fails", manned().put(9).pass(minute, flow{retries: 2}), Failing, "last 10 attempts, 10 failed"},
		{"one attempt failed", manned().put(1).pass(second, flow{retries: 1}), OK, "No job has waited long"},

		{"a dead member holds a follower",
			manned().pass(second, flow{puts: 1, kills: 1}).with(func(f *Facts) { f.Later, f.Held = 1, 1 }),
			Stuck, "1 other job"},
		{"no filter fits", manned().put(4).wait(minute), Stuck, "Every worker has room"},
		{"a worker is only starting", unmanned().put(4).wait(hour).workers(1), OK, "steady"},
		{"a busy worker is suspended", manned().with(busy).with(expired), Stuck, "1 expired lease for 1m"},

		{"files are in quarantine",
			manned().with(func(f *Facts) { f.Quarantined, f.Paused = 2, true }), Damaged, "2 damaged files"},
	} {
		got := Judge(c.story.Facts)
		if got.Status != c.status || !strings.Contains(got.Reason+got.NextStep, c.says) {
			t.Errorf("%s: got %+v, want %s and %q", c.name, got, c.status, c.says)
		}
	}
}

func TestAnyStoryIsJudgedInKeepingWithItsCounts(t *testing.T) {
	for seed := range uint64(100) {
		s, random := newStory().workers(1), rand.New(rand.NewPCG(seed, 0))
		for range 6 {
			s.pass(time.Duration(1+random.IntN(90))*time.Second, flow{puts: random.IntN(20), acks: random.IntN(20)})
			possible := []Status{Idle, OK}
			if s.Waiting > 0 {
				possible = []Status{OK, Draining, Behind, Stuck}
			}
			if got := Judge(s.Facts); !slices.Contains(possible, got.Status) {
				t.Fatalf("seed %d, with %d jobs waiting and no failure: %+v", seed, s.Waiting, got)
			}
		}
	}
}
