package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// mustRun returns the stdout of a program that has to exit with the code want.
func mustRun(t testing.TB, want int, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0"), &stderr
	stdout, err := cmd.Output()
	if err != nil && !errors.As(err, new(*exec.ExitError)) || cmd.ProcessState.ExitCode() != want {
		t.Errorf("%s %q: got %v, want exit code %d\n%s", program, args, err, want, &stderr)
	}
	return string(stdout)
}

type sampleManifest struct {
	Jobs []struct {
		ID          string `json:"job_id"`
		State       string `json:"state"`
		ContentType string `json:"content_type"`
		SHA256      string `json:"payload_sha256"`
	} `json:"jobs"`
}

func TestTheOriginalsSampleQueueResolvesAndDrains(t *testing.T) {
	interop := os.Getenv("STEADQ_INTEROP_DIR")
	if interop == "" {
		t.Skip("STEADQ_INTEROP_DIR is not set")
	}
	var manifest sampleManifest
	data, err := os.ReadFile(filepath.Join(interop, "manifest.json"))
	if err = errors.Join(err, json.Unmarshal(data, &manifest)); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	mustRun(t, 0, "tar", "--no-same-owner", "-xzf", filepath.Join(interop, "sample-queue.tar.gz"), "-C", dir)
	queue, handle := filepath.Join(dir, "queue"), filepath.Join(dir, "handle")
	steadq := func(want int, command string, args ...string) string {
		t.Helper()
		return mustRun(t, want, "steadq-anyfs", append([]string{command, queue}, args...)...)
	}

	for _, ticket := range []string{"claim.json", "acknowledge.json"} {
		got := steadq(0, "resolve", "--json", "--stabilize", "--result-file", filepath.Join(interop, "tickets", ticket))
		if !strings.Contains(got, `"observed":"destination"`) {
			t.Errorf("%s: %s", ticket, got)
		}
	}

	want, finalStates := map[string]string{}, map[string]string{}
	for _, job := range manifest.Jobs {
		state := strings.TrimSuffix(strings.Fields(job.State)[0], ",")
		if got := steadq(0, "inspect", job.ID); !strings.HasPrefix(got, state+" ") {
			t.Errorf("%s is %q in the manifest, but inspect says:\n%s", job.ID, job.State, got)
		}
		switch {
		case strings.Contains(job.State, "last attempt"):
			finalStates[job.ID] = "dead"
		case strings.Contains(job.State, "year 2100"):
			finalStates[job.ID] = "delayed"
		case state == "ready" || state == "leased" || state == "delayed":
			want[job.ID] = job.ContentType + " " + job.SHA256
		}
	}

	got := map[string]string{}
	for range want {
		var job struct {
			ID          string `json:"job_id"`
			ContentType string `json:"content_type"`
		}
		if err := json.Unmarshal([]byte(steadq(0, "lease", "--json", "--handle-file", handle)), &job); err != nil {
			t.Fatal(err)
		}
		got[job.ID] = fmt.Sprintf("%s %x", job.ContentType, sha256.Sum256([]byte(steadq(0, "cat", "--handle-file", handle))))
		steadq(0, "ack", "--handle-file", handle)
	}
	steadq(1, "lease")
	// This binary is also the steadq that the tests start thousands of times, and go-cmp would slow each start.
	if !maps.Equal(got, want) || len(got) == 0 {
		t.Errorf("delivered jobs:\n%v\nwant:\n%v", got, want)
	}
	for id, state := range finalStates {
		if got := steadq(0, "inspect", id); !strings.HasPrefix(got, state+" ") {
			t.Errorf("%s should end as %s:\n%s", id, state, got)
		}
	}
	mustRun(t, 0, "python3", filepath.Join(interop, "sq1check"), queue)
}
