package main

import (
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core"
)

const (
	historySpan = 15 * time.Minute
	// Totals are written in bursts, so a rate is taken over at least this long.
	rateSpan = 10 * time.Second
)

// A sample is what the charts keep of one reading of the statistics.
type sample struct {
	at                     time.Time
	ready, leased, delayed int64
	totals                 core.Totals
	averageWait, oldest    time.Duration
}

func sampleOf(s core.Stats, now time.Time) sample {
	ready := s.Counts[core.Ready]
	taken := sample{
		now, ready.Jobs, s.Counts[core.Leased].Jobs, s.Counts[core.Delayed].Jobs, s.Totals, s.QueueTime.EWMA, 0,
	}
	if ready.Jobs > 0 {
		taken.oldest = max(0, now.Sub(ready.Oldest))
	}
	return taken
}

type history struct {
	mu      sync.Mutex
	samples timeline
}

func (h *history) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(slices.DeleteFunc(h.samples, func(old sample) bool { return s.at.Sub(old.at) > historySpan }), s)
}

func (h *history) timeline() timeline {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.samples)
}

// A timeline holds samples, oldest first.
type timeline []sample

// before returns the latest sample that is at least span older than s, or else the first.
func (t timeline) before(s sample, span time.Duration) sample {
	return t[max(0, sort.Search(len(t), func(i int) bool { return s.at.Sub(t[i].at) < span })-1)]
}

// rate returns how much a total grew each second, up to s.
func (t timeline) rate(s sample, total func(core.Totals) uint64) float64 {
	from := t.before(s, rateSpan)
	if now, then := total(s.totals), total(from.totals); now > then { // damaged totals start again
		return float64(now-then) / s.at.Sub(from.at).Seconds()
	}
	return 0
}
