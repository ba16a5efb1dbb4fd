package releases_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/testkit/releases"
)

func TestReleaseOneIsShutOutWhereItWouldBreakAPromise(t *testing.T) {
	first, current := side{"old", releases.Command(t, releases.First)}, side{"new", releases.Current(t)}
	for _, use := range []string{
		"put --data x --order-key k", "put --data x --rate-key k --rate 1/1s", "put --data x --expire 1h",
		"put --data x --key k --key-until leased", "config rate 1/1s", "config max-jobs 9",
	} {
		s := newScene(t, first)
		s.put(first, "before")
		words := strings.Fields(use)
		s.run(current, words[0], words[1:]...)
		for _, args := range [][]string{{"lease"}, {"put", "--data", "x"}, {"work", "--until-empty", "--", "true"}} {
			out, err := s.command(t.Context(), first, args[0], args[1:]...).CombinedOutput()
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 64 {
				t.Errorf("after %q, release 1's %s gave %v: %s", use, args[0], err, out)
			}
		}
	}
}
