package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
)

func init() {
	register(&command{
		name: "admin", section: sectionOperate, summary: "Handle dead and quarantined files, receipts and the clock",
		help: "For dead and quarantined jobs, list, inspect, requeue and remove are shorter.\n" +
			"These forms keep scripts for the Rust SteadQ working, and can export a file.",
		examples: "steadq admin dead-list jobs",
	})
	for _, shelf := range []shelf{{"dead", "dead job", core.Dead}, {"quarantine", "quarantined file", core.Quarantine}} {
		registerAdmin(shelf.name+"-list", "", "List every "+shelf.noun, shelf.list)
		registerAdmin(shelf.name+"-inspect", " ID", "Show a "+shelf.noun, shelf.on(shelf.inspect))
		registerAdmin(shelf.name+"-export", " ID OUT", "Copy the whole of a "+shelf.noun+" to a new file",
			shelf.on(exportJob))
		registerAdmin(shelf.name+"-remove", " ID", "Delete a "+shelf.noun, shelf.on(removeJob))
	}
	registerAdmin("compact-receipts", "", "Drop the payloads of all receipts, and delete the old ones", compactReceipts)
	registerAdmin("reset-clock", "", "Repair the queue's time and its delays after the clock has jumped ahead", resetClock)
}

// adminAction gets the arguments after the queue.
type adminAction func(c *call, q *core.Queue, args []string) error

func registerAdmin(name, args, summary string, run adminAction) {
	example := strings.ReplaceAll(strings.ReplaceAll(args, "ID", "3fa9c2"), "OUT", "job.sqj")
	register(&command{
		name: "admin " + name, args: "QUEUE" + args, section: sectionOperate, summary: summary,
		examples: "steadq admin " + name + " jobs" + example,
		setup: func(*pflag.FlagSet) action {
			return func(c *call, args []string) error {
				q, err := c.open(args[0])
				if err != nil {
					return err
				}
				return run(c, q, args[1:])
			}
		},
	})
}

// shelf is a state in which jobs wait for an operator.
type shelf struct {
	name, noun string
	state      core.State
}

type shelvedJob struct {
	jobJSON
	QuarantineID string `json:"quarantine_id,omitzero"`
}

// shelved adds the id that a quarantined file goes by, since its contents may be anything.
func shelved(job core.Job) shelvedJob {
	if id, _, ok := names.ParseQuarantineFile(filepath.Base(job.Path)); ok {
		return shelvedJob{describeJob(job), id.String()}
	}
	return shelvedJob{jobJSON: describeJob(job)}
}

func deadLine(job core.Job) string {
	return fmt.Sprintf("gen=%d attempt=%d/%d %s", job.Generation, job.Attempt, job.MaxAttempts, job.Path)
}

func (s shelf) list(c *call, q *core.Queue, _ []string) error {
	for job, err := range q.Jobs(context.Background(), &core.Filter{States: []core.State{s.state}}) {
		if j := shelved(job); err == nil && s.state == core.Dead {
			err = c.result(j, "%s %s", job.ID, deadLine(job))
		} else if err == nil {
			err = c.result(j, "%s reason=0x%04x %s", j.QuarantineID, uint16(job.QuarantineReason), job.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// on finds the job that the first argument names.
func (s shelf) on(do func(c *call, q *core.Queue, job core.Job, args []string) error) adminAction {
	return func(c *call, q *core.Queue, args []string) error {
		part := strings.ToLower(strings.TrimSpace(args[0]))
		fits := func(id string) bool {
			return part != "" && (strings.HasPrefix(id, part) || strings.HasSuffix(id, part))
		}
		var found []core.Job
		for job, err := range q.Jobs(context.Background(), &core.Filter{States: []core.State{s.state}}) {
			if err != nil {
				return err
			} else if fits(job.ID.String()) || fits(shelved(job).QuarantineID) {
				found = append(found, job)
			}
		}
		if len(found) == 0 {
			return invalidf("no %s has an id that begins or ends with %q; `steadq admin %s-list` lists them",
				s.noun, args[0], s.name)
		} else if len(found) > 1 {
			return invalidf("%q fits %s; give more digits", args[0], display.Plural(len(found), s.noun))
		}
		return do(c, q, found[0], args[1:])
	}
}

func (s shelf) inspect(c *call, q *core.Queue, job core.Job, _ []string) error {
	j := shelved(job)
	if s.state == core.Dead {
		return c.result(j, "%s", deadLine(job))
	}
	info, err := os.Lstat(q.Dir() + "/" + job.Path)
	if err != nil {
		return err
	}
	return c.result(j, "quarantine_id=%s reason=0x%04x path=%s size=%d",
		j.QuarantineID, uint16(job.QuarantineReason), job.Path, info.Size())
}

func exportJob(c *call, q *core.Queue, job core.Job, args []string) error {
	out, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return invalidf("%s exists already; name a new file", args[0])
	} else if err != nil {
		return err
	}
	if err = q.Export(job, out); err == nil {
		err = out.Sync()
	}
	if err = errors.Join(err, out.Close()); err != nil {
		_ = os.Remove(args[0]) // half a job is worse than none
		return err
	}
	return c.report(shelved(job), "exported to %s", args[0])
}

func removeJob(c *call, q *core.Queue, job core.Job, _ []string) error {
	if results, _ := q.RemoveJobs(context.Background(), []core.Job{job}); results[0].Err != nil {
		return results[0].Err
	}
	c.committed = true
	return c.report(shelved(job), "removed %s", job.Path)
}

type compaction struct {
	Compacted int `json:"compacted"`
	Expired   int `json:"expired"`
}

func compactReceipts(c *call, q *core.Queue, _ []string) error {
	report, err := q.CompactReceipts(context.Background())
	if err != nil {
		err = withExitCode(exitIO, fmt.Errorf("recovery errors: %w", err)) // as recover does
	}
	return errors.Join(err, c.report(compaction{report.Compacted, report.Expired},
		"compacted: %d expired: %d", report.Compacted, report.Expired))
}

type clockReset struct {
	AheadSeconds float64 `json:"ahead_seconds"`
	Rescheduled  int     `json:"rescheduled"`
}

func resetClock(c *call, q *core.Queue, _ []string) error {
	reset, err := q.ResetClock(context.Background())
	if err != nil {
		return fmt.Errorf("%w; run this command again to finish the repair", err)
	}
	c.committed = true
	return c.report(clockReset{reset.Ahead.Seconds(), reset.Rescheduled}, "the queue's time was %s ahead; rescheduled %s",
		display.Duration(reset.Ahead), display.Plural(reset.Rescheduled, "job"))
}
