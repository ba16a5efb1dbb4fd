package main

import (
	"fmt"
	"math"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

const (
	previewBytes = 48
	listRow      = "%-32s  %-10s  %8v  %8s  %7s  %10v  %s"
)

func init() {
	register(&command{
		name:    "list",
		args:    "QUEUE",
		section: sectionStart,
		summary: "List jobs",
		help: `Without --state it lists every job that is not acked: leased, ready in the order
of delivery, delayed, dead and quarantined. The last column has what a job waits
for, in brackets, and the start of its payload.`,
		examples: "steadq list jobs\nsteadq list jobs --state dead --filter customer=42 --json\n" +
			"steadq list jobs --state ready --count",
		setup: setupList,
	})
}

func setupList(flags *pflag.FlagSet) action {
	selected := newSelector(flags, core.Leased, core.Ready, core.Delayed, core.Dead, core.Quarantine)
	limit := flags.Uint64("limit", 0, "stop after `N` jobs")
	count := flags.Bool("count", false, "print only how many there are")
	return func(c *call, args []string) error {
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		if !flags.Changed("limit") {
			*limit = math.MaxUint64
		}
		if !*count {
			selected.filter.Preview = previewBytes
			return c.listJobs(q, selected.jobs(q, selected.states()...), *limit)
		}
		n, err := selected.count(q, *limit)
		if err != nil {
			return err
		}
		return c.result(jobCount{n}, "%d", n)
	}
}

type listedJob struct {
	jobJSON
	Worker  *holderJSON `json:"worker,omitempty"`
	Preview string      `json:"preview"`
}

func (c *call) listJobs(q *core.Queue, jobs jobList, limit uint64) error {
	holders, listed := findHolders(q), uint64(0)
	for job, err := range jobs {
		if err != nil || listed == limit {
			return err
		}
		listed++
		if listed == 1 && !c.json {
			// The next line reports a failure.
			_ = c.printf(listRow, "ID", "STATE", "PRIORITY", "ATTEMPTS", "AGE", "SIZE", "PAYLOAD")
		}
		holder, age := describeHolder(holders.Of(job)), "-"
		if !job.Created.IsZero() {
			age = display.Duration(max(time.Since(job.Created), 0))
		}
		payload := jobNote(job, holder) + string(job.Preview)
		if int64(len(job.Preview)) < job.Size && len(job.Preview) > 0 {
			payload += "..."
		}
		attempts := fmt.Sprintf("%d/%d", job.Attempt, job.MaxAttempts)
		row := listedJob{describeJob(job), holder, string(job.Preview)}
		err = c.result(row, listRow, job.ID, job.State, job.Priority, attempts, age, job.Size, display.Escape(payload))
		if err != nil {
			return err
		}
	}
	if listed == 0 && !c.json {
		c.remarkf("no jobs")
	}
	return nil
}

func jobNote(job core.Job, holder *holderJSON) string {
	var note string
	switch left := time.Until(job.LeaseExpires); {
	case job.State == core.Leased && left <= 0:
		note = "expired"
	case job.State == core.Leased:
		note = display.Duration(left) + " left"
	case job.BlockedBy == core.BlockedByGroup:
		note = "after " + job.After
	case job.BlockedBy == core.BlockedByLimit:
		note = "limit " + job.LimitKey
	case job.BlockedBy == core.BlockedByOrder:
		note = "order " + job.OrderKey
	case job.BlockedBy == core.BlockedByRate:
		note = "rate " + job.RateKey + ", due in " + display.Duration(max(time.Until(job.NotBefore), 0))
	case job.State == core.Delayed:
		note = "due in " + display.Duration(max(time.Until(job.NotBefore), 0))
	case job.State == core.Dead:
		note = job.DeadReason.String()
	case job.State == core.Quarantine:
		note = job.QuarantineReason.String()
	default:
		return ""
	}
	if holder != nil {
		note += fmt.Sprintf(", worker %s pid %d", holder.ID, holder.PID)
	}
	return "[" + note + "] "
}

type jobCount struct {
	Count uint64 `json:"count"`
}
