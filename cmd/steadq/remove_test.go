package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// tangle returns jobs for put --jsonl: one that is delayed, and others that wait for it, both directly
// and in a chain whose ids are in no useful order.
func tangle(followers, links int) string {
	var jobs strings.Builder
	fmt.Fprintln(&jobs, `{"payload":"first","group":"0","delay":"1h"}`)
	for i := range links {
		fmt.Fprintf(&jobs, `{"payload":"link","after":"%d","group":"%d","priority":%d}`+"\n", i, i+1, i*7%5)
	}
	return jobs.String() + strings.Repeat(`{"payload":"follower","after":"0"}`+"\n", followers)
}

// A removal is killed after one of its unlinks, and the next consumer finishes what it had begun. Had it
// freed a job, at any point up to then, that job would be there to lease.
func TestARemovalFreesNoJobThatItIsAboutToDelete(t *testing.T) {
	for _, test := range []struct {
		name             string
		followers, links int
		kills            []int
		command          string
	}{
		{"by id", 2, 5, []int{1, 3, 6}, `remove "$1" $(steadq list "$1" | tail -n +2 | cut -c-32)`},
		{"selected", 2, 5, []int{1, 3, 6}, `remove "$1" --meta run=7`},
		{"several pages", jobsAtOnce + 100, 100, []int{jobsAtOnce + 50}, `purge "$1" --state delayed --yes`},
	} {
		t.Run(test.name, func(t *testing.T) {
			if testing.Short() && test.followers > jobsAtOnce {
				t.Skip("it puts over a thousand jobs")
			}
			for _, kill := range test.kills {
				dir := t.TempDir()
				queue, input := filepath.Join(dir, "q"), filepath.Join(dir, "jobs")
				if err := os.WriteFile(input, []byte(tangle(test.followers, test.links)), 0o600); err != nil {
					t.Fatal(err)
				}
				mustRun(t, 0, "steadq", "init", queue, "--volatile", "--shards", "4")
				mustRun(t, 0, "steadq", "put", queue, "--jsonl", input, "--meta", "run=7")
				killed := exec.Command("sh", "-c", fmt.Sprintf("exec steadq-faulty killed-removing=%d %s", kill, test.command),
					"sh", queue)
				if err := killed.Run(); err == nil || killed.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
					t.Fatalf("it was not killed: %v", err)
				}
				mustRun(t, 0, "steadq", "recover", queue, "--budget-ms", "60000", "--budget-ops", "100000")
				mustRun(t, exitNotCommitted, "steadq", "lease", queue)
				mustRun(t, 0, "sh", "-c", "steadq "+test.command, "sh", queue)
				if left := mustRun(t, 0, "steadq", "list", queue, "--count"); left != "0\n" {
					t.Errorf("after a kill at %d and a second try, %s jobs are left", kill, left)
				}
			}
		})
	}
}
