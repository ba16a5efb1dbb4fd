package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/steadq-go/steadq/cmd/steadq/internal/metrics"
)

// printStatsMetrics writes the text format itself, since linking client_golang would double the time
// that every command takes to start.
func printStatsMetrics(c *call, reports []statsReport) {
	var families []metrics.Metric
	samples := map[string][]string{}
	for _, r := range reports {
		for _, m := range r.metrics() {
			if samples[m.Name] == nil {
				families = append(families, m)
			}
			samples[m.Name] = append(samples[m.Name], m.Name+r.labels(m)+" "+strconv.FormatFloat(m.Value, 'f', -1, 64))
		}
	}
	for _, m := range families {
		kind := "gauge"
		if m.Counter {
			kind = "counter"
		}
		_ = c.printf("# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n%[4]s",
			m.Name, m.Help, kind, strings.Join(samples[m.Name], "\n"))
	}
}

func (r statsReport) metrics() []metrics.Metric {
	if !r.readable() {
		return []metrics.Metric{metrics.Up(false)}
	}
	all := metrics.Of(r.Stats, time.Now())
	if r.options.Bytes {
		all = append(all, metrics.UsedBytes(r.Stats))
	}
	return all
}

func (r statsReport) labels(m metrics.Metric) string {
	var labels []string
	if r.name != "" {
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
		labels = append(labels, `queue="`+quote.Replace(metrics.QueueLabel(r.name))+`"`)
	}
	if m.Status != "" {
		labels = append(labels, `status="`+string(m.Status)+`"`)
	}
	if labels == nil {
		return ""
	}
	return "{" + strings.Join(labels, ",") + "}"
}
