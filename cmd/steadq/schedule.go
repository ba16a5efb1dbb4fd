package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "schedule",
		section: sectionRun,
		summary: "Put jobs at set times",
		help: `Schedules are stored in the queue. Any worker fires them, as does recover, and
each time makes exactly one job however many workers there are. The job runs
with STEADQ_SCHEDULE and STEADQ_SCHEDULED_FOR in its environment.`,
		examples: `steadq schedule add jobs nightly --cron '30 2 * * *' --tz Europe/Berlin --data report
steadq schedule list jobs`,
	})
	registerScheduleSwitch("remove", "Delete a schedule", "The jobs that it has made stay.",
		"removed", (*core.Queue).RemoveSchedule)
	registerScheduleSwitch("pause", "Let a schedule make no jobs", "It stays paused if it is added again.",
		"paused", (*core.Queue).PauseSchedule)
	registerScheduleSwitch("resume", "End a schedule's pause", "The times that passed during the pause make no job.",
		"resumed", (*core.Queue).ResumeSchedule)
	register(&command{
		name:    "schedule fire",
		args:    "QUEUE NAME",
		summary: "Put a schedule's job now",
		help: `It makes one job beside those of the timetable, even if the schedule is paused or
its last job is unfinished, and prints the job's id.`,
		examples: "steadq schedule fire jobs nightly",
		setup: func(flags *pflag.FlagSet) action {
			ticketOutFlag(flags)
			return runScheduleFire
		},
	})
}

type scheduleChange func(q *core.Queue, ctx context.Context, name string) error

func registerScheduleSwitch(word, summary, help, status string, change scheduleChange) {
	run := func(c *call, args []string) error {
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		if err := change(q, context.Background(), args[1]); err != nil {
			return err
		}
		c.committed = true
		return c.report(scheduleOutcome{args[1], status}, "%s", status)
	}
	register(&command{
		name: "schedule " + word, args: "QUEUE NAME", summary: summary, help: help,
		examples: "steadq schedule " + word + " jobs nightly",
		setup:    func(*pflag.FlagSet) action { return run },
	})
}

type scheduleOutcome struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

type firedJSON struct {
	JobID core.JobID `json:"job_id"`
}

func runScheduleFire(c *call, args []string) error {
	q, err := c.open(args[0])
	if err != nil {
		return err
	}
	id, err := q.FireSchedule(context.Background(), args[1])
	if err != nil {
		return err
	}
	c.committed = true
	return c.result(firedJSON{id}, "job_id: %s", id)
}
