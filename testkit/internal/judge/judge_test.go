package judge_test

import (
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

const dir = "/q"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// scene is a queue with one job, which is held.
type scene struct {
	*testing.T
	sys    fslinux.System
	q      *core.Queue
	ledger ledger.Ledger
	held   *ledger.Held
}

func (s *scene) lease() *ledger.Held {
	return must(s.ledger.Delivered(s.sys, must(s.q.TryLease(s.Context(), time.Hour))))
}

func (s *scene) path() string { return dir + "/" + must(judge.Survey(s.sys, dir)).Files[0].Path }

func (s *scene) move(from, to string) { check(s.sys.Rename(fslinux.CWD, from, fslinux.CWD, to)) }

// undone runs an action in the ledger's sight, and takes it back behind its back.
func (s *scene) undone(action ledger.Op, call func() error) {
	before := s.path()
	check(s.held.Do(action, call))
	s.move(s.path(), before)
}

func (s *scene) bury() error { return s.held.Lease.Bury(names.ConsumerRejected) }

// unheard promises options that the queue never hears of.
func (s *scene) unheard(payload string, options *core.JobOptions) {
	end := s.ledger.BeginPut(ledger.Job{Payload: []byte(payload), Options: options})
	end(s.q.Enqueue(s.Context(), []byte(payload), nil))
}

func succeed() error { return nil }

func TestEachBrokenPromiseIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*scene)
		want  string
	}{
		"nothing": {func(s *scene) {
			must(s.ledger.Enqueue(s.Context(), s.q, nil, &core.JobOptions{Delay: time.Hour}))
		}, ""},
		"a put in flight":  {func(s *scene) { s.ledger.BeginPut(ledger.Job{Payload: []byte("late")}) }, ""},
		"an ack in flight": {func(s *scene) { s.held.Begin(ledger.Ack); check(s.held.Lease.Ack()) }, ""},
		"a lost job":       {func(s *scene) { check(s.sys.Unlink(fslinux.CWD, s.path())) }, "is lost"},
		"a changed payload": {func(s *scene) {
			fd := must(s.sys.Open(fslinux.CWD, s.path(), fslinux.ReadWrite))
			must(s.sys.WriteAt(fd, []byte("?"), must(s.sys.Stat(fd, "")).Size-1))
		}, "does not match its digest"},
		"a quarantined job":    {func(s *scene) { s.move(s.path(), dir+"/quarantine/job") }, "was quarantined"},
		"an undone ack":        {func(s *scene) { s.undone(ledger.Ack, s.held.Lease.Ack) }, "has come back"},
		"an undone burial":     {func(s *scene) { s.undone(ledger.Bury, s.bury) }, "has come back"},
		"an undone retry":      {func(s *scene) { s.undone(ledger.Retry, s.held.Lease.Retry) }, "had reached generation 2"},
		"an unreported ack":    {func(s *scene) { check(s.held.Lease.Ack()) }, "was never acknowledged"},
		"an unreported burial": {func(s *scene) { check(s.bury()) }, "was never buried"},
		"a stranger":           {func(s *scene) { must(s.q.Enqueue(s.Context(), nil, nil)) }, "was never put"},
		"a refused put that shows": {func(s *scene) {
			s.ledger.BeginPut(ledger.Job{Payload: nil})(must(s.q.Enqueue(s.Context(), nil, nil)), core.ErrNoSpace)
		}, "was reported as not put"},
		"two holders": {func(s *scene) { check(s.held.Lease.Retry()); s.lease() }, "two holders at once"},
		"a stale renewal": {func(s *scene) {
			check(s.held.Do(ledger.Retry, s.held.Lease.Retry))
			check(s.held.Do(ledger.Renew, succeed))
		}, "a stale lease could renew"},
		"two jobs of one key": {func(s *scene) {
			for _, payload := range []string{"a", "b"} {
				s.unheard(payload, &core.JobOptions{Key: "k"})
			}
		}, "has made a second job"},
		"a key with no job": {func(s *scene) {
			s.unheard("a", &core.JobOptions{Key: "k"})
			s.ledger.BeginPut(ledger.Job{Options: &core.JobOptions{Key: "k"}})(core.JobID{1}, nil)
		}, "which is lost"},
		"a key that is forgotten": {func(s *scene) {
			s.unheard("a", &core.JobOptions{Key: "k"})
		}, `holds "k", but a put gave`},
		"a key that blocks with no job": {func(s *scene) {
			s.ledger.BeginPut(ledger.Job{Payload: []byte("b"), Options: &core.JobOptions{Key: "k"}})
			end := s.ledger.BeginPut(ledger.Job{Payload: []byte("a")})
			end(s.q.Enqueue(s.Context(), []byte("a"), &core.JobOptions{Key: "k"}))
		}, `no job holds "k"`},
		"a late member that is not waited for": {func(s *scene) {
			must(s.ledger.Enqueue(s.Context(), s.q, []byte("member"), &core.JobOptions{Group: "g"}))
			must(s.ledger.Enqueue(s.Context(), s.q, []byte("follower"), &core.JobOptions{After: "g"}))
			end := s.ledger.BeginPut(ledger.Job{Payload: []byte("late"), Options: &core.JobOptions{Group: "g"}})
			end(s.q.Enqueue(s.Context(), []byte("late"), &core.JobOptions{Delay: 5 * time.Hour}))
		}, `was delivered before job "late"`},
		"a stray file": {func(s *scene) { must(s.sys.Create(fslinux.CWD, dir+"/ready/0000/stray", 0o600)) }, "stray"},
		"a limit exceeded": {func(s *scene) {
			for _, payload := range []string{"a", "b"} {
				s.unheard(payload, &core.JobOptions{LimitKey: "l"})
				s.lease()
			}
		}, "is exceeded"},
		"an early follower": {func(s *scene) {
			s.unheard("member", &core.JobOptions{Group: "g"})
			s.unheard("follower", &core.JobOptions{After: "g"})
		}, "released early"},
		"half a batch": {func(s *scene) {
			s.ledger.BeginAtomic(ledger.Job{Payload: []byte("a")}, ledger.Job{Payload: []byte("b")})
			must(s.q.Enqueue(s.Context(), []byte("a"), nil))
		}, "only part of the atomic batch"},
		"a queue that looks empty": {func(s *scene) {
			s.sys = hook.Wrap(s.sys, dir, func(c *hook.Call) error {
				if c.Op == hook.Rename {
					return syscall.ENOENT
				}
				return c.Run()
			})
		}, "does not drain"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scene{T: t, sys: simfs.New(simfs.Config{}).Start()}
			s.q = must(core.Init(dir, &core.InitOptions{System: s.sys, Shards: 1}))
			must(s.ledger.Enqueue(t.Context(), s.q, []byte("job"), nil))
			s.held = s.lease()
			c.spoil(s)
			check(s.q.Close())
			err := judge.Queue(&s.ledger, s.sys, dir, judge.Options{})
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Fatalf("want a verdict with %q, got %v", c.want, err)
			}
		})
	}
}

func TestASecondNameMustBeGoneAfterRecovery(t *testing.T) {
	l := &ledger.Ledger{}
	m := simfs.New(simfs.Config{Profile: simfs.Weak})
	p := m.Start()
	q := must(core.Init(dir, &core.InitOptions{System: p, Shards: 1}))
	must(l.Enqueue(t.Context(), q, []byte("job"), nil))
	held := must(l.Delivered(p, must(q.TryLease(t.Context(), 0))))
	held.Begin(ledger.Ack)
	must(q.Batch().Ack(held.Lease))
	for state := range m.CrashStates() {
		if len(must(judge.Survey(state.Start(), dir)).Files) < 2 {
			continue
		}
		err := judge.Queue(l, hook.Wrap(state.Start(), dir, func(c *hook.Call) error {
			if c.Op == hook.Unlink {
				return nil
			}
			return c.Run()
		}), dir, judge.Options{})
		if err == nil || !strings.Contains(err.Error(), "second name") {
			t.Fatalf("want a verdict on the second name, got %v", err)
		}
		return
	}
	t.Fatal("no crash state has two names")
}
