// Package queuetest is for the tests of programs that put or handle jobs.
//
// Nothing here is a mock. [New] makes a real queue, without fsyncs and with a clock that can jump, so keys,
// groups, retries and the rest behave as they will in production. A failure of the queue fails the test.
package queuetest

import (
	"context"
	"crypto/sha256"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// Queue is a throwaway queue. Give its Queue field to the code under test.
type Queue struct {
	*core.Queue

	t     testing.TB
	clock *clock
}

// New makes an empty queue, which is closed and deleted when the test ends.
func New(t testing.TB) *Queue {
	t.Helper()
	c := &clock{System: fslinux.Kernel()}
	q, err := core.Init(t.TempDir(), &core.InitOptions{Shards: 1, Volatile: true, System: c})
	check(t, "make a queue", err)
	t.Cleanup(func() { _ = q.Close() }) // nothing in it is wanted any more
	return &Queue{Queue: q, t: t, clock: c}
}

func check(t testing.TB, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("queuetest: %s: %v", doing, err)
	}
}

// Enqueued returns the jobs that have exactly this payload, in any state, acked ones included.
func (q *Queue) Enqueued(payload []byte) []core.Job {
	q.t.Helper()
	return q.find(payload, nil)
}

func (q *Queue) find(payload []byte, metadata core.Metadata) []core.Job {
	q.t.Helper()
	digest := sha256.Sum256(payload)
	var found []core.Job
	for job, err := range q.Jobs(context.Background(), &core.Filter{Metadata: metadata}) {
		check(q.t, "list the jobs", err)
		if job.PayloadDigest == digest {
			found = append(found, job)
		}
	}
	return found
}

// Now reads the queue's clock, which is ahead of [time.Now] by all the delays that [Queue.RunAll] has skipped.
func (q *Queue) Now() time.Time { return q.clock.Now() }

// clock is the machine, with both of its clocks ahead by the same time.
type clock struct {
	fslinux.System
	ahead atomic.Int64
}

func (c *clock) Now() time.Time          { return c.System.Now().Add(time.Duration(c.ahead.Load())) }
func (c *clock) Boottime() time.Duration { return c.System.Boottime() + time.Duration(c.ahead.Load()) }

func (c *clock) skipTo(t time.Time) { c.ahead.Add(int64(max(t.Sub(c.Now()), 0))) }
