package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

// liveWorker is a real "steadq work" on a queue that has one job.
type liveWorker struct {
	*testing.T
	q      *core.Queue
	job    core.JobID
	cmd    *exec.Cmd
	stdout io.ReadCloser
	lines  *bufio.Scanner
	stderr bytes.Buffer
}

// holdScript prints the pid of a child of its own, and waits for it.
const holdScript = `sleep 600 & echo $!; wait`

func newLiveWorker(t *testing.T, payload []byte, script string, flags ...string) *liveWorker {
	t.Parallel()
	w := &liveWorker{T: t}
	var err error
	w.q, err = core.Init(filepath.Join(t.TempDir(), "q"), &core.InitOptions{Shards: 2, AllowUnsupportedFS: true})
	w.check(err)
	t.Cleanup(func() { w.q.Close() })
	w.job, err = w.q.Enqueue(t.Context(), payload, nil)
	w.check(err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	args := append([]string{"work", w.q.Dir()}, flags...)
	w.cmd = exec.CommandContext(ctx, "steadq", append(args, "--", "sh", "-c", script)...)
	w.cmd.Env, w.cmd.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0"), &w.stderr
	w.stdout, err = w.cmd.StdoutPipe()
	w.check(err)
	w.lines = bufio.NewScanner(w.stdout)
	return w
}

func startWorker(t *testing.T, script string, flags ...string) *liveWorker {
	w := newLiveWorker(t, nil, script, flags...)
	w.check(w.cmd.Start())
	return w
}

func (w *liveWorker) check(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

// number waits for the job to print one.
func (w *liveWorker) number() int {
	w.Helper()
	w.lines.Scan()
	n, err := strconv.Atoi(w.lines.Text())
	w.check(err)
	return n
}

func (w *liveWorker) signal(signal syscall.Signal) { w.check(w.cmd.Process.Signal(signal)) }

func (w *liveWorker) wantEnd(code int, state core.State, attempt uint32) {
	w.Helper()
	_ = w.cmd.Wait()
	job, err := w.q.Inspect(w.Context(), w.job)
	if got := w.cmd.ProcessState.ExitCode(); got != code || job.State != state || job.Attempt != attempt {
		w.Errorf("exit %d, job %v at attempt %d (%v); want %d, %v at %d\n%s",
			got, job.State, job.Attempt, err, code, state, attempt, &w.stderr)
	}
}

func (w *liveWorker) awaitDeath(pid int) {
	w.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err != nil || bytes.Contains(stat, []byte(") Z ")) {
			return
		}
	}
	w.Errorf("process %d has outlived its attempt", pid)
}

// operate runs another command on the queue, and checks its output.
func (w *liveWorker) operate(want, command string, args ...string) string {
	w.Helper()
	out, err := exec.Command("steadq", append([]string{command, w.q.Dir()}, args...)...).CombinedOutput()
	if err != nil || !strings.Contains(string(out), want) {
		w.Fatalf("%s: %v; want %q in:\n%s", command, err, want, out)
	}
	return string(out)
}

func TestWorkSignalReleasesTheJob(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			w := startWorker(t, holdScript)
			child := w.number()
			w.signal(signal)
			w.wantEnd(0, core.Ready, 0)
			w.awaitDeath(child)
		})
	}
}

func TestWorkAcksAJobThatFinishesInItsGrace(t *testing.T) {
	w := startWorker(t, `trap "exit 0" TERM; echo 1; while :; do sleep 0.01; done`)
	w.number()
	w.signal(syscall.SIGTERM)
	w.wantEnd(0, core.Receipt, 1)
}

func TestWorkKillsAfterTheGrace(t *testing.T) {
	w := startWorker(t, `trap "" TERM; `+holdScript, "--grace", "50ms")
	child := w.number()
	w.signal(syscall.SIGTERM)
	w.wantEnd(0, core.Ready, 0)
	w.awaitDeath(child)
}

