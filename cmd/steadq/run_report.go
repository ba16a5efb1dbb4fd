package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// namedFailures is how many failed items a summary names, unless it is JSON.
const namedFailures = 100

func (s *runSession) showsBar() bool {
	return !s.flags.work.quiet && !s.c.json && s.c.stderr.isTerminal() && os.Getenv("TERM") != "dumb"
}

// drawProgress keeps the bar up to date until ctx ends. The total is negative while it is not known.
func (s *runSession) drawProgress(ctx context.Context, total func() int) {
	s.worker.report.drawBar(ctx, time.Now(), func(workTally) int {
		if total := total(); total >= 0 {
			return s.items.Left(total)
		}
		return -1
	})
}

// runSummary counts the items of the input, but Failed is for the whole folder.
type runSummary struct {
	Event      string    `json:"event"`
	Time       time.Time `json:"time"`
	Seconds    float64   `json:"seconds"`
	Done       int       `json:"done"`
	Ran        int       `json:"ran"` // of those, by this process
	Failed     int       `json:"failed"`
	Unfinished int       `json:"unfinished"`
	Stopped    bool      `json:"stopped"`
}

type failedItem struct {
	Event string     `json:"event"`
	Item  string     `json:"item"`
	JobID core.JobID `json:"job_id"`
	Error string     `json:"error"`
}

// summarize names the failed items, and returns the run's result.
func (s *runSession) summarize(finished bool) error {
	tally := s.items.Tally()
	summary := runSummary{
		Event: "summary", Time: time.Now().UTC(), Seconds: time.Since(s.began).Seconds(),
		Done: tally.Done, Ran: s.worker.report.tally().Acked, Unfinished: tally.Unfinished, Stopped: !finished,
	}
	var err error
	if summary.Failed, err = s.nameFailures(); err != nil {
		return err
	}
	good := finished && summary.Failed+summary.Unfinished == 0
	if s.c.json {
		_ = s.c.printJSON(summary) // finish reports a failure
	} else if !good || !s.flags.work.quiet {
		s.printSummary(summary)
	}
	if !good {
		return withExitCode(exitNotCommitted, nil)
	}
	return nil
}

func (s *runSession) nameFailures() (count int, err error) {
	for failure, err := range s.items.Failures(context.Background()) {
		if err != nil {
			return count, err
		}
		count++
		if count > namedFailures && !s.c.json {
			continue
		}
		why := cmp.Or(lastFailure(s.q, failure.Job.ID), failure.Job.DeadReason.String())
		if s.c.json {
			_ = s.c.printJSON(failedItem{"failed", failure.Item, failure.Job.ID, why}) // as above
		} else {
			line := fmt.Sprintf("failed: %s: %s (job %s)", showEdges(failure.Item), why, failure.Job.ID)
			s.worker.report.screen.Println(line)
		}
	}
	return count, nil
}

// showEdges quotes an item that begins or ends in white space, which is easy to miss and often why it failed.
func showEdges(item string) string {
	if strings.TrimSpace(item) != item {
		return `"` + item + `"`
	}
	return item
}

func (s *runSession) printSummary(summary runSummary) {
	say, dir := s.worker.report.screen.Println, shellWord(s.q.Dir())
	if summary.Failed > namedFailures {
		say(fmt.Sprintf("and %d more; see: steadq list %s --state dead", summary.Failed-namedFailures, dir))
	}
	counts := []string{fmt.Sprintf("%d done", summary.Done), fmt.Sprintf("%d failed", summary.Failed)}
	if others := summary.Done - summary.Ran; others > 0 {
		counts[0] += fmt.Sprintf(" (%d by an earlier or another run)", others)
	}
	if summary.Unfinished > 0 {
		counts = append(counts, fmt.Sprintf("%d not done", summary.Unfinished))
	}
	ending := "finished in"
	if summary.Stopped {
		ending = "stopped after"
	}
	say(fmt.Sprintf("%s %s: %s", ending, display.Duration(time.Since(s.began)), strings.Join(counts, ", ")))
	if summary.Stopped || summary.Unfinished > 0 {
		say("The same line carries on from here.")
	}
	if summary.Failed > 0 {
		say(fmt.Sprintf("Add --retry-failed to try again what failed. For a job's output: steadq log %s JOB", dir))
	}
}
