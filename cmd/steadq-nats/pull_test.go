package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/steadq-go/steadq/core"
)

// one makes a pull hold a single job, for the test to lease.
var one = []string{"--slots=1", "--ahead=0"}

// listen counts what is published on a subject.
func (r *rig) listen(subject string, match func(*nats.Msg) bool) *atomic.Int64 {
	var seen atomic.Int64
	must(r.js.Conn().Subscribe(subject, func(msg *nats.Msg) {
		if match == nil || match(msg) {
			seen.Add(1)
		}
	}))
	check(r.js.Conn().Flush())
	return &seen
}

func (r *rig) told(v verdict) *atomic.Int64 {
	return r.listen("$JS.ACK.>", func(msg *nats.Msg) bool { return string(msg.Data) == string(v) })
}

func (r *rig) terminations() *atomic.Int64 {
	return r.listen("$JS.EVENT.ADVISORY.CONSUMER.MSG_TERMINATED.>", nil)
}

func awaitAtLeast(t *testing.T, what string, seen *atomic.Int64, want int64) {
	t.Helper()
	until(t, what, func() bool { return seen.Load() >= want })
}

func TestAJobArrivesAsItWasPut(t *testing.T) {
	t.Parallel()
	r, from, to := withStream(t, 1, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy}), newQueue(t), newQueue(t)
	const payload = "\x00\r\n\xff"
	id := put(from, payload, &core.JobOptions{
		ContentType: `text/plain; charset="x"`, Priority: -7, MaxAttempts: 9, Timeout: time.Hour, Result: true,
		ProducerID: "Zoë", TraceContext: []byte("00-abc-def-01\nvendor=1"), LimitKey: "stays behind",
		Metadata: core.Metadata{
			"lines": core.Text(" a\r\nNats-Rollup: all\n"), "nats-rollup": core.Text("all"), "status": core.Int(404),
			"number": core.Text("5"), "empty": core.Text(""), "raw": core.Bytes([]byte{0, 255}), "name": core.Text("日本😀"),
		},
	})
	want := must(from.Inspect(t.Context(), id))
	r.push(from, "--until-empty").exits(0, "")
	r.pull(to, one...)
	l := lease(t, to)
	got := l.Job()
	want.Metadata[idKey], want.Metadata[subjectKey] = core.Text(id.String()), core.Text("jobs")
	want.Metadata[ackKey] = got.Metadata[ackKey]
	fields := func(j core.Job) []any {
		return []any{j.ContentType, j.Priority, j.MaxAttempts, j.Timeout, j.Result, j.ProducerID, j.TraceContext, j.Metadata}
	}
	if diff := cmp.Diff(fields(want), fields(got), sameValue); diff != "" {
		t.Error(diff)
	}
	equal(t, "payload", string(must(io.ReadAll(l.Payload()))), payload)
	equal(t, "limit key", got.LimitKey, "")
	equal(t, "messages before the ack", r.stored(), 1)
	check(l.Ack())
	until(t, "the message is acked", func() bool { return r.stored() == 0 })
}

// The server's own answers have no body and a Status header too.
func TestAMessageThatLooksLikeAStatusIsAJob(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	statuses := []string{"200", "100", "404", "408", "409", "503", "paid"}
	for _, status := range statuses {
		must(r.js.PublishMsg(t.Context(), &nats.Msg{Subject: "jobs", Header: nats.Header{"Status": {status}}}))
	}
	r.publish(1)
	r.pull(q, "--slots=20")
	for _, want := range append(statuses, "") {
		l := lease(t, q)
		got, _ := l.Job().Metadata["status"].Text()
		equal(t, "status", got, want)
		check(l.Ack())
	}
	r.allEnded()
}

func TestARestartedPullEndsAMessageThatLooksLikeAStatus(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{AllowDirect: true}), newQueue(t)
	must(r.js.PublishMsg(t.Context(), &nats.Msg{Subject: "jobs", Header: nats.Header{"Status": {"404"}}}))
	first := r.pull(q, "--slots=1", "--ack-wait=1h")
	l := lease(t, q)
	first.kill()
	check(l.Ack())
	r.pull(q, one...)
	r.allEnded()
}

