package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// drawProgress keeps the bar up to date until ctx ends.
func (r *workReport) drawProgress(ctx context.Context) {
	var total atomic.Int64
	total.Store(-1)
	var counting sync.WaitGroup
	defer counting.Wait()
	// Counting the jobs that a filter selects would mean reading them all.
	if o := &r.flags.options; o.Contains == "" && len(o.Metadata) == 0 {
		counting.Go(func() { r.countJobs(ctx, &total) })
	}
	r.drawBar(ctx, r.began, func(t workTally) int {
		if total := int(total.Load()); total >= 0 {
			return max(total-t.Acked-t.Dead, 0)
		}
		return -1
	})
}

// drawBar asks left how many jobs are to come, which is negative if that is not known.
func (r *workReport) drawBar(ctx context.Context, began time.Time, left func(workTally) int) {
	defer r.screen.SetBar("")
	for ticks := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		t := r.tally()
		p := progress{acked: t.Acked, dead: t.Dead, left: left(t), elapsed: time.Since(began)}
		r.screen.SetBar(p.render(terminalColumns()))
	}
}

func terminalColumns() int {
	if size, err := unix.IoctlGetWinsize(int(os.Stderr.Fd()), unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return int(size.Col)
	}
	return 80
}

// countJobs estimates how many jobs this run will have finished, in at most a twentieth of the time.
func (r *workReport) countJobs(ctx context.Context, total *atomic.Int64) {
	for ctx.Err() == nil {
		begun, t := time.Now(), r.tally()
		var active, delayed int64
		for _, q := range r.queues {
			counts, _ := q.Counts(ctx) // the loop reports a queue's trouble
			active += counts[core.Ready].Jobs + counts[core.Leased].Jobs
			delayed += counts[core.Delayed].Jobs
		}
		estimate := int64(t.Acked+t.Dead) + active + min(delayed, int64(t.Retried+t.Snoozed)) // the others wait on
		if limit := r.flags.options.MaxJobs; limit > 0 {
			estimate = min(estimate, int64(limit-t.Retried-t.Snoozed))
		}
		total.Store(estimate)
		select {
		case <-ctx.Done():
		case <-time.After(max(time.Second, 20*time.Since(begun))):
		}
	}
}

// progress is how far a worker has come through a backlog.
type progress struct {
	acked, dead int
	left        int // negative when it is not known
	elapsed     time.Duration
}

const barWidth = 24

// render draws p in fewer than columns characters, since a line that wraps cannot be erased.
func (p progress) render(columns int) string {
	done := p.acked + p.dead
	rate := float64(done) / max(p.elapsed, time.Millisecond).Seconds()
	line := fmt.Sprintf("%d done", done)
	if total := done + p.left; p.left >= 0 && total > 0 {
		filled := barWidth * done / total
		line = fmt.Sprintf("[%s%s] %d/%d", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), done, total)
	}
	if done > 0 {
		line += "  " + formatRate(rate)
		if p.left > 0 {
			line += "  " + display.Duration(seconds(uint64(float64(p.left)/rate+1))) + " left"
		}
	}
	if p.dead > 0 {
		line += fmt.Sprintf("  %d dead", p.dead)
	}
	return line[:min(len(line), max(columns-1, 0))]
}

func formatRate(perSecond float64) string {
	switch {
	case perSecond >= 100:
		return fmt.Sprintf("%.0f/s", perSecond)
	case perSecond >= 1:
		return fmt.Sprintf("%.1f/s", perSecond)
	case perSecond >= 1.0/60:
		return fmt.Sprintf("%.1f/min", perSecond*60)
	}
	return fmt.Sprintf("%.1f/h", perSecond*3600)
}
