package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "group",
		args:    "QUEUE GROUP",
		section: sectionLook,
		summary: "Show what holds a group back",
		help: `It prints these lines:

  complete  true once every member is acked or removed, or if there never was one
  pending   members that are waiting or leased
  dead      members that need a requeue or a remove
  waiting   jobs that were put with --after GROUP and are still held back
  missing   a member that was moved or quarantined, and needs a remove`,
		examples: "steadq group jobs thumbnails\nsteadq wait jobs --group thumbnails",
		setup: func(flags *pflag.FlagSet) action {
			members := flags.Bool("members", false, "print only the members' ids, with those that are acked")
			return func(c *call, args []string) error { return runGroup(c, args, *members) }
		},
	})
}

type groupJSON struct {
	Complete bool         `json:"complete"`
	Pending  int          `json:"pending"`
	Dead     int          `json:"dead"`
	Waiting  int          `json:"waiting"`
	Missing  []core.JobID `json:"missing"`
}

func runGroup(c *call, args []string, members bool) error {
	q, err := c.open(args[0])
	if err != nil {
		return err
	}
	if args[1] == "" {
		return invalidf("a group's name cannot be empty")
	} else if members {
		return printMembers(c, q, args[1])
	}
	status, err := q.Group(context.Background(), args[1])
	if err != nil {
		return err
	}
	group := groupJSON{
		status.Complete(), status.Pending, status.Dead, status.Waiting, append([]core.JobID{}, status.Missing...),
	}
	if c.json {
		return c.printJSON(group)
	}
	return printFields(c, group)
}

func printMembers(c *call, q *core.Queue, group string) error {
	ids, err := q.Members(context.Background(), group)
	for _, id := range ids {
		if err := printID(c, id); err != nil {
			return err
		}
	}
	return err
}

func printID(c *call, id core.JobID) error {
	return c.result(map[string]core.JobID{"job_id": id}, "%s", id)
}

// waitingFor says why a delayed job is not ready yet, and returns "" for any other.
func waitingFor(q *core.Queue, job core.Job) string {
	switch {
	case job.State != core.Delayed:
		return ""
	case job.BlockedBy == core.BlockedByLimit:
		return fmt.Sprintf("a slot, since at most %d with the limit key %q may be leased at once", job.Limit, job.LimitKey)
	case job.BlockedBy == core.BlockedByOrder:
		return fmt.Sprintf("its turn with the order key %q, behind %s", job.OrderKey, describeHead(q, job))
	case job.BlockedBy == core.BlockedByRate:
		left := display.Duration(max(time.Until(job.NotBefore), 0))
		return fmt.Sprintf("the rate of %s for the rate key %q, in %s", rateText(job.Rate), job.RateKey, left)
	case job.BlockedBy == "" && time.Until(job.NotBefore) > 0:
		return "its time, in " + display.Duration(time.Until(job.NotBefore))
	case job.BlockedBy == "":
		return "the next consumer, since its time has come"
	}
	status, err := q.Group(context.Background(), job.After)
	switch {
	case err != nil:
		return fmt.Sprintf("group %q, which cannot be read: %v", job.After, err)
	case status.Complete():
		return fmt.Sprintf("the next consumer, since group %q is complete", job.After)
	}
	return fmt.Sprintf("group %q: %d pending, %d dead, %d missing",
		job.After, status.Pending, status.Dead, len(status.Missing))
}
