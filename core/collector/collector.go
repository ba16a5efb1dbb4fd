// Package collector lets a Go program export the statistics of its queues to Prometheus.
package collector

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/collector/internal/metrics"
)

// Source is a [core.Queue], or a cache in front of one.
type Source interface {
	Dir() string
	Stats(ctx context.Context, options *core.StatsOptions) (core.Stats, error)
}

// New returns a collector that calls Stats at each scrape, and labels each queue with its Dir. Give
// all the queues of a registry to one collector.
//
// A queue that cannot be read gives an error and steadq_up 0. A promhttp handler serves the other
// metrics in spite of that error only if it has ContinueOnError.
func New(queues ...Source) prometheus.Collector { return collector(queues) }

type collector []Source

func describe(m metrics.Metric) *prometheus.Desc {
	var labels prometheus.Labels
	if m.Status != "" {
		labels = prometheus.Labels{"status": string(m.Status)}
	}
	return prometheus.NewDesc(m.Name, m.Help, []string{"queue"}, labels)
}

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, m := range metrics.Of(core.Stats{}, time.Time{}) {
		out <- describe(m)
	}
}

// Collect reads side by side, so that a slow queue does not take the scrape's time from the others.
func (c collector) Collect(out chan<- prometheus.Metric) {
	var reads sync.WaitGroup
	for _, q := range c {
		reads.Go(func() { collect(q, out) })
	}
	reads.Wait()
}

func collect(q Source, out chan<- prometheus.Metric) {
	stats, err := q.Stats(context.Background(), nil)
	all := metrics.Of(stats, time.Now())
	if err != nil {
		all = []metrics.Metric{metrics.Up(false)}
		out <- prometheus.NewInvalidMetric(describe(all[0]), fmt.Errorf("%s: %w", q.Dir(), err))
	}
	for _, m := range all {
		kind := prometheus.GaugeValue
		if m.Counter {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(describe(m), kind, m.Value, metrics.QueueLabel(q.Dir()))
	}
}
