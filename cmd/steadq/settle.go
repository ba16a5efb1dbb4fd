package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
)

func init() {
	register(&command{
		name:    "ack",
		args:    "QUEUE",
		section: sectionLease,
		summary: "Mark a leased job as done",
		help: `An ack can be repeated for as long as the job's receipt is kept. It exits 1 if
the lease was lost, in which case the job may run again.`,
		examples: "steadq ack jobs --handle-file job.json",
		setup:    setupAck,
	})
	register(&command{
		name:     "retry",
		args:     "QUEUE",
		section:  sectionLease,
		summary:  "End a leased job's attempt, so that it runs again",
		help:     `The job keeps its place in the queue. If that was its last attempt, it is dead.`,
		examples: "steadq retry jobs --handle-file job.json --after-seconds 60 --error 'the server is busy'",
		setup:    setupRetry,
	})
	register(&command{
		name:    "bury",
		args:    "QUEUE",
		section: sectionLease,
		summary: "Make a leased job dead, whatever attempts it has left",
		help: `A dead job stays until it is requeued or removed. The reasons are:

  0  unspecified
  1  consumer_rejected
  2  unsupported_content_type
  3  administrative_bury
  4  attempts_exhausted`,
		examples: "steadq bury jobs --handle-file job.json --reason consumer_rejected",
		setup:    setupBury,
	})
}

func setupAck(flags *pflag.FlagSet) action {
	result := flags.String("result", "", "keep the contents of `FILE`, or - for stdin, as the job's result")
	return settleAction(flags, func(c *call, lease *core.Lease) error {
		if c.flags.Changed("result") {
			if err := copyResult(c, lease, *result); err != nil {
				return err
			}
		}
		return lease.Ack()
	})
}

func setupRetry(flags *pflag.FlagSet) action {
	after := flags.Uint64("after-seconds", 0, "hold the job back for `N` seconds")
	retry := failAction(flags, func(lease *core.Lease) error { return lease.RetryAfter(seconds(*after)) })
	return func(c *call, args []string) error {
		if *after > maxSeconds {
			return invalidf("--after-seconds %d is too far off; the most is %d, some 290 years", *after, maxSeconds)
		}
		return retry(c, args)
	}
}

func setupBury(flags *pflag.FlagSet) action {
	text := flags.String("reason", "0", "the `REASON`, by number or name")
	var reasons []string
	for reason := core.Unspecified; reason <= core.AttemptsExhausted; reason++ {
		reasons = append(reasons, reason.String())
	}
	completeWith(flags, "reason", reasons...)
	var reason core.DeadReason
	bury := failAction(flags, func(lease *core.Lease) error { return lease.Bury(reason) })
	return func(c *call, args []string) (err error) {
		if reason, err = names.ParseDeadReason(*text); err != nil {
			return invalidf("%w", err)
		}
		return bury(c, args)
	}
}

// failAction is settleAction with --error.
func failAction(flags *pflag.FlagSet, settle func(*core.Lease) error) action {
	text := flags.String("error", "", "keep `TEXT` in the job's history, which inspect shows")
	return settleAction(flags, func(c *call, lease *core.Lease) error {
		c.recordFailure(lease, *text)
		return settle(lease)
	})
}

// recordFailure does not fail the settlement, since the history is advisory.
func (c *call) recordFailure(lease *core.Lease, text string) {
	if text == "" {
		return
	}
	if err := lease.RecordFailure(text); err != nil && !errors.Is(err, core.ErrLeaseLost) {
		c.warn(fmt.Errorf("the error was not kept in the job's history: %w", err))
	}
}

type settled struct {
	JobID     core.JobID `json:"job_id"`
	Operation string     `json:"operation"`
}

// settleAction declares the flags that ack, retry and bury share. They print only under --json.
func settleAction(flags *pflag.FlagSet, settle func(*call, *core.Lease) error) action {
	handleFile := handleFileFlag(flags)
	ticketOutFlag(flags)
	return func(c *call, args []string) error {
		lease, err := c.attach(args[0], *handleFile)
		if err != nil {
			return err
		}
		if err := settle(c, lease); err != nil {
			return err
		}
		c.committed = true
		if c.json {
			return c.printJSON(settled{lease.Job().ID, c.command.name})
		}
		return nil
	}
}
