package liveness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/soak"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// overtaken are the errors of a call whose job somebody else has dealt with.
var overtaken = []error{core.ErrEmpty, core.ErrLeaseLost, core.ErrNotFound, core.ErrInvalid}

// takeThroughEveryCall is what others must be able to do with jobs of their own.
func takeThroughEveryCall(u *user, k kind) {
	first, second, third, last := k.name+" 1", k.name+" 2", k.name+" 3", k.name+" follower"
	u.putKind(k, k.name, first, second)
	if k.follower != nil {
		u.put(last, k.follower(k.name))
	}
	u.remove(second)

	held := u.claim(first)
	u.renew(held, time.Second)
	u.machine.Advance(time.Second) // so the next claim has to reap it
	u.retry(u.claim(first))
	u.bury(u.claim(first))
	held = u.claim(u.requeue(first))
	u.ack(held)
	u.ack(held)
	if k.follower != nil {
		u.ack(u.claim(last))
	}

	u.putKind(k, k.name, third)
	u.deadLetter(u.claim(third))
}

// problems collects what went wrong, by its text.
type problems map[string]*problem

type problem struct {
	place string // the first
	who   []string
}

var random = regexp.MustCompile(`[0-9a-f]{16,}|[0-9a-f-]{36}`)

func (p problems) add(place, who string, err error) {
	if err == nil {
		return
	}
	text := random.ReplaceAllString(err.Error(), "HEX")
	if p[text] == nil {
		p[text] = &problem{place: place}
	}
	if !slices.Contains(p[text].who, who) {
		p[text].who = append(p[text].who, who)
	}
}

func (p problems) String() string {
	var all strings.Builder
	for _, text := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&all, "\n%s\n  for %q\n  when suspended before %s", text, p[text].who, p[text].place)
	}
	return all.String()
}

// suspension is one run of an actor, which stops before one of its system calls.
type suspension struct {
	*world
	situation
	actor
	at       int
	place    string
	problems problems
}

func (s *suspension) run() {
	var calls atomic.Int64
	resume, finished := make(chan struct{}), make(chan error, 1)
	u := s.start(func(c *hook.Call) error {
		if calls.Add(1) > int64(s.at) {
			<-resume
		}
		return c.Run()
	})
	u.patience, u.allowed = 0, overtaken
	go func() { finished <- u.run(s.act) }()
	synctest.Wait()

	s.after(s.world)
	s.othersGoOn()
	s.rivalsGiveUp(s.problems)
	cut := s.clone()

	close(resume)
	watchdog := time.AfterFunc(patience, u.process.Kill)
	s.problems.add(s.place, "once resumed", <-finished)
	watchdog.Stop()
	s.problems.add(s.place, "after it has finished", s.judge(judge.Options{SkipRecovery: s.at%2 == 0}))
	if s.at%3 == 0 {
		cut.machine.PowerCut(uint64(s.at))
		s.problems.add(s.place, "after a power cut", cut.judge(judge.Options{}))
	}
}

func (s *suspension) othersGoOn() {
	s.problems.add(s.place, "a job from before", s.as(func(u *user) { u.ack(u.claim("waiting")) }))
	for _, k := range kinds {
		s.problems.add(s.place, k.name, s.as(func(u *user) { takeThroughEveryCall(u, k) }))
	}
}

// rivalsGiveUp requires that a wait ends with its context, and that its error says what it was for.
func (s *suspension) rivalsGiveUp(found problems) {
	for _, name := range slices.Sorted(maps.Keys(rivals)) {
		u := s.start((*hook.Call).Run)
		u.patience, u.allowed = 50*time.Millisecond, overtaken
		err := u.run(rivals[name])
		if !errors.Is(err, context.DeadlineExceeded) {
			found.add(s.place, name, err)
		} else if !strings.Contains(err.Error(), "waiting") {
			found.add(s.place, name, fmt.Errorf("%w, which does not say what it was waiting for", err))
		}
	}
}

// prepared returns the world in which an actor starts.
func prepared(a actor, s situation) *world {
	w := newWorld(simfs.Config{Profile: simfs.Weak})
	must(w.as(func(u *user) {
		u.put("waiting", core.JobOptions{Priority: 1})
		if a.prepare != nil {
			a.prepare(u)
		}
	}))
	s.before(w)
	return w
}

// places names the system calls before which the actor is to be suspended, by their index. Others see
// the same from one change to the next, and the actor has read most just before the next. So unless
// everyCall is set, those are the calls that change a file or a lock.
func places(w *world, a actor, everyCall bool) map[int]string {
	found, index, locked := map[int]string{}, 0, map[string]bool{}
	must(w.clone().start(func(c *hook.Call) error {
		locked[c.Path] = locked[c.Path] || c.Op == hook.Lock
		if everyCall || c.Mutates() || c.Op == hook.Lock || c.Op == hook.Close && locked[c.Path] {
			found[index] = fmt.Sprintf("call %d, %s", index, random.ReplaceAllString(c.String(), "HEX"))
		}
		index++
		return c.Run()
	}).run(a.act))
	return found
}

// suspendThroughout tries one place in stride, starting from the first.
func suspendThroughout(t *testing.T, a actor, s situation, first, stride int) problems {
	var w *world
	var all map[int]string
	found, everyCall := problems{}, soak.Duration(t) > 0
	found.add("the start", "preparing", bubble(t, func() {
		w = prepared(a, s)
		all = places(w, a, everyCall)
	}))
	indexes := slices.Sorted(maps.Keys(all))
	for i := first % max(min(stride, len(indexes)), 1); i < len(indexes); i += stride {
		at := indexes[i]
		found.add(all[at], "the test", bubble(t, func() { (&suspension{w.clone(), s, a, at, all[at], found}).run() }))
	}
	return found
}

func TestASuspendedProcessHoldsUpNobodyElse(t *testing.T) {
	stride := 5
	if testing.Short() {
		stride = 29
	} else if soak.Duration(t) > 0 {
		stride = 1
	}
	for i, a := range actors {
		for j, s := range situations {
			t.Run(a.name+"/"+s.name, func(t *testing.T) {
				t.Parallel()
				found := suspendThroughout(t, a, s, i+5*j, stride)
				if len(found) > 0 {
					t.Error(found)
				}
			})
		}
	}
}

// lockEverything stands for a feature that takes one lock for the whole queue.
func lockEverything(u *user) {
	fd, err := u.sys.Open(fslinux.CWD, dir+"/ext/lock", fslinux.ReadWrite)
	must(err)
	must(u.sys.Lock(fd, fslinux.Exclusive, fslinux.Span{}))
	must(u.sys.Close(fd))
}

func TestALockOnTheWholeQueueIsFound(t *testing.T) {
	a := actor{name: "greedy", prepare: put(subject, keyed), act: lockEverything}
	if found := suspendThroughout(t, a, situations[0], 0, 1); !strings.Contains(found.String(), "a lock on ext/lock") {
		t.Errorf("want a refused lock, got %v", found)
	}
}
