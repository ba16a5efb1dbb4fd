package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/steadq-go/steadq/core"
)

func TestPushBuriesWhatTheServerCanNeverTake(t *testing.T) {
	t.Parallel()
	r := withStream(t, 1, jetstream.StreamConfig{})
	swollen, crowded := core.Metadata{}, core.Metadata{}
	for i := range 250 {
		crowded[fmt.Sprint(i)], swollen[fmt.Sprint(i%4)] = core.Bool(true), core.Text(strings.Repeat("\n", 4096))
	}
	for _, c := range []struct {
		stream   jetstream.StreamConfig
		size     int
		metadata core.Metadata
		reason   string
	}{
		{size: 1<<20 + 1, reason: "max_payload of 1048576"},
		{size: 1<<20 - 10, reason: "max_payload of 1048576"}, // only with its headers
		{stream: jetstream.StreamConfig{MaxMsgSize: 1000}, size: 1000, reason: "message size exceeds"},
		{stream: jetstream.StreamConfig{MaxBytes: 9000}, size: 9000, reason: "max_bytes of 9000"},
		{stream: jetstream.StreamConfig{MaxBytes: 9000, Discard: jetstream.DiscardNew}, size: 9000, reason: "max_bytes"},
		{metadata: swollen, reason: "header size exceeds"},
		{metadata: crowded, reason: "250 values"},
	} {
		r.addStream(c.stream)
		q, before := newQueue(t), r.stored()
		id := put(q, strings.Repeat("x", c.size), &core.JobOptions{Metadata: c.metadata})
		put(q, "behind it", nil)
		r.push(q, "--until-empty", "--concurrency=1").exits(0, c.reason)
		equal(t, "state", must(q.Inspect(t.Context(), id)).State, core.Dead)
		if failures := must(q.Failures(id)); len(failures) != 1 || !strings.Contains(failures[0].Error, c.reason) {
			t.Errorf("failures %v, want %q", failures, c.reason)
		}
		equal(t, "messages", r.stored(), before+1)
	}
}

func TestPushWaitsOutAnOutageAtNoCost(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	server := r.nodes[0]
	server.kill()
	push := r.push(q)
	push.says("cannot reach " + server.address)
	r.serve(server, "")
	put(q, "first", nil)
	awaitCount(t, q, 1, core.Receipt)

	// The server takes these in, and answers when push is no more: the stream must drop their repeats.
	server.suspend()
	fill(q, 5, &core.JobOptions{MaxAttempts: 1})
	fill(q, 5, &core.JobOptions{MaxAttempts: 1, Timeout: 300 * time.Millisecond})
	push.says("no answer")
	push.kill()
	server.signal(syscall.SIGCONT)
	until(t, "the stream has some", func() bool { return r.stored() > 1 })
	push = r.push(q)
	awaitCount(t, q, 11, core.Receipt)

	server.kill()
	push.says("lost the server")
	fill(q, 5, &core.JobOptions{MaxAttempts: 1})
	awaitCount(t, q, 5, core.Leased)
	push.signal(syscall.SIGTERM)
	push.exits(0, "")
	equal(t, "jobs handed back", count(q, core.Ready), 5)
	r.serve(server, "")
	r.push(q, "--until-empty").exits(0, "")
	equal(t, "acked", count(q, core.Receipt), 16)
	equal(t, "messages", r.stored(), 16)
}

func TestPushWaitsForRoomInTheStreamAndKeepsItsOrder(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		r, q := withStream(t, size, jetstream.StreamConfig{MaxMsgs: 2, Discard: jetstream.DiscardNew}), newQueue(t)
		fill(q, 5, &core.JobOptions{MaxAttempts: 1})
		push := r.push(q, "--until-empty", "--concurrency=1")
		push.says("maximum messages exceeded")
		equal(t, "acked", count(q, core.Receipt), 2)
		r.addStream(jetstream.StreamConfig{})
		push.exits(0, "sending again")
		var order string
		for sequence := range r.stream().CachedInfo().State.LastSeq {
			if msg, err := r.stream().GetMsg(t.Context(), sequence+1); err == nil {
				order += string(msg.Data)
			}
		}
		equal(t, "the stream", order, "01234")
	}
}

func TestPushNamesAStreamThatWillNotDo(t *testing.T) {
	t.Parallel()
	r, q := newRig(t, 1), newQueue(t)
	put(q, "", &core.JobOptions{MaxAttempts: 1})
	r.serveBare(r.nodes[0], "")
	r.push(q).exits(1, "JetStream")
	r.nodes[0].kill()
	r.serve(r.nodes[0], "")
	r.connect()
	r.push(q).exits(1, "no stream takes the subject jobs")
	for reason, config := range map[string]jetstream.StreamConfig{
		"does not confirm": {NoAck: true}, "interest retention": {Retention: jetstream.InterestPolicy},
	} {
		r.addStream(config)
		must(r.js.CreateConsumer(t.Context(), "JOBS", jetstream.ConsumerConfig{})) // which soon goes away
		r.push(q, "--until-empty").exits(1, reason)
		check(r.js.DeleteStream(t.Context(), "JOBS"))
	}
	equal(t, "ready", count(q, core.Ready), 1)

	r.addStream(jetstream.StreamConfig{MaxMsgs: 10})
	push := r.push(q)
	push.says("drops old messages")
	awaitCount(t, q, 1, core.Receipt)
	check(r.js.DeleteStream(t.Context(), "JOBS"))
	put(q, "", &core.JobOptions{MaxAttempts: 1})
	push.exits(1, "no stream takes the subject jobs")
	equal(t, "ready", count(q, core.Ready), 1)
}
