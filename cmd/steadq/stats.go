package main

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/cmd/internal/queuedirs"
	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/metrics"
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

// statsStates is in the order that scripts expect.
var statsStates = [...]core.State{core.Dead, core.Delayed, core.Leased, core.Quarantine, core.Ready, core.Receipt}

const statsWatchInterval = 2 * time.Second

type statsReport struct {
	core.Stats
	name  string // empty for a lone queue
	bytes bool
}

func setupStats(flags *pflag.FlagSet) action {
	prometheus := flags.Bool("prometheus", false, "print in the Prometheus text format")
	watch := flags.Bool("watch", false, "print again every 2 seconds")
	bytes := flags.Bool("bytes", false, "add the space that jobs use, which is slower")
	return func(c *call, args []string) error {
		if *prometheus && (c.json || *watch) {
			return usageErrorf("--prometheus cannot be used with --json or --watch")
		}
		dirs := queuedirs.Expand(args)
		queues, reports := make([]*core.Queue, len(dirs)), make([]statsReport, len(dirs))
		for i, dir := range dirs {
			var err error
			if queues[i], err = c.open(dir); err != nil {
				return err
			}
			if reports[i].bytes = *bytes; len(args) > 1 || dir != filepath.Clean(args[0]) {
				reports[i].name = dir
			}
		}
		for {
			for i, q := range queues {
				var err error
				if reports[i].Stats, err = q.Stats(context.Background(), &core.StatsOptions{Bytes: *bytes}); err != nil {
					return err
				}
			}
			if *prometheus {
				printStatsMetrics(c, reports)
				return nil
			}
			if *watch && !c.json && c.stdout.isTerminal() {
				_ = c.printf("\x1b[H\x1b[2J")
			}
			for _, r := range reports {
				if !c.json {
					r.printText(c)
				} else if err := c.printJSON(r.asJSON()); err != nil {
					return err
				}
			}
			if err := c.stdout.Flush(); err != nil || !*watch {
				return err
			}
			time.Sleep(statsWatchInterval)
		}
	}
}

type stateStats struct {
	Objects          int64  `json:"objects"`
	OldestAgeSeconds *int64 `json:"oldest_age_seconds"` // nil if there are none
}

func (r statsReport) state(state core.State) stateStats {
	count := r.Counts[state]
	if count.Jobs == 0 {
		return stateStats{}
	}
	return stateStats{count.Jobs, new(max(0, int64(time.Since(count.Oldest)/time.Second)))}
}

func (r statsReport) metrics() []metrics.Metric {
	all := metrics.Of(r.Stats, time.Now())
	if r.bytes {
		all = append(all, metrics.Metric{Name: "steadq_used_bytes", Help: "Space that job files take.", Value: float64(r.UsedBytes)})
	}
	return all
}

type statsJSON struct {
	Queue      string             `json:"queue,omitzero"`
	Dead       stateStats         `json:"dead"`
	Delayed    stateStats         `json:"delayed"`
	Leased     stateStats         `json:"leased"`
	Quarantine stateStats         `json:"quarantine"`
	Ready      stateStats         `json:"ready"`
	Receipts   stateStats         `json:"receipts"`
	Metrics    map[string]float64 `json:"metrics"`
}

func (r statsReport) asJSON() statsJSON {
	values := map[string]float64{}
	for _, m := range r.metrics() {
		values[strings.TrimPrefix(m.Name, "steadq_")] = m.Value
	}
	return statsJSON{
		r.name, r.state(core.Dead), r.state(core.Delayed), r.state(core.Leased),
		r.state(core.Quarantine), r.state(core.Ready), r.state(core.Receipt), values,
	}
}

// printText leaves a failure to print for the next Flush to report.
func (r statsReport) printText(c *call) {
	line := func(format string, args ...any) { _ = c.printf(format, args...) }
	timing := func(name string, t core.Timing) {
		if t.Count > 0 {
			line("%s: average %s, min %s, max %s, count %d", name, display.Duration(t.EWMA), display.Duration(t.Min), display.Duration(t.Max), t.Count)
		}
	}
	if r.name != "" {
		line("== %s ==", display.Escape(r.name))
	}
	for _, state := range statsStates {
		if s := r.state(state); s.OldestAgeSeconds == nil {
			line("%s: 0", state.Dir())
		} else {
			line("%s: %d (oldest %ds)", state.Dir(), s.Objects, *s.OldestAgeSeconds)
		}
	}
	line("paused: %t\ndraining: %t\nvolatile: %t", r.Paused, r.Draining, r.Volatile)
	line("urgent: %d\nblocked: %d by a limit, %d by a group", r.Urgent, r.BlockedByLimit, r.BlockedByGroup)
	line("workers: %d (%d idle)\nfree space: %d MiB", r.Workers, r.IdleWorkers, r.FreeBytes>>20)
	if r.FreeInodes >= 0 {
		line("free inodes: %d", r.FreeInodes)
	}
	if r.bytes {
		line("used space: %d bytes", r.UsedBytes)
	}
	t := r.Totals
	line("totals: puts %d, claims %d, acks %d, retries %d, renewals %d", t.Puts, t.Claims, t.Acks, t.Retries, t.Renewals)
	line("        lease timeouts %d, buries %d, removals %d, duplicates %d", t.LeaseTimeouts, t.Buries, t.Removals, t.Duplicates)
	line("bury rate: %.1f%%", 100*t.BuryRate())
	timing("queue time", r.QueueTime)
	timing("processing time", r.Processing)
	timing("  under 100ms", r.Fast)
	timing("  from 100ms", r.Slow)
	if r.Processing.Count > 0 {
		line("  p50 %s, p95 %s, p99 %s", display.Duration(r.P50), display.Duration(r.P95), display.Duration(r.P99))
	}
}

func printStatsMetrics(c *call, reports []statsReport) {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	byQueue := make([][]metrics.Metric, len(reports))
	for i, r := range reports {
		byQueue[i] = r.metrics()
	}
	for n, m := range byQueue[0] {
		kind := "gauge"
		if m.Counter {
			kind = "counter"
		}
		_ = c.printf("# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s", m.Name, m.Help, kind)
		for i, r := range reports {
			label := ""
			if r.name != "" {
				label = `{queue="` + quote.Replace(strings.ToValidUTF8(r.name, "\uFFFD")) + `"}`
			}
			_ = c.printf("%s%s %s", m.Name, label, strconv.FormatFloat(byQueue[i][n].Value, 'f', -1, 64))
		}
	}
}
