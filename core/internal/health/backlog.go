package health

import (
	"fmt"
	"time"
)

const (
	// The backlog is watched over trendSpan, or longer if fewer than enough jobs finish in that time.
	trendSpan = 2 * time.Minute
	// A queue whose jobs wait less than shortWait is not behind, nor one that grew by less than minGrowth.
	shortWait = 5 * time.Second
	minGrowth = 5
	// A burst of puts is over when the backlog has not grown for this long.
	burstEnd = 2 * time.Second
)

// backlog says whether the workers gain on the jobs that wait.
func backlog(f Facts) (Verdict, bool) {
	if f.Waiting == 0 || f.RateLimited || len(f.Trend) == 0 || f.Now.Sub(f.WaitingSince) < burstEnd {
		return Verdict{}, false
	}
	start := f.Now.Add(-trendSpan)
	if slow := f.Trend.covering(enough, outcomes)[0].At; slow.Before(start) {
		start = slow
	}
	if f.WaitingSince.After(start) { // what came before is no part of this backlog
		start = f.WaitingSince
	}
	t := f.Trend.from(start)
	span := f.Now.Sub(t[0].At)

	// One burst of puts is a backlog to work off, and says nothing of whether the workers keep up.
	growth, since := t.rise(unfinished), t
	if burst, end := t.largestBurst(); f.Now.Sub(t[end].At) >= burstEnd {
		growth, since = growth-burst, t[end:]
	}
	switch growth = min(growth, f.Waiting); { // the rest of what was put is not due yet
	case growth >= minGrowth && span >= shortWait:
		reason := fmt.Sprintf("The backlog grew by %d or more in %s, to %s.", growth, rounded(span), plural(f.Waiting, "job"))
		return Verdict{Behind, reason, "Add workers, raise their concurrency, or put fewer jobs."}, true
	case growth < 0 && since.rise(unfinished) < 0:
		return Verdict{Status: Draining, Reason: fmt.Sprintf("The backlog shrinks. At this rate %s will be done in %s.",
			plural(f.Waiting, "job"), since.timeToClear(f.Waiting))}, true
	}
	return Verdict{}, false
}

// largestBurst returns the greatest unbroken growth of the backlog, and the index at which it ends.
func (t Trend) largestBurst() (size int64, end int) {
	var run int64
	for i := 1; i < len(t); i++ {
		step := t[i-1 : i+1].rise(unfinished)
		run += step
		if step <= 0 {
			run = 0
		}
		if run > size {
			size, end = run, i
		}
	}
	return size, end
}

// timeToClear needs a trend over which the backlog fell. It leaves out the time before the work began.
func (t Trend) timeToClear(jobs int64) time.Duration {
	const longest = 100 * 365 * 24 * time.Hour
	for unfinished(t[1]) == unfinished(t[0]) {
		t = t[1:]
	}
	each := float64(t[len(t)-1].At.Sub(t[0].At)) / float64(-t.rise(unfinished))
	return max(time.Second, rounded(time.Duration(min(each*float64(jobs), float64(longest)))))
}
