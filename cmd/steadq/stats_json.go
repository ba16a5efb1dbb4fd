package main

import (
	"time"

	"github.com/steadq-go/steadq/core"
)

type statsJSON struct {
	Queue      string     `json:"queue,omitzero"`
	Dead       stateStats `json:"dead"`
	Delayed    stateStats `json:"delayed"`
	Leased     stateStats `json:"leased"`
	Quarantine stateStats `json:"quarantine"`
	Ready      stateStats `json:"ready"`
	Receipts   stateStats `json:"receipts"`

	Paused         bool   `json:"paused"`
	Draining       bool   `json:"draining"`
	Volatile       bool   `json:"volatile"`
	Urgent         int64  `json:"urgent"`
	BlockedByLimit int64  `json:"blocked_by_limit"`
	BlockedByGroup int64  `json:"blocked_by_group"`
	BlockedByOrder int64  `json:"blocked_by_order"`
	Workers        int    `json:"workers"`
	IdleWorkers    int    `json:"idle_workers"`
	FreeBytes      uint64 `json:"free_bytes"`
	FreeInodes     *int64 `json:"free_inodes"` // nil where the filesystem does not count them
	UsedBytes      *int64 `json:"used_bytes,omitempty"`

	Totals     totalsJSON     `json:"totals"`
	BuryRate   float64        `json:"bury_rate"`
	Processing processingJSON `json:"processing_time"`
	QueueTime  timingJSON     `json:"queue_time"`
}

type stateStats struct {
	Objects          int64  `json:"objects"`
	OldestAgeSeconds *int64 `json:"oldest_age_seconds"` // nil if there are none
}

type totalsJSON struct {
	Puts          uint64 `json:"puts"`
	Claims        uint64 `json:"claims"`
	Acks          uint64 `json:"acks"`
	Retries       uint64 `json:"retries"`
	Renewals      uint64 `json:"renewals"`
	LeaseTimeouts uint64 `json:"lease_timeouts"`
	Buries        uint64 `json:"buries"`
	Removals      uint64 `json:"removals"`
	Duplicates    uint64 `json:"duplicates"`
}

type timingJSON struct {
	Count uint64  `json:"count"`
	EWMA  float64 `json:"ewma_seconds"`
	Min   float64 `json:"min_seconds"`
	Max   float64 `json:"max_seconds"`
}

type processingJSON struct {
	timingJSON
	P50  float64    `json:"p50_seconds"`
	P95  float64    `json:"p95_seconds"`
	P99  float64    `json:"p99_seconds"`
	Fast timingJSON `json:"fast"`
	Slow timingJSON `json:"slow"`
}

func describeTiming(t core.Timing) timingJSON {
	return timingJSON{t.Count, t.EWMA.Seconds(), t.Min.Seconds(), t.Max.Seconds()}
}

func (r statsReport) state(state core.State) stateStats {
	count := r.Counts[state]
	if count.Jobs == 0 {
		return stateStats{}
	}
	return stateStats{count.Jobs, new(max(0, int64(time.Since(count.Oldest)/time.Second)))}
}

func (r statsReport) asJSON() statsJSON {
	j := statsJSON{
		Queue: r.name,
		Dead:  r.state(core.Dead), Delayed: r.state(core.Delayed), Leased: r.state(core.Leased),
		Quarantine: r.state(core.Quarantine), Ready: r.state(core.Ready), Receipts: r.state(core.Receipt),
		Paused: r.Paused, Draining: r.Draining, Volatile: r.Volatile,
		Urgent: r.Urgent, BlockedByLimit: r.BlockedByLimit, BlockedByGroup: r.BlockedByGroup,
		BlockedByOrder: r.BlockedByOrder,
		Workers:        r.Workers, IdleWorkers: r.IdleWorkers, FreeBytes: r.FreeBytes,
		Totals: totalsJSON(r.Totals), BuryRate: r.Totals.BuryRate(), QueueTime: describeTiming(r.QueueTime),
		Processing: processingJSON{
			describeTiming(r.Processing), r.P50.Seconds(), r.P95.Seconds(), r.P99.Seconds(),
			describeTiming(r.Fast), describeTiming(r.Slow),
		},
	}
	if r.FreeInodes >= 0 {
		j.FreeInodes = &r.FreeInodes
	}
	if r.options.Bytes {
		j.UsedBytes = &r.UsedBytes
	}
	return j
}