func TestPullAsksAgainOfAServerThatHasRestarted(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.pull(q, "--slots=1", "--timeout=1h")
	until(t, "it has asked", func() bool { return r.consumer().NumWaiting > 0 })
	r.nodes[0].kill()
	r.serve(r.nodes[0], "")
	insist(r, func(ctx context.Context) (*jetstream.PubAck, error) { return r.js.Publish(ctx, "jobs", nil) })
	check(lease(t, q).Ack())
}

func TestJobsTravelInADomain(t *testing.T) {
	t.Parallel()
	r, from, to := newRig(t, 1), newQueue(t), newQueue(t)
	r.serveBare(r.nodes[0], fmt.Sprintf("jetstream { store_dir: %q, domain: hub }", r.nodes[0].dir))
	r.connect()
	r.addStream(jetstream.StreamConfig{})
	put(from, "far", nil)
	r.push(from, "--js-domain=hub", "--until-empty").exits(0, "")
	r.pull(to, "--js-domain=other").exits(1, "--js-domain")
	r.pull(to, "--js-domain=hub", "--slots=1")
	l := lease(t, to)
	equal(t, "payload", string(must(io.ReadAll(l.Payload()))), "far")
	check(l.Ack())
	r.allEnded()
}

func TestPullHoldsAFewMoreThanItsWorkersCanRunAndKeepsThemAlive(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.publish(50)
	kept := r.told(inProgress)
	r.pull(q, "--ack-wait=4s").says("has no worker")
	equal(t, "jobs with no worker", count(q), 0)
	gate := make(chan struct{})
	block := func(ctx context.Context, _ *core.Task) error {
		select {
		case <-gate:
		case <-ctx.Done():
		}
		return nil
	}
	work(t, q, 2, block)
	work(t, q, 3, block)
	awaitAtLeast(t, "the ack wait has passed", kept, 9*6)
	equal(t, "jobs held", count(q), 9)

	other := newQueue(t) // it would get any message whose time has run out
	r.pull(other)
	work(t, other, 8, succeed)
	awaitCount(t, other, 41, core.Receipt)
	equal(t, "ack floor", r.consumer().AckFloor.Stream, 0)
	close(gate)
	r.allEnded()
	equal(t, "jobs in all", count(q)+count(other), 50)
}

func TestARestartedPullTakesUpItsJobs(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.publish(4)
	terminated := r.terminations()
	flags := []string{"--slots=4", "--ahead=0", "--ack-wait=1h"} // so no message comes again
	pull := r.pull(q, flags...)
	acked, buried, retried, running := lease(t, q), lease(t, q), lease(t, q), lease(t, q)
	pull.kill()
	check(acked.Ack())
	check(buried.Bury(core.ConsumerRejected))
	check(retried.RetryAfter(time.Hour))

	kept := r.told(inProgress)
	r.pull(q, flags...)
	until(t, "two are ended", func() bool { return r.consumer().NumAckPending == 2 })
	awaitAtLeast(t, "the others are kept alive", kept, 2)
	awaitAtLeast(t, "the dead job's message is terminated", terminated, 1)
	check(running.Ack())
	must(q.Requeue(t.Context(), retried.Job().ID, nil))
	check(lease(t, q).Ack())
	r.allEnded()
	equal(t, "jobs", count(q), 4)
}

func TestARedeliveryMakesNoSecondJob(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"compacted", "trimmed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
			r.publish(1)
			pull := r.pull(q, "--slots=1", "--ack-wait=1s")
			l := lease(t, q)
			pull.kill()
			check(l.Ack())
			must(q.CompactReceipts(t.Context()))
			receipt := must(q.Inspect(t.Context(), l.Job().ID))
			equal(t, "compacted", receipt.Compacted, true)
			if name == "trimmed" { // the queue itself would wait a minute
				check(os.Remove(filepath.Join(q.Dir(), receipt.Path)))
			}
			r.pull(q, "--slots=1")
			r.allEnded()
			equal(t, "unfinished jobs", count(q, core.Ready), 0)
			if deliveries := r.consumer().Delivered.Consumer; deliveries < 2 {
				t.Errorf("%d deliveries, want a redelivery", deliveries)
			}
		})
	}
}

