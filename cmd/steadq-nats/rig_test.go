package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/steadq-go/steadq/core"
)

// The test binary also plays the command, and a worker that can be killed.
const roleVariable = "STEADQ_NATS_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "bridge":
		main()
	case "worker":
		workAndRecord(os.Args[1], os.Args[2])
	default:
		os.Exit(m.Run())
	}
}

// workAndRecord appends the payload of each job to a file.
func workAndRecord(dir, record string) {
	file := must(os.OpenFile(record, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644))
	panic(must(core.Open(dir, nil)).Work(context.Background(), func(_ context.Context, task *core.Task) error {
		_, err := file.Write(append(must(io.ReadAll(task.Payload())), '\n'))
		return err
	}, &core.WorkOptions{Concurrency: 8}))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
	mu     sync.Mutex
	output strings.Builder
}

func start(t testing.TB, env []string, program string, args ...string) *process {
	p := &process{t: t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NATS_") })
	p.cmd.Env = append(p.cmd.Env, env...)
	p.cmd.Stdout, p.cmd.Stderr = p, p
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if said := p.said(); t.Failed() {
			t.Logf("%s:\n%s", args, said[max(len(said)-2000, 0):])
		}
	})
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) } // it may have ended

// suspend returns once every thread has stopped, which on a busy machine can be long after the signal.
func (p *process) suspend() {
	p.t.Helper()
	p.signal(syscall.SIGSTOP)
	until(p.t, "it has stopped", func() bool {
		threads := must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.cmd.Process.Pid)))
		return !slices.ContainsFunc(threads, func(file string) bool {
			status, _ := os.ReadFile(file) // the thread may have ended
			return !strings.Contains(string(status), "State:\tT")
		})
	})
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *process) says(text string) {
	p.t.Helper()
	until(p.t, "it says "+text, func() bool { return p.ended() || strings.Contains(p.said(), text) })
	if !strings.Contains(p.said(), text) {
		p.t.Fatalf("it ended, and did not say %q", text)
	}
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) exits(code int, text string) {
	p.t.Helper()
	until(p.t, "it exits", p.ended)
	if got := p.cmd.ProcessState.ExitCode(); got != code || !strings.Contains(p.said(), text) {
		p.t.Fatalf("exit %d, want %d and %q", got, code, text)
	}
}

// A rig is some servers, on a loopback address of its own so that no stranger takes the port of one that is down.
type rig struct {
	t     testing.TB
	host  string
	nodes []*node
	url   string
	js    jetstream.JetStream
}

type node struct {
	*process
	name, dir, address, config string
}

