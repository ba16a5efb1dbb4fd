package proc

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// TestMain doubles as a worker for tests to kill: it runs one script, and prints its session once that is guarded.
func TestMain(m *testing.M) {
	script := os.Getenv("PROC_TEST_SCRIPT")
	if script == "" {
		os.Exit(m.Run())
	}
	r, err := NewRunner(1, func(string, error) {})
	if err != nil {
		panic(err)
	}
	spec := shell(script, "")
	spec.Stdout = os.Stdout
	p, err := r.Start(spec)
	if err != nil {
		panic(err)
	}
	fmt.Fprintln(os.Stderr, p.Session())
	p.Wait()
}

func shell(script, payload string) *Spec {
	return &Spec{
		Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: os.Environ(),
		Stdin:  io.NewSectionReader(strings.NewReader(payload), 0, int64(len(payload))),
		Stdout: io.Discard, Stderr: new(bytes.Buffer),
	}
}

func newRunner(t testing.TB) *Runner {
	t.Helper()
	r, err := NewRunner(8, func(what string, err error) { t.Errorf("%s: %v", what, err) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func start(t testing.TB, r *Runner, spec *Spec) *Process {
	t.Helper()
	p, err := r.Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func run(t *testing.T, r *Runner, script, payload string) (string, Result) {
	t.Helper()
	var stdout bytes.Buffer
	spec := shell(script, payload)
	spec.Stdout = &stdout
	result := start(t, r, spec).Wait()
	return stdout.String(), result
}

// startAndRead starts a script and waits for it to print a number.
func startAndRead(t *testing.T, r *Runner, script string) (*Process, int) {
	t.Helper()
	from, to := io.Pipe()
	spec := shell(script, "")
	spec.Stdout = to
	p := start(t, r, spec)
	return p, readNumber(t, from)
}

func readNumber(t *testing.T, from io.Reader) int {
	t.Helper()
	line, _ := bufio.NewReader(from).ReadString('\n')
	n, err := strconv.Atoi(strings.TrimSpace(line))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func TestPayloadArrivesWhole(t *testing.T) {
	r := newRunner(t)
	for _, size := range []int{0, 1, pipeFloor, pipeFloor + 1, 1<<20 + 7} {
		payload := strings.Repeat("a\x00\r\n\xff", size/5+1)[:size]
		if got, result := run(t, r, "cat", payload); got != payload || result.Status.Code() != 0 {
			t.Errorf("size %d: got %d bytes, %v", size, len(got), result.Status)
		}
	}
}

func TestStatus(t *testing.T) {
	r := newRunner(t)
	for script, want := range map[string]string{
		"true":       "0 exit status 0",
		"exit 65":    "65 exit status 65",
		"kill -9 $$": "137 killed by signal 9 (killed)",
	} {
		_, result := run(t, r, script, "")
		if got := fmt.Sprint(result.Status.Code(), " ", result.Status); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestEachExitReachesItsOwnJob(t *testing.T) {
	r := newRunner(t)
	var jobs sync.WaitGroup
	for code := range 8 {
		jobs.Go(func() {
			for range 10 {
				if _, result := run(t, r, fmt.Sprint("exit ", code), ""); result.Status.Code() != code {
					t.Errorf("got %v, want %d", result.Status, code)
				}
			}
		})
	}
	jobs.Wait()
}

func TestEscapedChildDoesNotDelayTheJobAndIsReaped(t *testing.T) {
	script := `exec 3<&0 4>&2; echo $(setsid sh -c 'echo $$; exec sleep 600 <&3 >&4' &); echo bye`
	setDrainTime(t, time.Hour)
	out, _ := run(t, newRunner(t), script, strings.Repeat("x", 1<<20))
	orphan := readNumber(t, strings.NewReader(out))
	if err := syscall.Kill(orphan, syscall.SIGKILL); err != nil || !strings.HasSuffix(out, "bye\n") {
		t.Errorf("kill: %v; stdout %q", err, out)
	}
	eventually(t, "the orphan is reaped", func() bool { return !exists(orphan) })
}

func TestTerminateLetsTheWholeSessionTidyUp(t *testing.T) {
	tidied := filepath.Join(t.TempDir(), "tidied")
	script := `timeout 600 sh -c 'trap "trap : TERM; sleep 0.05; : >` + tidied + `; exit" TERM
		echo $$; while :; do sleep 0.01; done'; true`
	p, child := startAndRead(t, newRunner(t), script)
	p.Terminate(time.Minute)
	result := p.Wait()
	if _, err := os.Stat(tidied); result.Status.Signal() != syscall.SIGTERM || err != nil || running(child) {
		t.Errorf("%v, %v, child runs: %v", result.Status, err, running(child))
	}
}

func TestTerminateKillsAfterTheGrace(t *testing.T) {
	p, child := startAndRead(t, newRunner(t), `trap "" TERM; sleep 600 & echo $!; wait`)
	p.Terminate(20 * time.Millisecond)
	if result := p.Wait(); result.Status.Signal() != syscall.SIGKILL || running(child) {
		t.Errorf("%v, child runs: %v", result.Status, running(child))
	}
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestLostOutputDoesNotBlockTheJob(t *testing.T) {
	spec := shell("cat >&2", strings.Repeat("x", 1<<20))
	spec.Stderr = failingWriter{}
	result := start(t, newRunner(t), spec).Wait()
	if result.Status.Code() != 0 || !errors.Is(result.StderrErr, syscall.ENOSPC) {
		t.Errorf("%v, error %v", result.Status, result.StderrErr)
	}
}

func TestUnreadablePayloadKillsTheJob(t *testing.T) {
	spec := shell("cat", "")
	spec.Stdin = io.NewSectionReader(strings.NewReader(strings.Repeat("x", 1<<17)), 0, 1<<20)
	if result := start(t, newRunner(t), spec).Wait(); result.InputErr == nil || result.Status.Signal() != syscall.SIGKILL {
		t.Errorf("%v, error %v", result.Status, result.InputErr)
	}
}

func TestNoDescriptorLeaks(t *testing.T) {
	const list = "ls /proc/$$/fd; true"
	inherited, err := exec.Command("/bin/sh", "-c", list).Output()
	if err != nil {
		t.Fatal(err)
	}
	r := newRunner(t)
	before, _ := os.ReadDir("/proc/self/fd")
	if out, _ := run(t, r, list, strings.Repeat("x", 1<<20)); out != string(inherited) {
		t.Errorf("the job has descriptors %q, want %q", out, inherited)
	}
	missing := shell("", strings.Repeat("x", 1<<20))
	missing.Path = "/no/such/program"
	if _, err := r.Start(missing); err == nil {
		t.Error("started a missing program")
	}
	if after, _ := os.ReadDir("/proc/self/fd"); len(after) != len(before) {
		t.Errorf("%d descriptors before, %d after", len(before), len(after))
	}
}

func TestGuardianKillsJobsOfAKilledWorker(t *testing.T) {
	for _, guardianFirst := range []bool{false, true} {
		worker := exec.Command("/proc/self/exe")
		worker.Env = append(os.Environ(), "PROC_TEST_SCRIPT="+inOwnGroup+"; true")
		worker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		stdout, _ := worker.StdoutPipe()
		stderr, _ := worker.StderrPipe()
		if err := worker.Start(); err != nil {
			t.Fatal(err)
		}
		grandchild, _ := readNumber(t, stdout), readNumber(t, stderr)
		guardian := guardianOf(worker.Process.Pid)
		if guardian == 0 {
			t.Fatal("the worker has no guardian")
		}
		if guardianFirst {
			_ = syscall.Kill(guardian, syscall.SIGKILL)
			eventually(t, "the guardian is replaced", func() bool {
				return !exists(guardian) && guardianOf(worker.Process.Pid) != 0
			})
		}
		_ = syscall.Kill(-worker.Process.Pid, syscall.SIGKILL)
		_ = worker.Wait()
		eventually(t, "all are dead", func() bool { return !running(grandchild) && !running(guardian) })
	}
}

func guardianOf(worker int) int {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		if name, _ := os.ReadFile(dir + "/cmdline"); string(name) == guardianName+"\x00" {
			if status, _ := os.ReadFile(dir + "/status"); bytes.Contains(status, fmt.Appendf(nil, "PPid:\t%d\n", worker)) {
				pid, _ := strconv.Atoi(filepath.Base(dir))
				return pid
			}
		}
	}
	return 0
}

func TestStartFailuresNameTheirCause(t *testing.T) {
	r, dir := newRunner(t), t.TempDir()
	for i, c := range []struct {
		text, want string
		mode       os.FileMode
	}{
		{"#!/bin/sh\r\ntrue\r\n", "CRLF", 0o755},
		{"#!/usr/bin/env sh\r\ntrue\r\n", "CRLF", 0o755},
		{"\ufeff#!/bin/sh\n", "byte order mark", 0o755},
		{"#!/no/such/shell\n", `"/no/such/shell"`, 0o755},
		{"#!/usr/bin/env no-such-shell\n", `"no-such-shell"`, 0o755},
		{"true\r\n", "CRLF", 0o755},
		{"\x7fELF\x02\x01\x00\x00", "program for this machine", 0o755},
		{"#!/bin/sh\n", "chmod +x", 0o644},
	} {
		spec := shell("", "")
		spec.Path = filepath.Join(dir, strconv.Itoa(i))
		if err := os.WriteFile(spec.Path, []byte(c.text), c.mode); err != nil {
			t.Fatal(err)
		}
		_, err := Find(spec.Path)
		if err == nil {
			_, err = r.Start(spec)
		}
		wantFault(t, err, Unrunnable, c.want)
	}
	_, err := Find("no-such-command")
	wantFault(t, err, Missing, "not found")
	_, err = Find(dir + "/absent")
	wantFault(t, err, Missing, "no such file")
	_, err = Find(dir)
	wantFault(t, err, Unrunnable, "directory")
	_, err = r.Start(shell(strings.Repeat(" ", 4<<20), ""))
	wantFault(t, err, Oversized, "too large")
}

func wantFault(t *testing.T, err error, fault Fault, text string) {
	t.Helper()
	if got, ok := errors.AsType[*StartError](err); !ok || got.Fault != fault || !strings.Contains(got.Error(), text) {
		t.Errorf("got %v, want fault %d with %q", err, fault, text)
	}
}

func BenchmarkStart(b *testing.B) {
	r := newRunner(b)
	b.SetParallelism(2)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			spec := shell("", "payload")
			spec.Path, spec.Args, spec.Stdout = "/bin/true", []string{"true"}, os.Stdout
			start(b, r, spec).Wait()
		}
	})
}