func TestASuspendedPullLosesItsMessagesAndCarriesOn(t *testing.T) {
	t.Parallel()
	r, q, other := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t), newQueue(t)
	r.publish(1)
	pull := r.pull(q, append(one, "--ack-wait=1s")...)
	first := lease(t, q)
	pull.suspend()
	rival := r.pull(other, one...)
	second := lease(t, other)
	pull.signal(syscall.SIGCONT)
	check(first.Ack()) // which ends the message, though it has been delivered again
	r.allEnded()
	check(second.Ack())
	rival.signal(syscall.SIGTERM)
	rival.exits(0, "")
	r.publish(1)
	check(lease(t, q).Ack())
	r.allEnded()
}

func TestAJobThatDiesOrLeavesEndsItsMessage(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	terminated := r.terminations()
	pull := r.pull(q, one...)
	next := func() *core.Lease {
		r.publish(1)
		return lease(t, q)
	}
	dead := next()
	check(dead.Bury(core.ConsumerRejected))
	awaitAtLeast(t, "it is terminated", terminated, 1)
	equal(t, "dead jobs", count(q, core.Dead), 1)
	must(q.Requeue(t.Context(), dead.Job().ID, nil))
	check(lease(t, q).Ack())

	removed := next()
	check(removed.Release())
	check(q.Remove(t.Context(), removed.Job().ID))
	awaitAtLeast(t, "it is terminated", terminated, 2)
	pull.says("has left the queue")
	check(next().Move(newQueue(t)))
	awaitAtLeast(t, "it is terminated", terminated, 3)
	r.allEnded()
	equal(t, "jobs", count(q), 1)
}

func TestAJobThatIsRequeuedUnseenKeepsItsMessage(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.publish(1)
	kept, terminated := r.told(inProgress), r.told(terminated)
	pull := r.pull(q, append(one, "--ack-wait=2s")...)
	l := lease(t, q)
	awaitAtLeast(t, "pull has unlocked the job's key", kept, 1)
	pull.suspend()
	check(l.Bury(core.ConsumerRejected))
	must(q.Requeue(t.Context(), l.Job().ID, nil))
	pull.signal(syscall.SIGCONT)
	awaitAtLeast(t, "the grace has passed", kept, kept.Load()+5)
	check(lease(t, q).Ack())
	r.allEnded()
	equal(t, "terminations", terminated.Load(), 0)
}

func TestALostDiskOrADamagedJobEndsNoMessage(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.publish(1)
	pull := r.pull(q, one...)
	awaitCount(t, q, 1, core.Ready)
	for job := range q.Jobs(t.Context(), &core.Filter{States: []core.State{core.Ready}}) {
		path := filepath.Join(q.Dir(), job.Path)
		data := must(os.ReadFile(path))
		data[len(data)-1] ^= 1
		check(os.Chmod(path, 0o600))
		check(os.WriteFile(path, data, 0o600))
	}
	equal(t, "the payload of its second job", string(must(io.ReadAll(lease(t, q).Payload()))), "0")
	equal(t, "quarantined", count(q, core.Quarantine), 1)

	check(q.Close())
	until(t, "it is deleted", func() bool { return os.RemoveAll(q.Dir()) == nil }) // pull may be writing
	pull.exits(1, "has been deleted")
	equal(t, "messages left", r.consumer().NumAckPending, 1)
}

func TestDelayedJobsLeaveTheirPlacesUpToALimit(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.publish(10)
	pull := r.pull(q, append(one, "--max-delayed=3")...)
	for range 4 {
		check(lease(t, q).RetryAfter(time.Hour))
	}
	pull.says("--max-delayed")
	equal(t, "jobs", count(q), 4)
	equal(t, "messages held", r.consumer().NumAckPending, 4)
}

