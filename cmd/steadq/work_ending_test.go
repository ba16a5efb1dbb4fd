package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux/session"
)

// gated returns a script that prints its pid and then waits, and the function that lets it exit 0.
func gated(t *testing.T) (script string, open func()) {
	gate := filepath.Join(t.TempDir(), "gate")
	return "echo $$; until [ -e " + gate + " ]; do sleep 0.01; done", func() {
		if err := os.WriteFile(gate, nil, 0o644); err != nil {
			t.Error(err)
		}
	}
}

func TestWorkLetsJobsFinishAndTakesNoMore(t *testing.T) {
	script, open := gated(t)
	w := newLiveWorker(t, nil, script, "--finish", "1h")
	w.cmd.Stderr = nil
	stderr, err := w.cmd.StderrPipe()
	w.check(err)
	w.check(w.cmd.Start())
	w.number()
	w.operate("job_id", "put", "--data", "next")
	w.signal(syscall.SIGTERM)
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(line, "finished, or in 1h") {
		t.Errorf("it said %q", line)
	}
	open()
	w.wantEnd(0, core.Receipt, 1)
	w.operate(" 0/3 ", "list", "--state", "ready")
}

func TestWorkStopsJobsThatOutlastFinish(t *testing.T) {
	w := startWorker(t, holdScript, "--finish", "50ms")
	w.number()
	w.signal(syscall.SIGTERM)
	w.wantEnd(0, core.Ready, 0)
}

func TestStopWaitsForTheWorkerToExit(t *testing.T) {
	script, open := gated(t)
	w := startWorker(t, script)
	w.number()
	stop := exec.Command("steadq", "stop", w.q.Dir(), "--wait", "--json")
	said, err := stop.StdoutPipe()
	w.check(err)
	w.check(stop.Start())
	_, err = bufio.NewReader(said).ReadString('\n')
	w.check(err)
	open()
	w.check(stop.Wait())
	if workers, err := w.q.Workers(); err != nil || len(workers) > 0 {
		t.Errorf("it returned with %d workers left: %v", len(workers), err)
	}
	w.wantEnd(0, core.Receipt, 1)
}

// guardian waits until the worker has told the queue of its job's session, and returns its guardian's pid.
func (w *liveWorker) guardian() (pid int) {
	w.await("the job's session is listed", func() bool {
		tables, _ := filepath.Glob(w.q.Dir() + "/ext/workers/*.slots")
		table, _ := os.ReadFile(strings.Join(tables, ""))
		return len(table) > 68 && string(table[64:68]) != "\x00\x00\x00\x00"
	})
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		name, _ := os.ReadFile(dir + "/cmdline")
		status, _ := os.ReadFile(dir + "/status")
		ours := strings.Contains(string(status), "PPid:\t"+strconv.Itoa(w.cmd.Process.Pid)+"\n")
		if ours && string(name) == "steadq-guardian\x00" {
			pid, _ = strconv.Atoi(filepath.Base(dir))
			return pid
		}
	}
	w.Fatal("the worker has no guardian")
	return 0
}

func TestADeadWorkersJobReturnsOnlyWhenItsProcessesAreGone(t *testing.T) {
	w := newLiveWorker(t, nil, ownGroupScript, "--lease-seconds", "3600")
	w.cmd.Stderr = nil
	w.check(w.cmd.Start())
	child, guardian := w.number(), w.guardian()
	w.check(syscall.Kill(guardian, syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(guardian, syscall.SIGCONT) }
	defer resume()
	w.await("the guardian is stopped", func() bool { return isStopped(guardian) })
	w.signal(syscall.SIGKILL)
	w.wantEnd(-1, core.Leased, 1)
	w.operate("", "recover")
	if out := w.operate("", "work", "--once", "true"); out != "" || session.Ended(child) {
		t.Errorf("beside the old attempt it said %q", out)
	}
	resume()
	w.operate("attempt=2/3 acked", "work", "--until-empty", "true")
	if !session.Ended(child) {
		t.Error("the old attempt runs on")
	}
	w.operate("failures.error: its worker died", "inspect", w.job.String())
}

func TestASuspendedWorkerKeepsItsLeaseButItsJobDoesNotResumeWithoutIt(t *testing.T) {
	w := newLiveWorker(t, nil, holdScript, "--lease-seconds", "3600", "--max-jobs", "1")
	w.check(w.cmd.Start())
	child := w.number()
	w.signal(syscall.SIGTSTP)
	w.await("both are stopped", func() bool { return isStopped(w.cmd.Process.Pid) && isStopped(child) })
	if out := w.operate("", "work", "--once", "true"); out != "" {
		t.Errorf("another worker said %q", out)
	}
	job, err := w.q.Inspect(t.Context(), w.job)
	w.check(err)
	w.check(os.Remove(filepath.Join(w.q.Dir(), job.Path)))
	w.signal(syscall.SIGCONT)
	w.check(w.cmd.Wait())
	if !strings.Contains(w.stderr.String(), "attempt=1/3 lost") {
		t.Error(&w.stderr)
	}
}
