package oracle_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/soak"
	"github.com/steadq-go/steadq/testkit/simfs"
)

type fataler interface{ Fatal(...any) }

// cappedQueue is used by a new process for each step, as from a shell.
type cappedQueue struct {
	fataler
	machine  *simfs.Machine
	limit    int64
	listings int // of directories of jobs
}

func newCappedQueue(t fataler, limit int64) *cappedQueue {
	c := &cappedQueue{fataler: t, machine: simfs.New(simfs.Config{Profile: simfs.Ordered})}
	for _, dir := range []string{"/q", "/other"} {
		q, err := core.Init(dir, &core.InitOptions{System: c.machine.Start(), Shards: 4})
		c.check(err)
		c.check(q.Close())
	}
	c.setLimit(limit)
	return c
}

func (c *cappedQueue) check(err error) {
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cappedQueue) with(step func(q, other *core.Queue) error) error {
	sys := hook.Wrap(c.machine.Start(), "/q", func(call *hook.Call) error {
		if call.Op == hook.ReadDir && (strings.HasPrefix(call.Path, "ready") || strings.HasPrefix(call.Path, "delayed")) {
			c.listings++
		}
		return call.Run()
	})
	q, err := core.Open("/q", &core.OpenOptions{System: sys})
	c.check(err)
	other, err := core.Open("/other", &core.OpenOptions{System: sys})
	c.check(err)
	return errors.Join(step(q, other), q.Close(), other.Close())
}

func (c *cappedQueue) setLimit(limit int64) {
	c.limit = limit
	c.check(c.with(func(q, _ *core.Queue) error {
		return q.Configure(context.Background(), func(config *core.Config) { config.MaxJobs = limit })
	}))
}

// jobs reads the disk without core.
func (c *cappedQueue) jobs() (all []judge.File, unfinished int64) {
	disk, err := judge.Survey(c.machine.Start(), "/q")
	c.check(err)
	for _, file := range disk.Files {
		if file.State != core.Receipt && file.State != core.Dead {
			unfinished++
		}
	}
	return disk.Files, unfinished
}

// put must be refused if and only if the queue is full.
func (c *cappedQueue) put(options core.JobOptions) {
	_, unfinished := c.jobs()
	err := c.with(func(q, _ *core.Queue) error {
		_, err := q.Enqueue(context.Background(), nil, &options)
		return err
	})
	full := c.limit > 0 && unfinished >= c.limit
	if full && !errors.Is(err, core.ErrFull) || !full && err != nil {
		c.Fatal("with ", unfinished, " jobs under a cap of ", c.limit, ", a put gave ", err)
	}
}

// operate does to some job what an operator or a consumer might. Most of that does not apply, and fails.
func (c *cappedQueue) operate(t *rapid.T) {
	ctx := context.Background()
	all, _ := c.jobs()
	if len(all) == 0 {
		return
	}
	id := rapid.SampledFrom(all).Draw(t, "job").ID
	how := rapid.SampledFrom([]string{"remove", "requeue", "move out", "move in", "lease", "ack", "bury", "retry"})
	_ = c.with(func(q, other *core.Queue) error {
		switch how := how.Draw(t, "how"); how {
		case "remove":
			return q.Remove(ctx, id)
		case "requeue":
			_, err := q.Requeue(ctx, id, nil)
			return err
		case "move out":
			return q.Move(ctx, id, other)
		case "move in":
			id, err := other.Enqueue(ctx, nil, nil)
			return errors.Join(err, other.Move(ctx, id, q))
		default:
			return settleNext(q, how)
		}
	})
}

func settleNext(q *core.Queue, how string) error {
	lease, err := q.TryLease(context.Background(), time.Second)
	switch {
	case err != nil:
		return err
	case how == "ack":
		return lease.Ack()
	case how == "bury":
		return lease.Bury(core.ConsumerRejected)
	case how == "retry":
		return lease.RetryAfter(time.Second)
	}
	return nil
}

func capIsExact(t *rapid.T) {
	c := newCappedQueue(t, 3)
	kinds := rapid.SampledFrom([]core.JobOptions{{}, {Delay: time.Hour}, {MaxAttempts: 1}, {Group: "g"}, {After: "g"}})
	put := func(t *rapid.T) { c.put(kinds.Draw(t, "job")) }
	t.Repeat(map[string]func(*rapid.T){
		"1 put": put, "2 put": put, "1 operate": c.operate, "2 operate": c.operate, "3 operate": c.operate,
		"wait":      func(*rapid.T) { c.machine.Advance(600 * time.Millisecond) },
		"cap":       func(t *rapid.T) { c.setLimit(rapid.Int64Range(0, 6).Draw(t, "limit")) },
		"power cut": func(t *rapid.T) { c.machine.PowerCut(rapid.Uint64().Draw(t, "seed")) },
	})
}

func TestTheCapIsExactForOneProducer(t *testing.T) {
	for seed := range soak.Seeds(t, 1, 1) {
		configure(t, seed)
		if testing.Short() {
			setFlag(t, "rapid.checks", 50)
		}
		rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, capIsExact) })
	}
}

func TestACappedPutListsNoBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCappedQueue(t, 10)
		c.put(core.JobOptions{})
		c.listings = 0
		for range 9 {
			c.machine.Advance(100 * time.Millisecond)
			c.put(core.JobOptions{})
		}
		if c.listings > 0 {
			t.Errorf("puts below the cap made %d listings", c.listings)
		}
		c.machine.Advance(100 * time.Millisecond)
		c.put(core.JobOptions{})
		first := c.listings
		c.put(core.JobOptions{})
		if first == 0 || c.listings > first {
			t.Errorf("the first refusal made %d listings and the second %d; want some, and none", first, c.listings-first)
		}
	})
}
