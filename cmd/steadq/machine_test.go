package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A terminalUser types shell lines in a directory. The machine_*_test.go files use one to do to a
// queue what happens to real directories.
type terminalUser struct {
	*testing.T
	dir      string
	path     string
	identity *syscall.Credential // nil for the test's own
	prelude  string              // runs before each line
}

func newTerminalUser(t *testing.T) terminalUser {
	t.Parallel()
	return terminalUser{T: t, dir: t.TempDir(), path: os.Getenv("PATH")}
}

// try returns a line's output, both streams in one, and its exit code. The line sees args as $1...
func (u terminalUser) try(line string, args ...string) (output string, code int) {
	u.Helper()
	const hung = 2 * time.Minute
	ctx, cancel := context.WithTimeout(u.Context(), hung)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-ec", u.prelude + "\n" + line, "sh"}, args...)...)
	cmd.Dir, cmd.Env = u.dir, append(os.Environ(), "PATH="+u.path, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=", "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: u.identity, Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		u.Fatalf("%s: %v", line, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// do runs a line that has to succeed.
func (u terminalUser) do(line string, args ...string) string {
	u.Helper()
	output, code := u.try(line, args...)
	if code != 0 {
		u.Fatalf("%s %q: exit code %d\n%s", line, args, code, output)
	}
	return output
}

// expect demands an exit code, and output that holds each of the phrases.
func (u terminalUser) expect(want int, line string, phrases ...string) {
	u.Helper()
	output, code := u.try(line)
	if code != want ||
		slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(output, phrase) }) {
		u.Fatalf("%s: exit code %d, want %d and %q\n%s", line, code, want, phrases, output)
	}
}

func (u terminalUser) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// stock makes the queue q with a job in every state. Those that are ready hold 4, 5 and 6.
func (u terminalUser) stock(initFlags ...string) {
	u.Helper()
	u.do(`steadq init q --allow-unsupported-fs --shards 2 "$@"
		seq 6 | steadq put q --lines
		steadq lease q --handle-file h; steadq ack q --handle-file h
		steadq lease q --handle-file h; steadq bury q --handle-file h
		steadq lease q --handle-file held --duration-seconds 3600
		steadq put q --data later --delay 1h`, initFlags...)
}

// drains demands that a queue delivers exactly these payloads, in this order.
func (u terminalUser) drains(queue, want string) {
	u.Helper()
	got := u.do(`while steadq lease "$1" --handle-file h >taken 2>why ||
		{ test $? = 1 || { cat why; exit 1; }; false; }; do
			steadq cat "$1" "$(sed -n 's/^job_id: //p' taken)"; echo
			steadq ack "$1" --handle-file h 2>why || { cat why; exit 1; }
		done`, queue)
	if got = strings.Join(strings.Fields(got), " "); got != want {
		u.Fatalf("%q delivered %q, want %q", queue, got, want)
	}
}

// isSound demands that a deep check of q finds nothing at all.
func (u terminalUser) isSound() {
	u.Helper()
	if output := u.do(`steadq fsck q --deep`); !strings.Contains(output, "errors: 0 warnings: 0") {
		u.Fatal(output)
	}
}

// snapshot returns the mode of everything below dir, and the contents of the files.
func (u terminalUser) snapshot(dir string) map[string]string {
	u.Helper()
	tree := map[string]string{}
	u.check(filepath.Walk(filepath.Join(u.dir, dir), func(path string, info fs.FileInfo, err error) error {
		var contents []byte
		if err == nil && info.Mode().IsRegular() {
			contents, err = os.ReadFile(path)
		}
		if err == nil {
			tree[strings.TrimPrefix(path, u.dir+"/")] = info.Mode().String() + " " + string(contents)
		}
		return err
	}))
	return tree
}

// unharmed demands that all that was in a snapshot is still as it was.
func (u terminalUser) unharmed(dir string, before map[string]string) {
	u.Helper()
	now := u.snapshot(dir)
	for path, was := range before {
		if now[path] != was {
			u.Errorf("%s was %q, and is now %q", path, was, now[path])
		}
	}
}
