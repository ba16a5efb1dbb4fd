// Package metrics names a queue's statistics for monitoring systems. It links none of their libraries.
//
// The collector and `steadq stats` both need this table, and Go lets core/ and cmd/ share nothing that is not
// public. So its source is in core/collector/internal/metrics, and `make generate` copies it for the command.
package metrics

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/steadq-go/steadq/core"
)

// Metric is one figure of one queue.
type Metric struct {
	Name, Help string
	Counter    bool // else it is a gauge
	Value      float64
	// Status is the value of the label of that name. Only steadq_health has one.
	Status core.HealthStatus
}

// States is in the order that scripts expect.
var States = [...]core.State{core.Dead, core.Delayed, core.Leased, core.Quarantine, core.Ready, core.Receipt}

var statuses = [...]core.HealthStatus{
	core.HealthIdle, core.HealthOK, core.HealthDraining, core.HealthBehind, core.HealthPaused,
	core.HealthNoWorker, core.HealthFailing, core.HealthStuck, core.HealthDamaged,
}

// StateName returns the word that statistics use for the jobs in a state.
func StateName(state core.State) string {
	if state == core.Receipt {
		return "receipts"
	}
	return state.String()
}

// Up is the only metric of a queue that cannot be read, so that its alerts do not just fall silent.
func Up(readable bool) Metric {
	up := Metric{Name: "steadq_up", Help: "1 if the queue could be read, or 0 if its other metrics are missing."}
	if readable {
		up.Value = 1
	}
	return up
}

// Of returns the same metrics in the same order for every queue. Ages count up to now.
func Of(s core.Stats, now time.Time) []Metric {
	var all []Metric
	gauge := func(name, help string, value float64) {
		all = append(all, Metric{Name: "steadq_" + name, Help: help, Value: value})
	}
	counter := func(name, help string, value uint64) {
		all = append(all, Metric{Name: "steadq_" + name + "_total", Help: help, Counter: true, Value: float64(value)})
	}
	flag := func(name, help string, on bool) {
		if on {
			gauge(name, help, 1)
		} else {
			gauge(name, help, 0)
		}
	}
	timing := func(name, what string, t core.Timing) {
		counter(name+"_samples", "Measurements of "+what+".", t.Count)
		gauge(name+"_ewma_seconds", "Moving average of "+what+".", t.EWMA.Seconds())
		gauge(name+"_min_seconds", "Minimum of "+what+".", t.Min.Seconds())
		gauge(name+"_max_seconds", "Maximum of "+what+".", t.Max.Seconds())
	}

	for _, state := range States {
		count, age := s.Counts[state], time.Duration(0)
		if count.Jobs > 0 {
			age = max(0, now.Sub(count.Oldest)).Truncate(time.Second)
		}
		gauge(StateName(state)+"_objects", "Jobs in the "+state.String()+" state.", float64(count.Jobs))
		gauge(StateName(state)+"_oldest_age_seconds",
			"Time since the put of the oldest job in the "+state.String()+" state, or 0 if there is none.", age.Seconds())
	}
	gauge("urgent_jobs", "Ready jobs with a priority below 0.", float64(s.Urgent))
	gauge("blocked_by_limit_jobs", "Delayed jobs that wait for a slot.", float64(s.BlockedByLimit))
	gauge("blocked_by_group_jobs", "Delayed jobs that wait for a group.", float64(s.BlockedByGroup))
	gauge("blocked_by_order_jobs", "Delayed jobs that wait for an earlier one.", float64(s.BlockedByOrder))
	gauge("workers", "Live workers.", float64(s.Workers))
	gauge("idle_workers", "Live workers that hold no job.", float64(s.IdleWorkers))
	flag("paused", "1 if claims are stopped.", s.Paused)
	flag("draining", "1 if puts are refused.", s.Draining)
	flag("volatile", "1 if jobs do not survive a power cut.", s.Volatile)
	gauge("free_bytes", "Free space on the filesystem.", float64(s.FreeBytes))
	gauge("filesystem_bytes", "Size of the filesystem, or 0 if it has no limit.", float64(s.FilesystemBytes))
	gauge("free_inodes", "Free inodes, or -1 where the filesystem does not count them.", float64(s.FreeInodes))
	for _, status := range statuses {
		flag("health", "1 for the status that `steadq health` gives, and 0 for the others.", status == s.Health.Status)
		all[len(all)-1].Status = status
	}
	flag("needs_person", "1 if the status is one that lasts until somebody acts.", s.Health.NeedsPerson())

	counter("puts", "Jobs put.", s.Totals.Puts)
	counter("claims", "Leases taken.", s.Totals.Claims)
	counter("acks", "Jobs acknowledged.", s.Totals.Acks)
	counter("retries", "Jobs retried.", s.Totals.Retries)
	counter("renewals", "Leases renewed.", s.Totals.Renewals)
	counter("lease_timeouts", "Leases that expired.", s.Totals.LeaseTimeouts)
	counter("buries", "Jobs that died.", s.Totals.Buries)
	counter("removals", "Jobs removed, or moved to another queue.", s.Totals.Removals)
	counter("duplicates", "Puts that added nothing because of their key.", s.Totals.Duplicates)
	gauge("bury_ratio", "Share of finished jobs that died.", s.Totals.BuryRate())

	timing("processing", "the time from claim to ack", s.Processing)
	timing("processing_fast", "processing times under 100 ms", s.Fast)
	timing("processing_slow", "processing times from 100 ms", s.Slow)
	gauge("processing_p50_seconds", "Median of recent processing times.", s.P50.Seconds())
	gauge("processing_p95_seconds", "95th percentile of recent processing times.", s.P95.Seconds())
	gauge("processing_p99_seconds", "99th percentile of recent processing times.", s.P99.Seconds())
	timing("queue_time", "the time from due to claim", s.QueueTime)
	return append(all, Up(true))
}

// UsedBytes is not among those of [Of], since it needs [core.StatsOptions].Bytes.
func UsedBytes(s core.Stats) Metric {
	return Metric{Name: "steadq_used_bytes", Help: "Space that job files take.", Value: float64(s.UsedBytes)}
}

// QueueLabel returns the value of the queue label for a directory. A label must be UTF-8, so any
// other path is quoted as in Go.
func QueueLabel(dir string) string {
	if utf8.ValidString(dir) {
		return dir
	}
	return strconv.Quote(dir)
}