// newRig starts no server yet.
func newRig(t testing.TB, size int) *rig {
	if testing.Short() {
		t.Skip("needs a real nats-server, which -short leaves out")
	} else if _, err := exec.LookPath("nats-server"); err != nil {
		t.Skip("needs nats-server on the PATH")
	}
	r := &rig{t: t, host: fmt.Sprintf("127.%d.%d.%d", 64+rand.IntN(64), rand.IntN(256), 1+rand.IntN(254))}
	var addresses, urls, routes []string
	for range 2 * size {
		listener := must(net.Listen("tcp", r.host+":0"))
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	for i := range size {
		urls, routes = append(urls, "nats://"+addresses[i]), append(routes, `"nats://`+addresses[size+i]+`"`)
	}
	for i := range size {
		n := &node{name: fmt.Sprint("node", i), dir: t.TempDir(), address: addresses[i]}
		n.config = fmt.Sprintf("server_name: %s\nlisten: %q\n", n.name, n.address)
		if size > 1 {
			n.config += fmt.Sprintf("cluster { name: test, listen: %q, routes: [%s] }\n",
				addresses[size+i], strings.Join(routes, ", "))
		}
		r.nodes = append(r.nodes, n)
	}
	r.url = strings.Join(urls, ",")
	return r
}

// serve starts a node, or starts it again, with JetStream and more lines of configuration.
func (r *rig) serve(n *node, more string) {
	r.serveBare(n, fmt.Sprintf("jetstream { store_dir: %q }\n%s", n.dir, more))
}

func (r *rig) serveBare(n *node, more string) {
	file := filepath.Join(n.dir, "config")
	check(os.WriteFile(file, []byte(n.config+more), 0o600))
	n.process = start(r.t, nil, "nats-server", "-c", file)
	n.says("Server is ready")
}

func (r *rig) connect(options ...nats.Option) {
	conn := must(nats.Connect(r.url, append(options, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...))
	r.t.Cleanup(conn.Close)
	r.js = must(jetstream.New(conn))
}

// insist repeats a request of the test's own, which an election or a restart may have lost.
func insist[T any](r *rig, request func(context.Context) (T, error)) (value T) {
	r.t.Helper()
	var err error
	defer func() {
		if err != nil {
			r.t.Log(err)
		}
	}()
	until(r.t, "the server answers", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		value, err = request(ctx)
		return err == nil
	})
	return value
}

// addStream makes the stream JOBS, for the subject jobs.
func (r *rig) addStream(config jetstream.StreamConfig) {
	config.Name, config.Subjects, config.Replicas = "JOBS", []string{"jobs"}, len(r.nodes)
	config.Duplicates = time.Hour
	insist(r, func(ctx context.Context) (jetstream.Stream, error) { return r.js.CreateOrUpdateStream(ctx, config) })
}

// withStream returns a rig that is running and has a stream.
func withStream(t testing.TB, size int, config jetstream.StreamConfig) *rig {
	r := newRig(t, size)
	for _, n := range r.nodes {
		r.serve(n, "")
	}
	r.connect()
	r.addStream(config)
	return r
}

func (r *rig) stream() jetstream.Stream {
	return insist(r, func(ctx context.Context) (jetstream.Stream, error) { return r.js.Stream(ctx, "JOBS") })
}

func (r *rig) stored() int { return int(r.stream().CachedInfo().State.Msgs) }

func (r *rig) consumer() *jetstream.ConsumerInfo {
	find := func(ctx context.Context) (jetstream.Consumer, error) { return r.js.Consumer(ctx, "JOBS", "steadq") }
	return insist(r, find).CachedInfo()
}

func (r *rig) allEnded() {
	r.t.Helper()
	until(r.t, "every message is ended", func() bool {
		info := r.consumer()
		return info.NumPending == 0 && info.NumAckPending == 0
	})
}

func (r *rig) publish(count int) {
	for i := range count {
		must(r.js.Publish(context.Background(), "jobs", fmt.Append(nil, i)))
	}
}

func (r *rig) bridge(env []string, args ...string) *process {
	return start(r.t, append(env, roleVariable+"=bridge"), must(os.Executable()), args...)
}

func (r *rig) push(q *core.Queue, flags ...string) *process {
	return r.bridge(nil, append([]string{"push", q.Dir(), r.url, "jobs", "--timeout=1s"}, flags...)...)
}

func (r *rig) pull(q *core.Queue, flags ...string) *process {
	return r.bridge(nil, append([]string{"pull", q.Dir(), r.url, "JOBS", "--timeout=1s"}, flags...)...)
}

func queueIn(t testing.TB, dir string, options core.InitOptions) *core.Queue {
	q := must(core.Init(filepath.Join(dir, "q"), &options))
	t.Cleanup(func() {
		q.Close()
		if _, err := os.Stat(q.Dir()); err != nil {
			return // the test has lost it on purpose
		}
		if report := must(core.Fsck(context.Background(), q.Dir(), nil)); report.Errors > 0 {
			t.Errorf("fsck: %+v", report)
		}
	})
	return q
}

func newQueue(t testing.TB) *core.Queue {
	return queueIn(t, t.TempDir(), core.InitOptions{Volatile: true})
}

func put(q *core.Queue, payload string, options *core.JobOptions) core.JobID {
	return must(q.Enqueue(context.Background(), []byte(payload), options))
}

func fill(q *core.Queue, count int, options *core.JobOptions) {
	batch := q.Batch()
	for i := range count {
		must(batch.Enqueue(context.Background(), fmt.Append(nil, i), options))
	}
	must(batch.Commit())
}

// count is of all jobs if no state is given.
func count(q *core.Queue, states ...core.State) (jobs int) {
	for state, count := range must(q.Counts(context.Background())) {
		if len(states) == 0 || slices.Contains(states, state) {
			jobs += int(count.Jobs)
		}
	}
	return jobs
}

func awaitCount(t testing.TB, q *core.Queue, jobs int, states ...core.State) {
	t.Helper()
	until(t, fmt.Sprintf("the queue has %d in %v", jobs, states), func() bool { return count(q, states...) == jobs })
}

func lease(t testing.TB, q *core.Queue) *core.Lease {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	l, err := q.Lease(ctx, time.Hour)
	if err != nil {
		t.Fatalf("no job came: %v", err)
	}
	return l
}

// work runs a worker in this process, until the test ends.
func work(t testing.TB, q *core.Queue, concurrency int, handler core.Handler) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { check(q.Work(ctx, handler, &core.WorkOptions{Concurrency: concurrency})) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
}

func succeed(context.Context, *core.Task) error { return nil }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
