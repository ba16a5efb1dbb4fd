package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/steadq-go/steadq/internal/metrics"
)

// printStatsMetrics writes the text format itself, since linking client_golang would double the time
// that every command takes to start.
func printStatsMetrics(c *call, reports []statsReport) {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	byQueue := make([][]metrics.Metric, len(reports))
	for i, r := range reports {
		if byQueue[i] = metrics.Of(r.Stats, time.Now()); r.options.Bytes {
			byQueue[i] = append(byQueue[i], metrics.Metric{Name: "steadq_used_bytes", Help: "Space that job files take.", Value: float64(r.UsedBytes)})
		}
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
				label = `{queue="` + quote.Replace(metrics.QueueLabel(r.name)) + `"}`
			}
			_ = c.printf("%s%s %s", m.Name, label, strconv.FormatFloat(byQueue[i][n].Value, 'f', -1, 64))
		}
	}
}
