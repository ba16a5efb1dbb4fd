package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/steadq-go/steadq/core"
)

// A machine is a queue, its worker and its pull.
type machine struct {
	q            *core.Queue
	record       string
	worker, pull *process
}

func (m *machine) ran() []string {
	record, _ := os.ReadFile(m.record) // the worker may not have started
	return strings.Fields(string(record))
}

func TestOldServers(t *testing.T) {
	for version, want := range map[string]bool{
		"2.2.0": true, "2.9.10": true, "2.10.27": false, "2.14.0-RC.1": false, "3.0.0": false, "": false,
	} {
		equal(t, version, isOldServer(version), want)
	}
}

func TestOnlyReplicasOnAnOldServerGetAWarning(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		r := withStream(t, size, jetstream.StreamConfig{})
		from, to := newQueue(t), newQueue(t)
		put(from, "", nil)
		push, pull := r.push(from), r.pull(to, one...)
		check(lease(t, to).Ack())
		for _, p := range []*process{push, pull} {
			p.kill() // to have all that it has said
			want := size > 1 && isOldServer(r.js.Conn().ConnectedServerVersion())
			equal(t, "warned", strings.Contains(p.said(), "can lose jobs"), want)
		}
	}
}

func TestClusterLosesNoJob(t *testing.T) {
	t.Parallel()
	jobs, options := 2000, core.InitOptions{Volatile: true} // only processes are killed
	if os.Getenv("STEADQ_SOAK") != "" {
		jobs, options = 10_000, core.InitOptions{AllowUnsupportedFS: true}
	}
	r := withStream(t, 3, jetstream.StreamConfig{})
	if version := r.js.Conn().ConnectedServerVersion(); isOldServer(version) {
		t.Skipf("nats-server %s loses a message in some runs; put 2.14 or later on the PATH", version)
	}
	source := queueIn(t, t.TempDir(), options)
	var survivor, lost machine
	flags := []string{"--ack-wait=3s", "--ahead=24"}
	for _, m := range []*machine{&survivor, &lost} {
		m.q, m.record = queueIn(t, t.TempDir(), options), filepath.Join(t.TempDir(), "record")
		m.worker = start(t, []string{roleVariable + "=worker"}, must(os.Executable()), m.q.Dir(), m.record)
		m.pull = r.pull(m.q, flags...)
	}
	leader := func(cluster *jetstream.ClusterInfo) *node {
		i := slices.IndexFunc(r.nodes, func(n *node) bool { return cluster != nil && n.name == cluster.Leader })
		if i < 0 {
			return nil
		}
		return r.nodes[i]
	}
	var down *node
	kill := func(group func() *jetstream.ClusterInfo) {
		until(t, "there is a leader, with two followers", func() bool {
			cluster := group()
			down = leader(cluster)
			return down != nil && len(cluster.Replicas) == 2 && cluster.Replicas[0].Current && cluster.Replicas[1].Current
		})
		down.kill()
	}
	r.consumer()

	// Each blow comes soon after a new fifth of the jobs, so that some are under way however fast the machine is.
	total := 0
	more := func() {
		batch := source.Batch()
		for range jobs / 5 {
			// One attempt, so that a job which loses it is dead.
			must(batch.Enqueue(t.Context(), []byte(strconv.Itoa(total)), &core.JobOptions{MaxAttempts: 1}))
			total++
		}
		must(batch.Commit())
		until(t, "some of them are pushed", func() bool { return r.stored() > total-jobs/5+jobs/100 })
	}
	blow := func(what string) {
		t.Logf("%s, with %d jobs to push and %d to run", what, count(source, core.Ready, core.Leased),
			total-len(survivor.ran())-len(lost.ran()))
	}
	push := r.push(source)
	more()
	push.kill()
	blow("killed push")
	push = r.push(source)
	more()
	kill(func() *jetstream.ClusterInfo { return r.stream().CachedInfo().Cluster })
	blow("killed the stream's leader")
	more()
	survivor.pull.kill()
	blow("killed a pull")
	survivor.pull = r.pull(survivor.q, flags...)
	r.serve(down, "")
	more()
	kill(func() *jetstream.ClusterInfo { return r.consumer().Cluster })
	blow("killed the consumer's leader")
	until(t, "jobs are running again", func() bool { return len(survivor.ran())+len(lost.ran()) > jobs*7/10 })
	lost.worker.suspend()     // so that its machine is sure to have jobs when it is lost
	survivor.worker.suspend() // or it could run them all before the other pull has found the new leader
	more()
	until(t, "it has jobs", func() bool { return count(lost.q, core.Ready, core.Leased) > 0 })
	survivor.worker.signal(syscall.SIGCONT)
	lost.pull.kill()
	lost.worker.kill()
	blow(fmt.Sprint("lost a machine that had ", count(lost.q, core.Ready, core.Leased)))
	check(os.RemoveAll(lost.q.Dir()))

	awaitCount(t, source, 0, core.Ready, core.Leased, core.Delayed)
	equal(t, "push has ended", push.ended(), false)
	r.allEnded()
	check(survivor.q.WaitEmpty(t.Context()))
	equal(t, "jobs acked by push", count(source, core.Receipt), jobs)
	equal(t, "messages in the stream", r.stored(), jobs)
	runs := make([]int, jobs)
	for _, m := range []*machine{&survivor, &lost} {
		ran := m.ran()
		for _, payload := range ran {
			runs[must(strconv.Atoi(payload))]++
		}
		slices.Sort(ran)
		equal(t, "runs on one machine that were repeats", len(ran)-len(slices.Compact(ran)), 0)
	}
	times := map[int]int{}
	for _, n := range runs {
		times[n]++
	}
	equal(t, "jobs that never ran", times[0], 0)
	t.Logf("%d jobs ran once and %d on both machines; %d ran on the survivor", times[1], times[2], len(survivor.ran()))
	survivor.pull.signal(syscall.SIGTERM)
	survivor.pull.exits(0, "")
}
