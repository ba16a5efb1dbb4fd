package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "move",
		args:    "QUEUE ID OTHER",
		section: sectionOperate,
		summary: "Send a job to another queue on the same filesystem",
		help: `A ready, delayed or dead job becomes ready in OTHER, with the same id and fresh
attempts. It is never in both queues or in neither, even in a crash. It has not
succeeded, so it holds back its group in QUEUE until you remove its id there.
Its key is freed, and in OTHER it has neither key nor group; its limit applies.`,
		examples: "steadq move jobs 3fa9c2 slow-jobs",
		setup: func(flags *pflag.FlagSet) action {
			ticketOutFlag(flags)
			return runMove
		},
	})
}

type moved struct {
	JobID   core.JobID   `json:"job_id"`
	QueueID core.QueueID `json:"queue_id"`
}

func runMove(c *call, args []string) error {
	q, id, err := c.openJob(args[0], args[1])
	if err != nil {
		return err
	}
	other, err := c.open(args[2])
	if err != nil {
		return err
	}
	if err := q.Move(context.Background(), id, other); err != nil {
		return err
	}
	c.committed = true
	return c.result(moved{id, other.ID()}, "job_id: %s", id)
}
