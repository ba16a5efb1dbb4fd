package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/cmd/internal/queuedirs"
	"github.com/steadq-go/steadq/cmd/steadq/internal/metrics"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "stats",
		args:    "QUEUE...",
		section: sectionLook,
		summary: "Show counts, totals and timings",
		help: `The age of the oldest job in a state counts from its put. A folder stands for
the queues in it. With a folder or several queues, each has a heading, a line of
JSON or a queue label.`,
		examples: `steadq stats jobs --watch
steadq stats jobs --json | jq .ready.objects
steadq stats jobs --prometheus > steadq.prom`,
		setup: setupStats,
	})
}

const statsWatchInterval = 2 * time.Second

type statsReport struct {
	core.Stats
	err     error  // why there are no figures
	name    string // empty for a lone queue
	options core.StatsOptions
}

func setupStats(flags *pflag.FlagSet) action {
	var options core.StatsOptions
	prometheus := flags.Bool("prometheus", false, "print in the Prometheus text format")
	watch := flags.Bool("watch", false, "print again every 2 seconds")
	flags.BoolVar(&options.Bytes, "bytes", false, "add the space that jobs use, which is slower")
	return func(c *call, args []string) error {
		if *prometheus && (c.json || *watch) {
			return usageErrorf("--prometheus cannot be used with --json or --watch")
		}
		for {
			reports, unread := readStats(args, options)
			if *watch && !c.json && c.stdout.isTerminal() {
				_, _ = c.stdout.Write([]byte("\x1b[H\x1b[2J"))
			}
			if *prometheus {
				printStatsMetrics(c, reports)
			} else if err := printStats(c, reports); err != nil {
				return err
			}
			if err := c.stdout.Flush(); err != nil || !*watch || !slices.ContainsFunc(reports, statsReport.readable) {
				return cmp.Or(unread, err)
			} else if unread != nil {
				c.warn(unread)
			}
			time.Sleep(statsWatchInterval)
		}
	}
}

// readStats reports on every queue, so that one that cannot be read does not hide the others. It opens
// them each time, so that --watch follows a queue that is replaced or added to a folder.
func readStats(args []string, options core.StatsOptions) (reports []statsReport, unread error) {
	for _, dir := range queuedirs.Expand(args) {
		r := statsReport{options: options}
		if len(args) > 1 || !queuedirs.IsQueue(args[0]) {
			r.name = dir
		}
		var q *core.Queue
		if q, r.err = core.Open(dir, &openOptions); r.err == nil {
			r.Stats, r.err = q.Stats(context.Background(), &options)
			q.Close()
		}
		reports, unread = append(reports, r), errors.Join(unread, r.err)
	}
	return reports, unread
}

func (r statsReport) readable() bool { return r.err == nil }

func printStats(c *call, reports []statsReport) error {
	for _, r := range reports {
		if !r.readable() {
			continue
		} else if !c.json {
			r.printText(c)
		} else if err := c.printJSON(r.asJSON()); err != nil {
			return err
		}
	}
	return nil
}

// printText leaves a failure to print for the next Flush to report.
func (r statsReport) printText(c *call) {
	if r.name != "" {
		_ = c.printf("== %s ==", display.Escape(r.name))
	}
	for _, state := range metrics.States {
		if s := r.state(state); s.OldestAgeSeconds == nil {
			_ = c.printf("%s: 0", metrics.StateName(state))
		} else {
			_ = c.printf("%s: %d (oldest %ds)", metrics.StateName(state), s.Objects, *s.OldestAgeSeconds)
		}
	}
	_ = c.printf("\npaused: %t\ndraining: %t\nvolatile: %t", r.Paused, r.Draining, r.Volatile)
	_ = c.printf("urgent: %d\nblocked: %d by a limit, %d by a group", r.Urgent, r.BlockedByLimit, r.BlockedByGroup)
	_ = c.printf("workers: %d (%d idle)\nfree space: %s", r.Workers, r.IdleWorkers, display.Bytes(r.FreeBytes))
	if r.FreeInodes >= 0 {
		_ = c.printf("free inodes: %d", r.FreeInodes)
	}
	if r.options.Bytes {
		_ = c.printf("used space: %s", display.Bytes(uint64(r.UsedBytes)))
	}

	t := r.Totals
	_ = c.printf("\ntotals: puts %d, claims %d, acks %d, retries %d, renewals %d",
		t.Puts, t.Claims, t.Acks, t.Retries, t.Renewals)
	_ = c.printf("        lease timeouts %d, buries %d, removals %d, duplicates %d",
		t.LeaseTimeouts, t.Buries, t.Removals, t.Duplicates)
	_ = c.printf("bury rate: %.1f%%", 100*t.BuryRate())
	printTiming(c, "queue time", r.QueueTime)
	printTiming(c, "processing time", r.Processing)
	printTiming(c, "  under 100ms", r.Fast)
	printTiming(c, "  from 100ms", r.Slow)
	if r.Processing.Count > 0 {
		_ = c.printf("  p50 %s, p95 %s, p99 %s", display.Duration(r.P50), display.Duration(r.P95), display.Duration(r.P99))
	}
}

func printTiming(c *call, name string, t core.Timing) {
	if t.Count > 0 {
		_ = c.printf("%s: average %s, min %s, max %s, count %d",
			name, display.Duration(t.EWMA), display.Duration(t.Min), display.Duration(t.Max), t.Count)
	}
}