func TestWhatTheQueueRefusesStaysInTheStream(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	check(q.Configure(t.Context(), func(c *core.Config) { c.MaxJobs, c.MaxPayload = 2, 10 }))
	must(r.js.Publish(t.Context(), "jobs", make([]byte, 11)))
	r.publish(5)
	fill(q, 2, nil)
	pull := r.pull(q, "--slots=8", "--ack-wait=1h")
	pull.says("over the queue's max-payload")
	pull.says("takes no jobs for now")
	for range 7 {
		check(lease(t, q).Ack())
	}
	pull.says("takes jobs again")
	until(t, "only the large one is left", func() bool { return r.consumer().NumAckPending == 1 })

	check(q.Drain(t.Context()))
	r.publish(1)
	pull.says("steadq undrain")
	other := newQueue(t)
	r.pull(other, one...)
	lease(t, other).Close()
}

func TestPullWaitsOutAFullDisk(t *testing.T) {
	t.Parallel()
	r, dir := withStream(t, 1, jetstream.StreamConfig{}), t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"); err != nil {
		t.Skip("cannot mount a small disk:", err)
	}
	t.Cleanup(func() { check(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	q, ballast := queueIn(t, dir, core.InitOptions{Volatile: true}), filepath.Join(dir, "ballast")
	pull := r.pull(q, "--slots=2", "--ack-wait=1h")
	r.publish(1)
	held := lease(t, q)
	if os.WriteFile(ballast, make([]byte, 16<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	r.publish(3)
	pull.says("takes no jobs for now")
	check(held.Ack())
	until(t, "its message is acked", func() bool { return r.consumer().AckFloor.Stream >= 1 })
	check(os.Remove(ballast))
	for range 3 {
		check(lease(t, q).Ack())
	}
	r.allEnded()
	equal(t, "complaints", strings.Count(pull.said(), "for now"), 1)
}

func TestPullEndsAMessageAfterAnOutage(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.publish(2)
	pull := r.pull(q, one...)
	l := lease(t, q)
	r.nodes[0].signal(syscall.SIGTERM)
	<-r.nodes[0].exited
	pull.says("lost the server")
	check(l.Ack())
	r.serve(r.nodes[0], "")
	check(lease(t, q).Ack())
	r.allEnded()
	equal(t, "jobs", count(q), 2)
}

func TestAnOldJobEndsNoMessageOfANewStream(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		config := jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy}
		r, q := withStream(t, 1, config), newQueue(t)
		r.publish(1)
		kept := r.told(inProgress)
		pull := r.pull(q, append(one, "--ack-wait=2s")...)
		old := lease(t, q)
		awaitAtLeast(t, "its trust has run out", kept, 4)
		if restart {
			pull.kill()
		}
		check(r.js.DeleteStream(t.Context(), "JOBS"))
		r.addStream(config)
		must(r.js.CreateConsumer(t.Context(), "JOBS", jetstream.ConsumerConfig{Durable: "steadq"}))
		must(r.js.Publish(t.Context(), "jobs", []byte("new")))
		check(old.Ack())
		if restart {
			r.pull(q, one...)
		}
		equal(t, "payload", string(must(io.ReadAll(lease(t, q).Payload()))), "new")
		equal(t, "messages", r.stored(), 1)
	}
}

// Other servers, or the same ones after they have lost data, use the same sequences for other messages.
func TestAnOldJobEndsNoOtherMessageWithItsSequence(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		config := jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy, AllowDirect: restart}
		second, first, q := withStream(t, 1, config), withStream(t, 1, config), newQueue(t)
		must(second.js.Publish(t.Context(), "jobs", []byte("other")))
		first.publish(1)
		pull := first.pull(q, one...)
		old := lease(t, q)
		if restart {
			pull.kill()
			pull = second.pull(q, one...)
		} else {
			must(second.js.CreateConsumer(t.Context(), "JOBS", jetstream.ConsumerConfig{Durable: "steadq"}))
			first.nodes[0].kill()
			second.nodes[0].signal(syscall.SIGTERM)
			<-second.nodes[0].exited
			first.nodes[0].dir = second.nodes[0].dir
			first.serve(first.nodes[0], "")
			pull.says("connected again")
			second = first
		}
		acks := second.told(done)
		check(old.Ack())
		equal(t, "payload", string(must(io.ReadAll(lease(t, q).Payload()))), "other")
		pull.signal(syscall.SIGTERM)
		pull.exits(0, "")
		equal(t, "messages", second.stored(), 1)
		equal(t, "acks", acks.Load(), 0)
	}
}

