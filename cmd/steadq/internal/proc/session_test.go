package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// inOwnGroup prints the pid of a process that timeout(1) has put in a new process group.
const inOwnGroup = `timeout 600 sh -c 'echo $$; exec sleep 600'`

func setDrainTime(t *testing.T, d time.Duration) {
	old := drainTime
	drainTime = d
	t.Cleanup(func() { drainTime = old })
}

func TestNothingOutlivesAJobThatExits(t *testing.T) {
	setDrainTime(t, time.Millisecond)
	for _, adopts := range []bool{true, false} {
		t.Run(fmt.Sprint("adopts=", adopts), func(t *testing.T) {
			r := newRunner(t)
			if !adopts {
				r.adopted.Close() // so that the list cannot be read
				if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0); err != nil {
					t.Fatal(err)
				}
			}
			for _, script := range []string{
				"exec 3<&0; sleep 600 <&3 & echo $!",
				"(" + inOwnGroup + " &) | head -n 1",
				"bash -c 'set -m; sleep 600 & echo $!'",
			} {
				out, result := run(t, r, script, strings.Repeat("x", 1<<20))
				if child := readNumber(t, strings.NewReader(out)); running(child) || result.Status.Code() != 0 {
					t.Errorf("%s: child runs: %v; %v", script, running(child), result.Status)
				}
			}
		})
	}
}

func TestNothingOutlivesAJobThatIsStopped(t *testing.T) {
	r := newRunner(t)
	for _, grace := range []time.Duration{0, time.Minute} {
		p, child := startAndRead(t, r, inOwnGroup+"; true")
		p.Terminate(grace)
		p.Wait()
		if running(child) {
			t.Errorf("with a grace of %v the child runs on", grace)
		}
	}
}

func TestWhatIsLeftOfAJobMayDrain(t *testing.T) {
	setDrainTime(t, time.Hour) // which only a job that leaves something may spend
	r := newRunner(t)
	if out, _ := run(t, r, `bash -c 'exec > >(sleep 0.05; cat); echo whole'`, ""); out != "whole\n" {
		t.Errorf("got %q", out)
	}
	p := start(t, r, shell("true", ""))
	p.Wait()
	if r.adopted != nil && !p.alone {
		t.Error("a job that left nothing was searched for")
	}
}

func TestSuspendedJobsResumeOnlyIfTheyMay(t *testing.T) {
	r := newRunner(t)
	stopped := func(pid int) bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return bytes.Contains(stat, []byte(") T "))
	}
	kept, keptChild := startAndRead(t, r, inOwnGroup+"; true")
	lost, lostChild := startAndRead(t, r, inOwnGroup+"; true")
	asked := make(chan struct{})
	lost.mayResume = func() bool {
		close(asked)
		return false
	}
	r.Suspend(func() {
		eventually(t, "both are stopped", func() bool { return stopped(keptChild) && stopped(lostChild) })
	})
	<-asked
	eventually(t, "one is resumed", func() bool { return !stopped(keptChild) })
	if !stopped(lostChild) {
		t.Error("the other was resumed too")
	}
	for _, p := range []*Process{kept, lost} {
		p.Kill()
		p.Wait()
	}
}

func TestAGuardianThatKeepsFailingIsReplacedAfterPauses(t *testing.T) {
	failing, err := exec.LookPath("false")
	if err != nil {
		t.Fatal(err)
	}
	defer func(old string) { guardianPath = old }(guardianPath)
	for _, guardianPath = range []string{failing, filepath.Join(t.TempDir(), "missing")} {
		var warnings atomic.Int32
		begun := time.Now()
		r, err := NewRunner(1, func(string, error) { warnings.Add(1) })
		if err != nil {
			t.Fatal(err)
		}
		out, _ := run(t, r, "echo runs", "")
		eventually(t, "it has warned", func() bool { return warnings.Load() > 0 })
		if took := time.Since(begun); out != "runs\n" || took < 3*firstPause {
			t.Errorf("%s: the job printed %q, and the third try came after %v", guardianPath, out, took)
		}
		r.Close()
	}
}

func TestAProcessOfAnotherUserIsReported(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start a process of another user")
	}
	p, child := startAndRead(t, newRunner(t), "sleep 600 & echo $!; wait")
	var warning error
	p.runner.warn = func(_ string, err error) { warning = err }
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, since only this thread gives up root
		if _, _, errno := syscall.RawSyscall(unix.SYS_SETRESUID, 65534, 65534, 65534); errno != 0 {
			done <- errno
			return
		}
		p.warnOf(killSession(p.Session()))
		done <- nil
	}()
	err := <-done
	survived := running(child)
	p.Kill()
	p.Wait()
	if err != nil {
		t.Skipf("cannot change user: %v", err)
	}
	if !survived || !errors.Is(warning, unix.EPERM) {
		t.Errorf("survived: %v; warning: %v", survived, warning)
	}
}
