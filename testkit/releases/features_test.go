package releases_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/testkit/releases"
)

// docs/compatibility.md says the same.
func TestWhichFeaturesShutTheFirstReleaseOut(t *testing.T) {
	old := side{"old", releases.Command(t, releases.First)}
	current := side{"current", releases.Current(t)}
	using := func(t *testing.T, line string) *scene {
		s, words := newScene(t, old), strings.Fields(line)
		s.run(current, "put", "--data", "first")
		s.run(current, words[0], words[1:]...)
		return s
	}

	for _, line := range []string{
		"config max-jobs 10",
		"config rate 10/1s",
		"put --data x --rate-key k --rate 10/1s",
		"put --data x --order-key k",
		"put --data x --expire 1h",
		"put --data x --key k --key-until leased",
	} {
		t.Run(line, func(t *testing.T) {
			s := using(t, line)
			for _, words := range [][]string{{"put", "--data", "x"}, {"work", "--once", "--", "true"}} {
				out, err := s.command(t.Context(), old, words[0], words[1:]...).CombinedOutput()
				if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 64 {
					t.Errorf("%s: %v, want exit code 64\n%s", words[0], err, out)
				}
			}
		})
	}

	for _, line := range []string{
		"put --data x --result",
		"work --once --results --logs -- cat",
		"config max-result 1M",
	} {
		t.Run(line, func(t *testing.T) {
			s := using(t, line)
			s.run(old, "put", "--data", "old")
			s.run(old, "work", "--until-empty", "--", "true")
			s.run(old, "wait", "--timeout", "0")
			s.run(old, "fsck", "--deep")
			s.run(current, "fsck", "--deep")
		})
	}
}
