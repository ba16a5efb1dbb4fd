package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "progress",
		args:    "FRACTION [TEXT]",
		section: sectionRun,
		summary: "Say, from inside a job, how far it has got",
		help: `FRACTION is from 0 to 1, or a percentage such as 40%, or a count such as 2/5.
TEXT has up to 1,024 bytes. "workers", "inspect" and "wait" show the last report
while the attempt runs. It is advisory: it is never synced, and is dropped if
the disk is full.

The job is the one that STEADQ_QUEUE, STEADQ_JOB_ID and STEADQ_ATTEMPT name.`,
		examples: `steadq progress 0.4 "encoding audio"`,
		setup:    func(*pflag.FlagSet) action { return runProgress },
	})
}

func runProgress(c *call, args []string) error {
	fraction, ok := parseFraction(args[0])
	if !ok {
		return invalidf("%q is no fraction; write it as 0.4, 40%% or 2/5", args[0])
	}
	dir := os.Getenv("STEADQ_QUEUE")
	id, badID := core.ParseJobID(os.Getenv("STEADQ_JOB_ID"))
	attempt, badAttempt := strconv.ParseUint(os.Getenv("STEADQ_ATTEMPT"), 10, 32)
	if dir == "" || badID != nil || badAttempt != nil {
		return invalidf("this is for a job's command to call: it needs STEADQ_QUEUE, STEADQ_JOB_ID and STEADQ_ATTEMPT")
	}
	q, err := c.open(dir)
	if err != nil {
		return err
	}
	return q.SetProgress(id, uint32(attempt), fraction, strings.Join(args[1:], ""))
}

func parseFraction(text string) (float64, bool) {
	part, whole, isCount := strings.Cut(strings.TrimSpace(text), "/")
	if percent, isPercent := strings.CutSuffix(part, "%"); isPercent && !isCount {
		part, whole = percent, "100"
	} else if !isCount {
		whole = "1"
	}
	n, badPart := strconv.ParseFloat(part, 64)
	of, badWhole := strconv.ParseFloat(whole, 64)
	return n / of, badPart == nil && badWhole == nil
}

// progressJSON is left out if it is zero.
type progressJSON struct {
	Fraction float64   `json:"fraction"`
	Text     string    `json:"text,omitzero"`
	Updated  time.Time `json:"updated"`
}

func describeProgress(p core.Progress) progressJSON {
	return progressJSON{p.Fraction, p.Text, p.Updated.UTC()}
}

// progressFields returns what a job's line gains, with a space before it, or "".
func progressFields(p core.Progress) string {
	if p.Updated.IsZero() {
		return ""
	}
	fields := fmt.Sprintf(" progress=%d%%", int(p.Fraction*100+1e-9)) // 100% only at the very end
	if p.Text != "" {
		fields += ` "` + display.Escape(p.Text) + `"`
	}
	return fields
}

// showProgress reports on stderr how far the wanted jobs have got, until the function that it returns is called.
// A terminal gets one line that changes, and anything else a line for each change, at most once a second.
func showProgress(c *call, q *core.Queue, wanted func(core.JobID) bool) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	showing.Go(func() { watchProgress(ctx, c, q, wanted) })
	return func() {
		cancel()
		showing.Wait()
	}
}

func watchProgress(ctx context.Context, c *call, q *core.Queue, wanted func(core.JobID) bool) {
	line, pause := newProgressLine(c), time.Second
	defer line.clear()
	if line.terminal {
		pause = progressInterval
	}
	var before []string
	for {
		reports := progressReports(q, wanted)
		if len(reports) == 0 {
			line.clear()
		} else {
			line.update(func() string { return fitTerminal(reports[0]) })
		}
		for _, report := range reports {
			if !line.terminal && !slices.Contains(before, report) {
				c.remarkf("%s", report)
			}
		}
		before = reports
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// memberOf is asked only of a job that has reported progress.
func memberOf(q *core.Queue, group string) func(core.JobID) bool {
	return func(id core.JobID) bool {
		job, _ := q.Inspect(context.Background(), id) // one that has gone is no member
		return job.Group == group
	}
}

func progressReports(q *core.Queue, wanted func(core.JobID) bool) (reports []string) {
	workers, _ := q.Workers() // the wait itself reports any trouble
	for _, worker := range workers {
		for _, job := range worker.Jobs {
			if fields := progressFields(job.Progress); fields != "" && wanted(job.ID) {
				reports = append(reports, job.ID.String()+fields)
			}
		}
	}
	return reports
}

// fitTerminal cuts a line short, since one that wraps cannot be erased. It counts bytes, of which a wide character
// has more than it has columns.
func fitTerminal(line string) string {
	return strings.ToValidUTF8(line[:min(len(line), terminalColumns()-1)], "")
}
