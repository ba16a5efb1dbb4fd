package main

import (
	"context"
	"fmt"
	"math"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/steadq/internal/pid1"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "recover",
		args:    "QUEUE",
		section: sectionOperate,
		summary: "Make one bounded pass of housekeeping",
		help: `A pass fires due schedules, reaps expired leases, promotes due jobs, and clears
temporary files and old receipts. If its budget runs out, the next pass goes on
from there. Nobody has to run this: workers do the same. Errors exit 6.`,
		examples: "steadq recover jobs --budget-ops 100000 --budget-ms 5000",
		setup:    setupRecover,
	})
}

const recoverInterval = 5 * time.Second

func setupRecover(flags *pflag.FlagSet) action {
	watch := flags.Bool("watch", false, "make a pass every 5 seconds, until SIGINT or SIGTERM")
	ops := flags.Uint32("budget-ops", 1000, "stop a pass after `N` changes")
	millis := flags.Uint64("budget-ms", 100, "stop a pass after `N` milliseconds")
	return func(c *call, args []string) error {
		if *ops == 0 || *millis == 0 {
			return invalidf("--budget-ops and --budget-ms must be at least 1")
		}
		budget := &core.RecoverOptions{
			MaxOps:  int(min(*ops, math.MaxInt32)),
			MaxTime: time.Duration(min(*millis, math.MaxUint32)) * time.Millisecond,
		}
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		if *watch {
			return recoverForever(c, q, budget)
		}
		return recoverOnce(c, q, budget)
	}
}

func recoverForever(c *call, q *core.Queue, budget *core.RecoverOptions) error {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	pid1.TakeOver()
	defer stop()
	for {
		if err := recoverOnce(c, q, budget); err != nil {
			c.warn(err)
			_ = q.Reopen() // a pass can safely be repeated, whatever became of the last
		}
		_ = c.stdout.Flush() // housekeeping goes on without a reader
		select {
		case <-stopping.Done():
			return nil
		case <-time.After(recoverInterval):
		}
	}
}

type recoverResult struct {
	Reaped      int  `json:"reaped"`
	Promoted    int  `json:"promoted"`
	TempDeleted int  `json:"temp_deleted"`
	Dead        int  `json:"dead"`
	Compacted   int  `json:"compacted"`
	Expired     int  `json:"expired"`
	Fired       int  `json:"fired,omitzero"`
	Ops         int  `json:"ops"`
	Exhausted   bool `json:"budget_exhausted"`
}

func recoverOnce(c *call, q *core.Queue, budget *core.RecoverOptions) error {
	r, err := q.Recover(context.Background(), budget)
	c.committed = true
	more := ""
	if r.Fired > 0 {
		more = fmt.Sprintf(" fired:%d", r.Fired)
	}
	if r.Exhausted {
		more += " (budget exhausted)"
	}
	result := recoverResult{
		r.Reaped, r.Promoted, r.TempDeleted, r.Dead, r.Compacted, r.Expired, r.Fired, r.Ops, r.Exhausted,
	}
	_ = c.report(result, "reaped:%d promoted:%d temp_deleted:%d dead:%d ops:%d%s",
		r.Reaped, r.Promoted, r.TempDeleted, r.Dead, r.Ops, more)
	if err != nil {
		return withExitCode(exitIO, err)
	}
	return nil
}
