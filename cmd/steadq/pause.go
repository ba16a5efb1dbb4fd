package main

import (
	"context"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "pause",
		args:    "QUEUE",
		section: sectionOperate,
		summary: "Let no job be leased",
		help: `Running jobs finish and puts go on. A pause reaches every worker at once, and
survives a restart.`,
		examples: "steadq pause jobs --for 10m",
		setup: func(flags *pflag.FlagSet) action {
			var duration time.Duration
			durationVar(flags, &duration, "for", 0, "resume after this long, not at \"steadq resume\"")
			return switchTo("paused", func(q *core.Queue, ctx context.Context) error {
				if duration == 0 && flags.Changed("for") {
					return invalidf("a pause of no time would do nothing; leave --for out to pause until resumed")
				}
				return q.Pause(ctx, duration)
			})
		},
	})
	registerSwitch("resume", "End a pause", "Workers take jobs again at once.", "resumed", (*core.Queue).Resume)
	registerSwitch("drain", "Let no job be put",
		"Every put exits 1 until \"steadq undrain\", across restarts too. Workers go on.", "draining", (*core.Queue).Drain)
	registerSwitch("undrain", "Let jobs be put again", "It ends \"steadq drain\".", "undrained", (*core.Queue).Undrain)
}

func registerSwitch(name, summary, help, status string, set func(*core.Queue, context.Context) error) {
	register(&command{
		name: name, args: "QUEUE", section: sectionOperate, summary: summary, help: help,
		examples: "steadq " + name + " jobs",
		setup:    func(*pflag.FlagSet) action { return switchTo(status, set) },
	})
}

type queueStatus struct {
	Status string `json:"status"`
}

func switchTo(status string, set func(*core.Queue, context.Context) error) action {
	return func(c *call, args []string) error {
		q, err := c.open(args[0])
		if err == nil {
			err = set(q, context.Background())
		}
		if err != nil {
			return err
		}
		c.committed = true
		return c.report(queueStatus{status}, "%s", status)
	}
}
