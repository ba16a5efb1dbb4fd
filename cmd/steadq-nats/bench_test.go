package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/steadq-go/steadq/core"
)

// BenchmarkBridge times each command on a cluster of three, beside the client alone and the queue alone with as many
// jobs under way. Run it with -benchtime 1x. docs/nats.md has the figures.
func BenchmarkBridge(b *testing.B) {
	const jobs, senders, slots = 2000, 32, 8
	r, ctx, payload := withStream(b, 3, jetstream.StreamConfig{}), b.Context(), make([]byte, 64)
	durable := func(backlog int) *core.Queue {
		q := queueIn(b, b.TempDir(), core.InitOptions{AllowUnsupportedFS: true})
		batch := q.Batch()
		for range backlog {
			must(batch.Enqueue(ctx, payload, nil))
		}
		must(batch.Commit())
		return q
	}
	timed := func(name string, do func()) {
		begun := time.Now()
		do()
		b.ReportMetric(jobs/time.Since(begun).Seconds(), name+"/s")
	}
	share := func(goroutines int, each func(int64)) {
		var next atomic.Int64
		var running sync.WaitGroup
		for range goroutines {
			running.Go(func() {
				for i := next.Add(1); i <= jobs; i = next.Add(1) {
					each(i)
				}
			})
		}
		running.Wait()
	}
	addConsumer := func(name string) jetstream.Consumer {
		config := jetstream.ConsumerConfig{Durable: name}
		return insist(r, func(ctx context.Context) (jetstream.Consumer, error) {
			return r.js.CreateConsumer(ctx, "JOBS", config)
		})
	}

	timed("send-client", func() {
		share(senders, func(i int64) { must(r.js.Publish(ctx, "jobs", payload, jetstream.WithMsgID(fmt.Sprint(i)))) })
	})
	check(r.stream().Purge(ctx))
	q := durable(jobs)
	timed("send-queue", func() { check(q.Work(ctx, succeed, &core.WorkOptions{Concurrency: senders, UntilEmpty: true})) })
	q = durable(jobs)
	timed("send-push", func() { r.push(q, "--until-empty", "--timeout=5s").exits(0, "") })
	equal(b, "messages", r.stored(), jobs)

	for _, ahead := range []int{4, 120} {
		name := fmt.Sprint("client-", slots+ahead)
		messages := must(addConsumer(name).Messages(jetstream.PullMaxMessages(slots + ahead)))
		timed("take-"+name, func() { share(slots, func(int64) { check(must(messages.Next()).DoubleAck(ctx)) }) })
		messages.Stop()

		name, q = fmt.Sprint("pull-", slots+ahead), durable(0)
		consumer := addConsumer(name)
		timed("take-"+name, func() {
			pull := r.pull(q, "--consumer", name, fmt.Sprint("--ahead=", ahead), fmt.Sprint("--slots=", slots), "--timeout=5s")
			defer pull.kill()
			check(q.Work(ctx, succeed, &core.WorkOptions{Concurrency: slots, MaxJobs: jobs}))
			until(b, "all are acked", func() bool { return must(consumer.Info(ctx)).NumAckPending == 0 })
		})
	}
	q = durable(0)
	timed("take-queue", func() {
		go share(slots+4, func(i int64) { must(q.Enqueue(ctx, payload, &core.JobOptions{Key: fmt.Sprint(i)})) })
		check(q.Work(ctx, succeed, &core.WorkOptions{Concurrency: slots, MaxJobs: jobs}))
	})
	b.ReportMetric(0, "ns/op")
}
