package core

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/counters"
	"github.com/steadq-go/steadq/core/internal/query"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/rules/limits"
	"github.com/steadq-go/steadq/core/internal/rules/sequence"
)

// Stats is a queue at a glance. Totals and timings come from every process that uses this library.
// They are advisory: they lag by a moment, can miss what a killed process did last, and start again
// if their file is damaged.
type Stats struct {
	Health Health

	Counts         Counts
	Urgent         int64 // ready jobs with a priority below 0
	BlockedByLimit int64 // delayed jobs that wait for a slot
	BlockedByGroup int64 // delayed jobs that wait for a group
	BlockedByOrder int64 // delayed jobs that wait for an earlier one with their order key

	Workers, IdleWorkers       int
	Paused, Draining, Volatile bool
	FreeBytes                  uint64
	FilesystemBytes            uint64 // 0 where the filesystem has no limit
	FreeInodes                 int64  // -1 where the filesystem does not count them
	UsedBytes                  int64  // only with [StatsOptions.Bytes]

	Totals Totals
	// Processing is from claim to ack. Fast is the part of it under 100 ms, and Slow the rest.
	Processing, Fast, Slow Timing
	// P50, P95 and P99 are of the last 1,000 slow processing times, or of the fast ones if there is none.
	P50, P95, P99 time.Duration
	// QueueTime is from when a job was due to its claim.
	QueueTime Timing
}

// Totals counts what has been committed.
type Totals struct {
	Puts, Claims, Acks, Retries, Renewals uint64
	LeaseTimeouts                         uint64
	Buries                                uint64 // jobs that died, for any reason
	Removals                              uint64 // moves to another queue included
	Duplicates                            uint64 // puts that added nothing because of their key
}

// BuryRate returns the share of finished jobs that died, from 0 to 1.
func (t Totals) BuryRate() float64 { return float64(t.Buries) / float64(max(t.Acks+t.Buries, 1)) }

// Timing sums up durations.
type Timing struct {
	Count    uint64
	EWMA     time.Duration // a moving average in which the newest weighs 0.1
	Min, Max time.Duration
}

func timingOf(s counters.Series) Timing {
	return Timing{s.Count, time.Duration(s.Average), s.Min, s.Max}
}

// StatsOptions configures [Queue.Stats]. The zero value, or nil, is the default.
type StatsOptions struct {
	// Bytes also adds up the blocks that job files take, which needs a stat of each.
	Bytes bool
}

// Stats reads the names of all jobs, as [Queue.Counts] does.
func (q *Queue) Stats(ctx context.Context, options *StatsOptions) (Stats, error) {
	return call(q, func() (stats Stats, err error) {
		for _, add := range []func(*Stats) error{q.addCondition, q.addWorkers, q.addFigures} {
			if err := add(&stats); err != nil {
				return Stats{}, err
			}
		}
		census, err := query.TakeCensus(ctx, q.dir, orZero(options).Bytes)
		if err != nil {
			return Stats{}, err
		}
		stats.Counts, stats.Urgent, stats.UsedBytes = countsOf(census), census.Urgent, census.UsedBytes
		parked, err := q.engine.Rules.CountByKind(census.Parked)
		stats.BlockedByLimit, stats.BlockedByGroup = parked[limits.Kind], parked[groups.Kind]
		stats.BlockedByOrder = parked[sequence.Kind]
		if err == nil {
			stats.Health, err = q.judge(ctx, census, stats)
		}
		return stats, err
	})
}

func (q *Queue) addCondition(stats *Stats) error {
	current, err := q.dir.Settings.Get()
	if err != nil {
		return err
	}
	stats.Paused, stats.Draining, stats.Volatile = current.Paused(q.dir.Sys.Now()), current.Draining, current.Volatile
	filesystem, err := q.dir.Filesystem()
	stats.FreeBytes, stats.FreeInodes = filesystem.FreeBytes, int64(filesystem.FreeInodes)
	stats.FilesystemBytes = filesystem.Bytes
	if filesystem.Inodes == 0 {
		stats.FreeInodes = -1
	}
	return err
}

func (q *Queue) addWorkers(stats *Stats) error {
	workers, err := q.Workers()
	for _, worker := range workers {
		stats.Workers++
		if len(worker.Jobs)+worker.JobsElsewhere == 0 {
			stats.IdleWorkers++
		}
	}
	return err
}

func (q *Queue) addFigures(stats *Stats) error {
	f, err := q.dir.Counters.Read()
	n := f.Totals
	stats.Totals = Totals{
		Puts: n[counters.Puts], Claims: n[counters.Claims], Acks: n[counters.Acks], Retries: n[counters.Retries],
		Renewals: n[counters.Renewals], LeaseTimeouts: n[counters.Timeouts], Buries: n[counters.Buries],
		Removals: n[counters.Removals], Duplicates: n[counters.Duplicates],
	}
	stats.Processing, stats.Fast, stats.Slow = timingOf(f.Processing), timingOf(f.Fast.Series), timingOf(f.Slow.Series)
	stats.P50, stats.P95, stats.P99 = f.Percentiles()
	stats.QueueTime = timingOf(f.Waiting)
	return err
}
