// Package releases gives tests an earlier release, built from the git history.
//
// Go and C programs carry the library inside them, so two releases will share a live queue. A test of that
// needs the real old program:
//
//	old := releases.Command(t, releases.First)
//	out, err := exec.Command(old, "put", dir, "--data", "x").CombinedOutput()
//
// Each function skips its test, and says why, under -short and in a tree without that history.
package releases

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// First is the commit of release 1. The API check in .ci reads it from here.
const First = "6267050"

// Source unpacks the tree of a commit, and returns its directory.
func Source(t testing.TB, commit string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("an earlier release is not built under -short")
	}
	root := moduleRoot(t)
	if err := exec.Command("git", "-C", root, "cat-file", "-e", commit+"^{commit}").Run(); err != nil {
		t.Skipf("an earlier release is built from commit %s, and this tree has no such git history: %v", commit, err)
	}
	source, archive := t.TempDir(), filepath.Join(t.TempDir(), "source.tar")
	run(t, root, "git", "archive", "--output", archive, commit)
	run(t, source, "tar", "-xf", archive)
	return source
}

// Command builds the steadq command of a commit, and returns its path. Each call links it again, which takes
// a second or two, so share one among subtests.
func Command(t testing.TB, commit string) string {
	t.Helper()
	return build(t, Source(t, commit))
}

// Current builds the steadq command of the working tree, and returns its path. It never skips.
func Current(t testing.TB) string {
	t.Helper()
	return build(t, moduleRoot(t))
}

// With -trimpath the build cache serves a source that is unpacked in a new place each time.
func build(t testing.TB, source string) string {
	t.Helper()
	command := filepath.Join(t.TempDir(), "steadq")
	run(t, source, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s", "-o", command, "./cmd/steadq")
	return command
}

func moduleRoot(t testing.TB) string {
	t.Helper()
	return strings.TrimSpace(run(t, "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/steadq-go/steadq"))
}

func run(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0"), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}