func TestAJobThatIsLostWithItsFolderEndsNoMessage(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.publish(1)
	kept, terminated, handedBack := r.told(inProgress), r.told(terminated), r.told(handedBack)
	pull := r.pull(q, append(one, "--ack-wait=4s")...)
	awaitAtLeast(t, "it holds the job", kept, 1)
	var shard string
	for job := range q.Jobs(t.Context(), &core.Filter{States: []core.State{core.Ready}}) {
		shard = filepath.Join(q.Dir(), filepath.Dir(job.Path))
	}
	check(os.RemoveAll(shard))
	pull.says("cannot see the jobs")
	check(os.Mkdir(shard, 0o700)) // as a repair does
	until(t, "it gives the job up", func() bool { return terminated.Load()+handedBack.Load() > 0 })
	equal(t, "terminations", terminated.Load(), 0)
	if !t.Failed() {
		awaitCount(t, q, 1, core.Ready)
	}
}

func TestPullEndsWhenItsQueueIsRestored(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	var archive bytes.Buffer
	must(core.Backup(t.Context(), q.Dir(), &archive, nil))
	r.publish(1)
	kept := r.told(inProgress)
	pull := r.pull(q, append(one, "--ack-wait=2s")...)
	awaitAtLeast(t, "it holds the job", kept, 1)
	pull.suspend()
	check(os.RemoveAll(q.Dir()))
	must(core.Restore(t.Context(), &archive, q.Dir(), nil))
	pull.signal(syscall.SIGCONT)
	pull.exits(1, "deleted or replaced")
	equal(t, "messages left", r.consumer().NumAckPending, 1)
}

func TestPullSaysWhyNoMessageComes(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.pull(q, "--subject=jbos").exits(1, "has no subject that matches jbos")
	must(r.js.CreateConsumer(t.Context(), "JOBS", jetstream.ConsumerConfig{Durable: "steadq", MaxAckPending: 2}))
	r.publish(3)
	r.pull(q, "--slots=8").says("max_ack_pending of 2")
}

func TestSubjectsOverlap(t *testing.T) {
	for pair, want := range map[string]bool{
		"a a": true, "a b": false, "a a.b": false, "a.* *.b": true, "a.* a.b.c": false, "a.> a.b.c": true,
		"a.> a": false, "> a": true, "a.*.c a.b.d": false,
	} {
		a, b, _ := strings.Cut(pair, " ")
		equal(t, pair, overlap(a, b), want)
		equal(t, pair+" reversed", overlap(b, a), want)
	}
}

func TestPullNamesAConsumerThatWillNotDo(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	r.bridge(nil, "pull", q.Dir(), r.url, "OTHER").exits(1, "there is no stream OTHER")
	for reason, config := range map[string]jetstream.ConsumerConfig{
		"an ack of each": {AckPolicy: jetstream.AckAllPolicy}, "limits deliveries": {MaxDeliver: 5},
		"no payloads": {HeadersOnly: true}, "not a pull consumer": {DeliverSubject: "elsewhere"},
		`--ack-wait "5s"`: {AckWait: 5 * time.Second}, `--subject ""`: {AckWait: time.Minute},
	} {
		config.Durable = "theirs"
		if config.DeliverSubject == "" {
			must(r.js.CreateConsumer(t.Context(), "JOBS", config))
		} else {
			must(r.js.CreatePushConsumer(t.Context(), "JOBS", config))
		}
		r.pull(q, "--consumer=theirs", "--ack-wait=1m", "--subject=jobs").exits(1, reason)
		check(r.js.DeleteConsumer(t.Context(), "JOBS", "theirs"))
	}

	must(r.js.CreateConsumer(t.Context(), "JOBS", jetstream.ConsumerConfig{
		Durable: "steadq", MaxRequestBatch: 1, MaxRequestExpires: 200 * time.Millisecond,
	}))
	r.publish(3)
	pull := r.pull(q, "--slots=8")
	awaitCount(t, q, 3)
	check(r.js.DeleteConsumer(t.Context(), "JOBS", "steadq"))
	pull.exits(1, "consumer not found")
}
