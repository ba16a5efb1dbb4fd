package main

import (
	"bufio"
	"io"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/core"
)

// startPersistent reads the script's numbers from stderr, since its stdout is for answers.
func startPersistent(t *testing.T, script string, flags ...string) *liveWorker {
	w := newLiveWorker(t, nil, script, append(flags, "--persistent", "--quiet")...)
	w.cmd.Stderr = nil
	stderr, err := w.cmd.StderrPipe()
	w.check(err)
	w.lines = bufio.NewScanner(stderr)
	w.check(w.cmd.Start())
	return w
}

const persistentHold = `read -r job; echo '{"progress":0.25,"text":"a start"}'; { ` + ownGroupScript + `; } >&2`

func TestPersistentShowsProgressAndIsCancelled(t *testing.T) {
	w := startPersistent(t, persistentHold, "--max-jobs", "1")
	child := w.number()
	w.await("its progress shows", func() bool {
		job, _ := w.q.Inspect(t.Context(), w.job)
		return job.Progress.Fraction == 0.25 && job.Progress.Text == "a start"
	})
	w.operate("cancelled", "cancel", w.job.String())
	w.wantEnd(0, core.Dead, 1)
	w.awaitDeath(child)
}

func TestPersistentKeepsResults(t *testing.T) {
	for member, want := range map[string]string{
		`"result":"a\nb"`:                      "a\nb",
		`"result":""`:                          "",
		`"result":{"n": 12345678901234567890}`: `{"n": 12345678901234567890}`,
		`"result_base64":"AP8="`:               "\x00\xff",
	} {
		t.Run(member, func(t *testing.T) {
			w := startPersistent(t, `read -r job; printf '%s\n' '{"ok":true,`+member+`}'`, "--once")
			w.wantEnd(0, core.Receipt, 1)
			result, err := w.q.OpenResult(t.Context(), w.job)
			w.check(err)
			defer result.Close()
			if got, err := io.ReadAll(result); err != nil || string(got) != want {
				t.Errorf("got %q (%v)", got, err)
			}
		})
	}
}

func TestPersistentReleasesItsJobOnShutdown(t *testing.T) {
	w := startPersistent(t, persistentHold)
	child := w.number()
	w.signal(syscall.SIGTERM)
	w.wantEnd(0, core.Ready, 0)
	w.awaitDeath(child)
}

func TestPersistentAcksAnAnswerInTheGrace(t *testing.T) {
	w := startPersistent(t, `read -r job; trap 'told=1' TERM; echo 1 >&2
		until [ "$told" ]; do sleep 0.01; done; echo '{"ok":true}'; cat`, "--grace", "1h")
	w.number()
	w.signal(syscall.SIGTERM)
	w.wantEnd(0, core.Receipt, 1)
}

func TestPersistentKillsAProcessThatIgnoresTheEndOfStdin(t *testing.T) {
	const script = `read -r job; echo $$ >&2; echo '{"ok":true}'; exec sleep 600`
	w := startPersistent(t, script, "--once", "--grace", "50ms")
	process := w.number()
	w.wantEnd(0, core.Receipt, 1)
	w.awaitDeath(process)
}
