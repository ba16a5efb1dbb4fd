package main

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/cmd/steadq/internal/run"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "health",
		args:    "QUEUE...",
		section: sectionStart,
		summary: "Say whether a queue needs a person",
		help: `It prints a status, the reason and the next step. A folder stands for the queues
in it. It exits 0 if each is idle, ok, draining (its backlog shrinks) or paused,
and 1 if any is behind, no_worker, failing, stuck or damaged. A queue that
cannot be read is an error with its own exit code, and the others are printed.`,
		examples: `steadq health jobs
steadq health /var/lib/queues --json | jq 'select(.needs_person)'`,
		setup: func(*pflag.FlagSet) action { return runHealth },
	})
}

type healthJSON struct {
	Queue       string            `json:"queue"`
	Status      core.HealthStatus `json:"status"`
	NeedsPerson bool              `json:"needs_person"`
	Reason      string            `json:"reason"`
	NextStep    string            `json:"next_step"`
}

// firstCommands have a place for the queue.
var firstCommands = map[core.HealthStatus]string{
	core.HealthBehind:   "workers %s",
	core.HealthPaused:   "resume %s",
	core.HealthNoWorker: "work %s -- COMMAND",
	core.HealthFailing:  "list %s --state dead,delayed",
	core.HealthStuck:    "dash %s",
	core.HealthDamaged:  "fsck %s --deep",
}

func runHealth(c *call, args []string) error {
	reports, unread := readStats(args, core.StatsOptions{})
	var verdict error
	for _, r := range reports {
		if !r.readable() {
			continue
		}
		if err := printHealth(c, cmp.Or(r.name, args[0]), r.Health); err != nil {
			return err
		}
		if r.Health.NeedsPerson() {
			verdict = withExitCode(exitNotCommitted, nil)
		}
	}
	return cmp.Or(unread, verdict)
}

func printHealth(c *call, dir string, h core.Health) error {
	var command string
	if form, ok := firstCommands[h.Status]; ok {
		command = fmt.Sprintf(form, plainWord(dir))
	}
	// Only a run knows how to make a command of one of its items.
	if program, err := run.Command(dir); err == nil && h.Status == core.HealthNoWorker {
		command = fmt.Sprintf("run %s -- %s", plainWord(dir), shellLine(program))
	}
	text := fmt.Sprintf("%s: %s\n  %s", display.Escape(dir), h.Status, h.Reason)
	if h.NextStep != "" {
		text += "\n  Next: " + h.NextStep
	}
	if command != "" {
		text += "\n    steadq " + command
	}
	return c.result(healthJSON{dir, h.Status, h.NeedsPerson(), h.Reason, h.NextStep}, "%s", text)
}

// plainWord gives way to a placeholder if a shell, or steadq, would read more into the path.
func plainWord(path string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-", r)
	}
	if strings.HasPrefix(path, "-") || strings.ContainsFunc(path, special) {
		return "QUEUE"
	}
	return path
}
