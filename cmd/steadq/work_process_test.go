package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
	"github.com/steadq-go/steadq/core"
)

// ownGroupScript prints the pid of a process that timeout(1) has put in a new process group.
const ownGroupScript = `timeout 600 sh -c 'echo $$; exec sleep 600'; true`

func (w *liveWorker) await(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("timed out waiting until %s", what)
		}
	}
}

func isStopped(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return bytes.Contains(stat, []byte(") T "))
}

// onTerminal makes a new pseudo-terminal the command's own and its stdin, and returns the keyboard.
func (w *liveWorker) onTerminal() *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	w.check(err)
	w.Cleanup(func() { keyboard.Close() })
	w.check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	w.check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	w.check(err)
	w.Cleanup(func() { terminal.Close() })
	w.cmd.Stdin, w.cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return keyboard
}

func TestWorkLeavesNoOtherProcessGroupBehind(t *testing.T) {
	w := startWorker(t, ownGroupScript, "--max-jobs", "1")
	child := w.number()
	w.operate("cancelled", "cancel", w.job.String())
	w.wantEnd(0, core.Dead, 1)
	w.awaitDeath(child)
}

func TestWorkSuspendsItsJobsOnCtrlZ(t *testing.T) {
	w := newLiveWorker(t, nil, "echo $PPID; "+ownGroupScript)
	keyboard := w.onTerminal()
	var err error
	w.cmd.Path, err = exec.LookPath("bash")
	w.check(err)
	w.cmd.Args = append([]string{"bash", "-c", `exec 2>&0; set -m; "$@"; read; fg >&2`, "bash"}, w.cmd.Args...)
	w.check(w.cmd.Start())
	worker, child := w.number(), w.number()
	fmt.Fprint(keyboard, "\x1a")
	w.await("both are stopped", func() bool { return isStopped(worker) && isStopped(child) })
	fmt.Fprint(keyboard, "\n")
	w.await("both run", func() bool { return !isStopped(worker) && !isStopped(child) })
	fmt.Fprint(keyboard, "\x03")
	w.wantEnd(0, core.Ready, 0)
}

func TestWorkFailsAJobThatPromptsOnTheTerminal(t *testing.T) {
	w := newLiveWorker(t, nil, "read answer </dev/tty || exit 3", "--once")
	w.onTerminal()
	w.check(w.cmd.Start())
	w.wantEnd(3, core.Ready, 1)
	w.operate("/dev/tty: No such device", "inspect", w.job.String())
}

func TestWorkEndsOnSIGTERMThoughNothingReadsItsStderr(t *testing.T) {
	w := newLiveWorker(t, nil, "yes >&2")
	unread, stderr, err := os.Pipe()
	w.check(err)
	defer unread.Close()
	defer stderr.Close()
	size, err := unix.FcntlInt(stderr.Fd(), unix.F_SETPIPE_SZ, 1)
	w.check(err)
	w.cmd.Stderr = stderr
	w.check(w.cmd.Start())
	w.await("the pipe is full", func() bool { return proc.Unread(unread) == size })
	w.signal(syscall.SIGTERM)
	w.wantEnd(0, core.Ready, 0)
}

func TestWorkStopsWhenItsOutputsPeerHasClosed(t *testing.T) {
	for _, flags := range [][]string{nil, {"--output", "lines"}, {"--tag"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			w := newLiveWorker(t, nil, "yes", flags...)
			ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			w.check(err)
			peer, stdout := os.NewFile(uintptr(ends[0]), "peer"), os.NewFile(uintptr(ends[1]), "stdout")
			defer stdout.Close()
			w.cmd.Stdout = stdout
			w.check(w.cmd.Start())
			_, err = bufio.NewReader(peer).ReadString('\n')
			w.check(err)
			w.check(peer.Close())
			w.wantEnd(141, core.Ready, 0)
		})
	}
}

func TestWorkDoesNotAckAJobWhoseHeldOutputHasNoReader(t *testing.T) {
	w := newLiveWorker(t, nil, "echo result", "--output", "job")
	w.check(w.stdout.Close())
	w.check(w.cmd.Start())
	w.wantEnd(141, core.Ready, 0)
}

func TestSIGTERMAsPID1IsNoUnknownOutcome(t *testing.T) {
	w := newLiveWorker(t, nil, "")
	w.cmd.Args = []string{"steadq", "wait", w.q.Dir()}
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	if err := w.cmd.Start(); err != nil {
		t.Skipf("cannot make a PID namespace: %v", err)
	}
	w.await("it has opened the queue", func() bool {
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", w.cmd.Process.Pid))
		for _, fd := range open {
			if path, _ := os.Readlink(fd); strings.HasPrefix(path, w.q.Dir()) {
				return true
			}
		}
		return false
	})
	w.signal(syscall.SIGTERM)
	w.wantEnd(143, core.Ready, 0)
}

func TestTheSystemdUnitIsValid(t *testing.T) {
	page, err := os.ReadFile("../../docs/work.md")
	if err != nil {
		t.Fatal(err)
	}
	unit, _ := fencedBlock(string(page), "ini")
	if !strings.Contains(unit, "\nOOMPolicy=continue\n") {
		t.Error("a job that runs out of memory would stop the whole unit")
	}
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip(err)
	}
	program, _ := exec.LookPath("steadq")
	file := filepath.Join(t.TempDir(), "jobs.service")
	if err := os.WriteFile(file, []byte(strings.ReplaceAll(unit, "/usr/local/bin/steadq", program)), 0o644); err != nil {
		t.Fatal(err)
	}
	// A setting that it does not know is only a warning.
	out, err := exec.Command("systemd-analyze", "verify", file).CombinedOutput()
	if err != nil || bytes.Contains(out, []byte("jobs.service")) {
		t.Errorf("%v\n%s", err, out)
	}
}
