package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

const asLabVariable = "STEADQ_CRASHLAB_TEST"

func TestMain(m *testing.M) {
	if os.Getenv(asLabVariable) != "" {
		main()
		return
	}
	m.Run()
}

// lab returns the command, and the temporary directory that it will cover with its tmpfs.
func lab(t *testing.T, args ...string) (*exec.Cmd, string) {
	for _, device := range []string{"/dev/fuse", "/dev/loop-control"} {
		if err := syscall.Access(device, syscall.O_RDWR); err != nil || os.Geteuid() != 0 {
			t.Skip("needs root and ", device)
		}
	}
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), asLabVariable+"=1", "TMPDIR="+dir)
	return cmd, dir
}

func TestDroppedBarriersAreCaught(t *testing.T) {
	for _, c := range []struct{ drop, profile, want string }{
		{dropDirectories, "ext4", "lost:|undone:"},
		{dropDirectories, "ext4-no-journal", "undone:|revived:"},
		{dropFiles, "xfs", "altered:|lost:|unusable:"},
	} {
		t.Run(c.drop+"/"+c.profile, func(t *testing.T) {
			t.Parallel()
			cmd, _ := lab(t, "--states=40", "--seed=1", "--profiles="+c.profile, "--drop-barriers="+c.drop)
			output, err := cmd.CombinedOutput()
			if err == nil || !regexp.MustCompile("kind of finding: .*("+c.want+")").Match(output) {
				t.Errorf("want a finding of kind %s, got %v:\n%s", c.want, err, output)
			}
		})
	}
}

func TestALeanSequenceIsCaughtWhereItIsWrong(t *testing.T) {
	for _, c := range []struct{ flags, want string }{
		{"--pretend=ext4 --profiles=ext4-async-commit --only-puts", "altered:"},
		{"--pretend=xfs --profiles=ext4-no-journal", "revived:|two states:|undone:"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			t.Parallel()
			cmd, _ := lab(t, append(strings.Fields(c.flags), "--states=120", "--seed=1", "--workers=3")...)
			output, err := cmd.CombinedOutput()
			if err == nil || !regexp.MustCompile("kind of finding: .*("+c.want+")").Match(output) {
				t.Errorf("want a finding of kind %s, got %v:\n%s", c.want, err, output)
			}
		})
	}
}

func sysfs(path string) string {
	text, _ := os.ReadFile(path) // a detached device has no such file
	return strings.TrimSpace(string(text))
}

// findLoop returns the loop device on a file, and a number that changes when it is detached.
func findLoop(file string) (device, attachment string) {
	devices, _ := filepath.Glob("/sys/block/loop*")
	for _, device := range devices {
		if sysfs(device+"/loop/backing_file") == file {
			return device, sysfs(device + "/diskseq")
		}
	}
	return "", ""
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for ", what)
		}
	}
}

func TestAKilledLabLeavesNothing(t *testing.T) {
	for phase, file := range map[string]string{"recording": "fuse/disk", "replaying": "image"} {
		t.Run(phase, func(t *testing.T) {
			t.Parallel()
			cmd, dir := lab(t, "--profiles=ext4")
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			var device, attachment string
			await(t, "a mounted loop device", func() bool {
				device, attachment = findLoop(filepath.Join(dir, file))
				_, err := os.Stat("/sys/fs/ext4/" + filepath.Base(device))
				return device != "" && err == nil
			})
			if err := cmd.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			_ = cmd.Wait() // reports the kill
			await(t, device+" to be detached", func() bool { return sysfs(device+"/diskseq") != attachment })
			if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
				t.Errorf("left behind: %v, %v", left, err)
			}
		})
	}
}
