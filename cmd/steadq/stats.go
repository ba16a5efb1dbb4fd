package main

import (
	"context"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "stats",
		args:    "QUEUE",
		section: sectionLook,
		summary: "Count the jobs in each state",
		help:    `The age of the oldest job in a state counts from its put.`,
		examples: `steadq stats jobs
steadq stats jobs --json | jq .ready.objects
steadq stats jobs --prometheus > steadq.prom`,
		setup: setupStats,
	})
}

// statsRows is in the order that scripts expect.
var statsRows = [...]struct {
	name  string
	state core.State
}{
	{"dead", core.Dead}, {"delayed", core.Delayed}, {"leased", core.Leased},
	{"quarantine", core.Quarantine}, {"ready", core.Ready}, {"receipts", core.Receipt},
}

type stateStats struct {
	Objects          int64  `json:"objects"`
	OldestAgeSeconds *int64 `json:"oldest_age_seconds"` // nil if there are none
}

func setupStats(flags *pflag.FlagSet) action {
	prometheus := flags.Bool("prometheus", false, "print gauges in the Prometheus text format")
	return func(c *call, args []string) error {
		if *prometheus && c.json {
			return usageErrorf("--json and --prometheus cannot be used together")
		}
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		counts, err := q.Counts(context.Background())
		if err != nil {
			return err
		}
		stats := map[string]stateStats{}
		for _, row := range statsRows {
			count := counts[row.state]
			s := stateStats{Objects: count.Jobs}
			if count.Jobs > 0 {
				s.OldestAgeSeconds = new(max(0, int64(time.Since(count.Oldest)/time.Second)))
			}
			stats[row.name] = s
		}
		if c.json {
			return c.printJSON(stats)
		}
		printRow := printStateLine
		if *prometheus {
			printRow = printStateGauges
		}
		for _, row := range statsRows {
			printRow(c, row.name, stats[row.name])
		}
		return nil
	}
}

func printStateLine(c *call, name string, s stateStats) {
	if s.OldestAgeSeconds == nil {
		_ = c.printf("%s: 0", name)
		return
	}
	_ = c.printf("%s: %d (oldest %ds)", name, s.Objects, *s.OldestAgeSeconds)
}

func printStateGauges(c *call, name string, s stateStats) {
	gauge := func(suffix, help string, value int64) {
		_ = c.printf("# HELP steadq_%[1]s_%[2]s %[3]s\n# TYPE steadq_%[1]s_%[2]s gauge\nsteadq_%[1]s_%[2]s %[4]d", name, suffix, help, value)
	}
	age := int64(0)
	if s.OldestAgeSeconds != nil {
		age = *s.OldestAgeSeconds
	}
	gauge("objects", "Jobs in this state.", s.Objects)
	gauge("oldest_age_seconds", "Time since the oldest of them was put, or 0 if there is none.", age)
}