func TestWorkExitsAtOnceOnASecondSignal(t *testing.T) {
	w := startWorker(t, `trap "echo 0" TERM; echo $$; while :; do sleep 0.01; done`, "--grace", "1h")
	job := w.number()
	w.signal(syscall.SIGTERM)
	w.number()
	w.signal(syscall.SIGINT)
	if _ = w.cmd.Wait(); w.cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("%v\n%s", w.cmd.ProcessState, &w.stderr)
	}
	w.awaitDeath(job)
}

func TestWorkKilledTakesItsJobsAlongAndIsUnlisted(t *testing.T) {
	// The payload is fed only once the guardian knows of the job.
	w := newLiveWorker(t, make([]byte, 1<<16), "cat >/dev/null; "+holdScript, "--lease-seconds", "3600")
	w.check(w.cmd.Start())
	child := w.number()
	w.signal(syscall.SIGKILL)
	w.wantEnd(-1, core.Leased, 1)
	w.awaitDeath(child)
	w.operate("no live workers", "workers")
	w.operate("attempt=2/3 acked", "work", "--until-empty", "true")
	w.operate("failures.kind: lease_expired", "inspect", w.job.String())
}

func TestWorkKillsAJobWhoseLeaseIsLost(t *testing.T) {
	w := startWorker(t, `trap "" TERM; `+holdScript, "--lease-seconds", "1", "--grace", "1h", "--max-jobs", "1")
	child := w.number()
	w.signal(syscall.SIGSTOP)
	_, err := w.q.Lease(t.Context(), time.Hour)
	w.check(err)
	w.signal(syscall.SIGCONT)
	w.wantEnd(0, core.Leased, 2)
	w.awaitDeath(child)
	if !strings.Contains(w.stderr.String(), "attempt=1/3 lost") {
		t.Error(&w.stderr)
	}
}

func TestWorkSettlesAJobThatIgnoresItsPayloadAndLeavesAChild(t *testing.T) {
	w := newLiveWorker(t, make([]byte, 10<<20), `exec 3<&0; sleep 600 <&3 & echo $!; ls -l /proc/$$/fd >&2`, "--once")
	w.check(w.cmd.Start())
	child := w.number()
	w.wantEnd(0, core.Receipt, 1)
	w.awaitDeath(child)
	fds := w.stderr.String()
	if !strings.Contains(fds, "pipe:") || strings.Contains(fds, w.q.Dir()) || strings.Contains(fds, "inotify") {
		t.Errorf("the job's descriptors:\n%s", fds)
	}
}

func TestWorkStopsWhenItsOutputHasNoReader(t *testing.T) {
	w := startWorker(t, "yes 1")
	w.number()
	w.check(w.stdout.Close())
	w.wantEnd(141, core.Ready, 0)
}

func TestWorkReapsOrphansAsPID1(t *testing.T) {
	const script = `orphan=$(sleep 0.01 & echo $!); while kill -0 $orphan; do sleep 0.01; done; echo $PPID`
	w := newLiveWorker(t, nil, script, "--once")
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	if err := w.cmd.Start(); err != nil {
		t.Skipf("cannot make a PID namespace: %v", err)
	}
	if pid := w.number(); pid != 1 {
		t.Errorf("the worker is pid %d", pid)
	}
	w.wantEnd(0, core.Receipt, 1)
}

func TestWorkIsSeenAndSteered(t *testing.T) {
	w := startWorker(t, holdScript)
	child := w.number()
	id := w.operate(fmt.Sprintf(" pid=%d ", w.cmd.Process.Pid), "workers")[:12]
	w.operate("worker.id: "+id, "inspect", w.job.String())
	w.operate("filter of "+id, "set-filter", strings.ToUpper(id[:4]), "a\x1bb")
	w.operate(`jobs=1/1 filter="a\x1bb"`+"\n  "+w.job.String()+" attempt=1 running=", "workers")
	w.operate("filter of "+id, "set-filter", id, "--remove")
	w.operate(`"concurrency":1,"jobs":[{"job_id":"`+w.job.String(), "workers", "--json")
	w.operate("told to stop: "+id, "stop")
	w.operate(" stopping\n", "workers")
	w.operate("cancelled", "cancel", w.job.String())
	w.wantEnd(0, core.Dead, 1)
	w.awaitDeath(child)
	w.operate("failures.error: cancelled by an operator", "inspect", w.job.String())
}
