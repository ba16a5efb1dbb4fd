package main

import (
	"cmp"
	"context"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:     "schedule list",
		args:     "QUEUE",
		summary:  "List the schedules, with their last and next times",
		help:     "A next time in the past means that no worker is running, or that the queue\nrefuses puts.",
		examples: "steadq schedule list jobs\nsteadq schedule list jobs --json",
		setup:    func(*pflag.FlagSet) action { return runScheduleList },
	})
}

type scheduleJSON struct {
	Name    string            `json:"name"`
	Cron    string            `json:"cron,omitzero"`
	TZ      string            `json:"tz,omitzero"`
	Every   string            `json:"every,omitzero"`
	Missed  core.MissedPolicy `json:"missed"`
	Overlap string            `json:"overlap"`
	Paused  bool              `json:"paused"`
	Last    time.Time         `json:"last,omitzero"`
	LastJob core.JobID        `json:"last_job_id,omitzero"`
	Next    time.Time         `json:"next,omitzero"`
}

func describeSchedule(s core.ScheduleStatus) scheduleJSON {
	described := scheduleJSON{
		Name: s.Name, Cron: s.Cron, TZ: s.TZ, Missed: s.Missed, Overlap: "allow",
		Paused: s.Paused, Last: s.Last, LastJob: s.LastJob, Next: s.Next,
	}
	if s.Every != 0 {
		described.Every = exactDuration(s.Every)
	}
	if s.SkipOverlap {
		described.Overlap = "skip"
	}
	return described
}

// runScheduleList prints the schedules that can be read, even if another is damaged.
func runScheduleList(c *call, args []string) error {
	q, err := c.open(args[0])
	if err != nil {
		return err
	}
	schedules, err := q.Schedules(context.Background())
	switch {
	case c.json:
		for _, s := range schedules {
			err = cmp.Or(err, c.printJSON(describeSchedule(s)))
		}
	case len(schedules) > 0:
		err = cmp.Or(err, printScheduleTable(c, schedules))
	case err == nil:
		c.remarkf("no schedules")
	}
	return err
}

func printScheduleTable(c *call, schedules []core.ScheduleStatus) error {
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tWHEN\tLAST\tNEXT")
	for _, s := range schedules {
		when, next := s.Cron+" "+s.TZ, timeOrDash(s.Next)
		if s.Every != 0 {
			when = "every " + exactDuration(s.Every)
		}
		if s.Paused {
			next = "paused"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", display.Escape(s.Name), display.Escape(when), timeOrDash(s.Last), next)
	}
	return table.Flush()
}

func timeOrDash(at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return at.Format(time.RFC3339)
}
