package main

import (
	"context"

	"github.com/steadq-go/steadq/core"
)

// openOptions is changed only by tests, to inject faults.
var openOptions core.OpenOptions

// open opens a queue, which stays open until the command ends.
func (c *call) open(dir string) (*core.Queue, error) {
	q, err := core.Open(dir, &openOptions)
	if err == nil {
		c.queues = append(c.queues, q)
	}
	return q, err
}

// closeQueues adds the last of what the command did to the queues' totals.
func (c *call) closeQueues() {
	for _, q := range c.queues {
		q.Close()
	}
}

// openJob opens a queue and finds the job whose id is text, or begins or ends with it.
func (c *call) openJob(dir, text string) (*core.Queue, core.JobID, error) {
	q, err := c.open(dir)
	if err != nil {
		return nil, core.JobID{}, err
	}
	id, err := q.FindID(context.Background(), text)
	return q, id, err
}
