package main

import (
	"fmt"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// A tone is a CSS class.
type tone string

const (
	calm    tone = "calm"
	good    tone = "good"
	warning tone = "warning"
)

// A verdict answers "is it keeping up?".
type verdict struct {
	Tone           tone
	Headline, More string
}

func judge(s core.Stats, t timeline) verdict {
	const (
		trendSpan = time.Minute
		shortWait = 5 * time.Second
	)
	now := t[len(t)-1]
	then := t.before(now, trendSpan)
	// A consumer that only leases and acks is no registered worker, but its claims show.
	claiming := now.totals.Claims > then.totals.Claims
	span, growth := now.at.Sub(then.at), now.ready-then.ready
	switch {
	case s.Paused:
		return verdict{warning, "Paused", "No job is claimed until you resume."}
	case now.ready == 0 && now.leased == 0 && !claiming:
		return verdict{calm, "Idle", "No job is ready."}
	case s.Workers == 0 && now.leased == 0 && !claiming:
		return verdict{warning, "Nobody is working", "Jobs are ready, and there is no worker."}
	case s.Workers == 0 && !claiming && now.totals.Renewals <= then.totals.Renewals:
		return verdict{warning, "No live worker",
			"Jobs are held by a worker that has died, or by a program that only leases."}
	case now.oldest < shortWait:
		return verdict{good, "Keeping up", "Jobs start soon after they are put."}
	case span < rateSpan:
		return verdict{calm, "Working", "The trend shows in a few seconds."}
	case growth > 0:
		perMinute := max(1, int64(float64(growth)/span.Minutes()))
		return verdict{warning, "Falling behind", fmt.Sprintf("The backlog grows by %s a minute.", count(perMinute))}
	case growth < 0:
		left := time.Duration(span.Seconds()*float64(now.ready)/float64(-growth)+1) * time.Second
		return verdict{good, "Catching up", fmt.Sprintf("At this rate the backlog is gone in %s.", display.Duration(left))}
	case claiming:
		return verdict{calm, "Holding steady", "The backlog neither grows nor shrinks."}
	}
	return verdict{warning, "Not moving", fmt.Sprintf("No job was claimed in the last %s.", display.Duration(span))}
}
