package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/steadq-go/steadq/core"
)

const asForwarder = "OUTBOX_TEST_FORWARDER"

func TestMain(m *testing.M) {
	if os.Getenv(asForwarder) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start returns a function that ends the process with a signal.
func start(t *testing.T, name string, args ...string) func(syscall.Signal) {
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), asForwarder+"=1")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop := func(signal syscall.Signal) {
		_ = cmd.Process.Signal(signal) // both fail if it was stopped before
		_ = cmd.Wait()
	}
	t.Cleanup(func() { stop(syscall.SIGKILL) })
	return stop
}

func until(ctx context.Context, t *testing.T, what string, holds func() bool) {
	t.Helper()
	for tick := time.Tick(2 * time.Millisecond); !holds(); <-tick {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestEachJobReachesTheStreamExactlyOnce(t *testing.T) {
	const jobs = 2000
	server, err := exec.LookPath("nats-server")
	if err != nil {
		t.Skip("nats-server is not on PATH")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	dir := t.TempDir()
	probe := must(net.Listen("tcp", "127.0.0.1:0"))
	port := strconv.Itoa(probe.Addr().(*net.TCPAddr).Port)
	probe.Close()
	url := "nats://127.0.0.1:" + port
	startServer := func() func(syscall.Signal) {
		return start(t, server, "--addr", "127.0.0.1", "--port", port, "--jetstream", "--store_dir", dir)
	}

	stopServer := startServer()
	conn := must(nats.Connect(url, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(20*time.Millisecond)))
	defer conn.Close()
	until(ctx, t, "the server is up", conn.IsConnected)
	config := jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events"}, Duplicates: time.Hour}
	stream := must(must(jetstream.New(conn)).CreateStream(ctx, config))

	q := must(core.Init(filepath.Join(dir, "q"), &core.InitOptions{AllowUnsupportedFS: true}))
	defer q.Close()
	batch := q.Batch()
	for i := range jobs {
		must(batch.Enqueue(ctx, fmt.Append(nil, i), &core.JobOptions{MaxAttempts: 100}))
	}
	want := map[string]string{}
	for i, result := range must(batch.Commit()) {
		want[result.ID.String()] = strconv.Itoa(i)
	}
	// This one was sent by a forwarder that died before its ack.
	held := must(q.TryLease(ctx, time.Second))
	if err := publish(ctx, must(jetstream.New(conn)), "events", held.Job().ID, []byte("0")); err != nil {
		t.Fatal(err)
	}

	acked := func() int64 { return must(q.Counts(ctx))[core.Receipt].Jobs }
	startForwarder := func() func(syscall.Signal) { return start(t, os.Args[0], q.Dir(), url, "events") }
	stopForwarder := startForwarder()
	until(ctx, t, "some jobs are through", func() bool { return acked() >= jobs/20 })
	stopForwarder(syscall.SIGKILL)
	startForwarder()
	until(ctx, t, "more are through", func() bool { return acked() >= jobs/10 })
	if stopServer(syscall.SIGINT); acked() == jobs {
		t.Fatal("the server was stopped too late to show anything")
	}
	startServer()
	until(ctx, t, "all are through", func() bool { return acked() == jobs && conn.IsConnected() })

	state := must(stream.Info(ctx)).State
	for sequence := state.FirstSeq; sequence <= state.LastSeq; sequence++ {
		message := must(stream.GetMsg(ctx, sequence))
		id := message.Header.Get(jetstream.MsgIDHeader)
		if payload, expected := want[id]; !expected || payload != string(message.Data) {
			t.Errorf("message %d, job %s, is a repeat or a stranger: %q", sequence, id, message.Data)
		}
		delete(want, id)
	}
	if len(want) > 0 {
		t.Errorf("%d jobs are not in the stream", len(want))
	}
}
