package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "remove",
		args:    "QUEUE [ID...]",
		section: sectionOperate,
		summary: "Delete jobs",
		help: `It deletes the given jobs, or the ready, delayed and dead ones that --filter and
--meta select, and frees their keys and their places in groups. A leased job has
to be cancelled or released first. If only some are deleted it exits 2.`,
		examples: "steadq remove jobs 3fa9c2\nsteadq remove jobs --filter customer=42",
		setup:    setupRemove,
	})
	register(&command{
		name:     "purge",
		args:     "QUEUE",
		section:  sectionOperate,
		summary:  "Delete all jobs in a state",
		help:     `On a terminal it asks first. Anywhere else it needs --yes.`,
		examples: "steadq purge jobs --state dead --older-than 30d --yes",
		setup:    setupPurge,
	})
}

func removeListed(q *core.Queue) func([]core.Job) []core.Result {
	return func(jobs []core.Job) []core.Result {
		results, _ := q.RemoveJobs(context.Background(), jobs)
		return results
	}
}

func setupRemove(flags *pflag.FlagSet) action {
	filter := core.Filter{States: []core.State{core.Ready, core.Delayed, core.Dead}}
	filterVars(flags, &filter)
	ticketOutFlag(flags)
	return func(c *call, args []string) error {
		filtered := filter.Contains != "" || len(filter.Metadata) > 0
		if filtered == (len(args) > 1) {
			return usageErrorf("give either ids, or a --filter or --meta that is not empty")
		}
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		b := bulk{c: c, verb: "removed"}
		if filtered {
			return b.eachListed(q, filter, nil, removeListed(q))
		}
		return b.eachID(q, args[1:], func(id core.JobID) (changedJob, error) {
			return changedJob{JobID: id}, q.Remove(context.Background(), id)
		})
	}
}

func setupPurge(flags *pflag.FlagSet) action {
	var filter core.Filter
	var age time.Duration
	statesVar(flags, &filter.States, "the `STATE` to empty; may be repeated")
	durationVar(flags, &age, "older-than", 0, "only jobs that were put longer ago than this")
	yes := flags.Bool("yes", false, "do not ask")
	ticketOutFlag(flags)
	return func(c *call, args []string) error {
		if len(filter.States) == 0 {
			return usageErrorf("say which jobs to delete with --state")
		} else if slices.Contains(filter.States, core.Leased) {
			return invalidf("leased jobs cannot be purged; `steadq release` them first")
		}
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		before := time.Now().Add(-age)
		wanted := func(job core.Job) bool { return age == 0 || putTime(job).Before(before) }
		if !*yes {
			if err := c.confirmPurge(q, filter, wanted); errors.Is(err, errNothingToPurge) {
				return c.report(jobCount{}, "removed 0 jobs")
			} else if err != nil {
				return err
			}
		}
		b := bulk{c: c, verb: "removed", quiet: true}
		return b.eachListed(q, filter, wanted, removeListed(q))
	}
}

// putTime falls back on the id for a job that has lost its header.
func putTime(job core.Job) time.Time {
	if _, micro, ordered := job.ID.Order(); job.Created.IsZero() && ordered {
		return time.UnixMicro(int64(micro))
	}
	return job.Created
}

var errNothingToPurge = errors.New("nothing to purge")

func (c *call) confirmPurge(q *core.Queue, filter core.Filter, wanted func(core.Job) bool) error {
	if !isTerminal(os.Stdin) {
		return invalidf("nothing was deleted: there is no terminal to ask on, so add --yes")
	}
	n := 0
	for job, err := range q.Jobs(context.Background(), &filter) {
		if err != nil {
			return err
		} else if wanted(job) {
			n++
		}
	}
	if n == 0 {
		return errNothingToPurge
	}
	fmt.Fprintf(os.Stderr, "Delete %s from %s for good? [y/N] ", display.Plural(n, "job"), display.Escape(q.Dir()))
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr) // Ctrl-D leaves the cursor after the question
	}
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return invalidf("nothing was deleted")
	}
	return nil
}
