package faults

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

var update = flag.Bool("update", false, "rewrite the golden traces")

const rewrite = "go test ./testkit/faults -run Traces -update"

var abbreviations = []struct {
	pattern *regexp.Regexp
	short   string
}{
	{regexp.MustCompile(`\b[0-9a-f]{32}\.g0*([0-9a-f]+)\.a\w+\.m\w+\.o[\w.]+\.sqj`), "LEASE.g$1"},
	{regexp.MustCompile(`\b[0-9a-f]{32}\.g0*([0-9a-f]+)\.[\w.]+\.(sqj|rct)`), "JOB.g$1"},
	{regexp.MustCompile(`[0-9a-f]{16}\.[0-9a-f]{32}\.tmp`), "TEMP"},
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "BOOT"},
	{regexp.MustCompile(`/[0-9a-f]{16}\b`), "/BUCKET"},
	{regexp.MustCompile(`[0-9a-f]{16,}`), "HEX"},
}

// abbreviate takes out of a text what is random, or depends on the time.
func abbreviate(text string) string {
	for _, a := range abbreviations {
		text = a.pattern.ReplaceAllString(text, a.short)
	}
	return text
}

// trace returns a line for each call that s makes. One shard keeps chance out of the paths.
func trace(s scenario, profile simfs.Profile) (lines []string) {
	start(s, profile, 1).during(func(c *hook.Call) error {
		err, line := c.Run(), abbreviate(c.String())
		if errno, failed := errors.AsType[syscall.Errno](err); failed {
			line += ": " + errno.Error()
		}
		lines = append(lines, line)
		return err
	}, s.act)
	return lines
}

// leanTraces are the scenarios that have a whole trace for each lean profile. The rest have only a count.
var leanTraces = []string{"put", "put-delayed", "put-forced-full", "claim", "ack", "retry-later", "batch-put",
	"deferred-put", "inherit-job", "resolve-put", "group-join"}

func TestTraces(t *testing.T) {
	unused, err := filepath.Glob("testdata/*.trace")
	if err != nil {
		t.Fatal(err)
	}
	counts := "# barriers on a disk that is unknown, xfs and ext4\n"
	for _, s := range scenarios() {
		counts += s.name
		for _, profile := range append([]simfs.Profile{simfs.Weak}, leanProfiles...) {
			var lines []string
			bubble(t, func() { lines = trace(s, profile) })
			barriers := strings.Count("\n"+strings.Join(lines, "\n"), "\nsync ")
			counts += fmt.Sprint(" ", barriers)
			file := "testdata/" + s.name + ".trace"
			if profile != simfs.Weak {
				if !slices.Contains(leanTraces, s.name) {
					continue
				}
				file = "testdata/" + s.name + "." + string(profile) + ".trace"
			}
			unused = slices.DeleteFunc(unused, func(other string) bool { return other == file })
			compare(t, file, fmt.Sprintf("# calls: %d, barriers: %d\n%s\n", len(lines), barriers, strings.Join(lines, "\n")))
		}
		counts += "\n"
	}
	compare(t, "testdata/barriers.txt", counts)
	if len(unused) > 0 {
		t.Errorf("no scenario has the traces %v; delete them", unused)
	}
}

func compare(t *testing.T, file, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); err != nil || diff != "" {
		t.Errorf("%s differs (-golden +now); if that is meant, run `%s`\n%s", file, rewrite, diff)
	}
}

// bubble runs do with the clocks standing still, so that it repeats exactly, and fails t on a breach.
func bubble(t *testing.T, do func()) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		if err := caught(do); err != nil {
			t.Error(abbreviate(err.Error()))
		}
	})
}
