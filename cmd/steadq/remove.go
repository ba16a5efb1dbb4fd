package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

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
		help: `It deletes the given jobs, or those that the selectors choose, as in "steadq
list", and frees their keys and their places in groups. A leased job has to be
cancelled or released first. If only some are deleted it exits 2.

Jobs that wait for a group or a slot go before those that they wait for, so none
of them runs meanwhile, even if the command is killed. The same goes for purge.`,
		examples: "steadq remove jobs 3fa9c2\nsteadq remove jobs --filter customer=42",
		setup:    setupRemove,
	})
	register(&command{
		name:    "purge",
		args:    "QUEUE",
		section: sectionOperate,
		summary: "Delete many jobs, after asking",
		help: `It deletes the jobs that the selectors choose, as in "steadq list", and prints
how many. On a terminal it asks first. Anywhere else it needs --yes.`,
		examples: "steadq purge jobs --state dead --older-than 30d --yes",
		setup:    setupPurge,
	})
}

func newRemovalSelector(flags *pflag.FlagSet) *selector {
	return newSelector(flags, core.Ready, core.Delayed, core.Dead)
}

// checkForRemoval does not let an age alone choose, which would delete waiting jobs along with the dead.
func (s *selector) checkForRemoval() error {
	if !slices.ContainsFunc([]string{"state", "filter", "meta"}, s.flags.Changed) {
		return usageErrorf("say which jobs to delete with --state, --filter or --meta")
	}
	return s.checkForChange()
}

func setupRemove(flags *pflag.FlagSet) action {
	selected := newRemovalSelector(flags)
	ticketOutFlag(flags)
	return func(c *call, args []string) error {
		if selected.given() == (len(args) > 1) {
			return usageErrorf("give either ids, or selectors such as --filter and --meta")
		}
		if err := selected.checkForRemoval(); selected.given() && err != nil {
			return err
		}
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		b := bulk{c: c, verb: "removed"}
		if selected.given() {
			return b.removeSelected(q, selected)
		}
		return b.removeIDs(q, args[1:])
	}
}

// Every removal deletes the jobs that wait in one call, before any other, so that it sets none of them free.

func (b *bulk) removeIDs(q *core.Queue, texts []string) error {
	ids, err := findIDs(q, texts)
	if err != nil {
		return err
	}
	var waiters []core.Job
	for _, id := range ids {
		if job, _ := q.Inspect(context.Background(), id); job.Waits() { // Remove meets any error again
			waiters = append(waiters, job)
		}
	}
	results, _ := q.RemoveJobs(context.Background(), waiters)
	outcomes := map[core.JobID]error{}
	for _, result := range results {
		if !errors.Is(result.Err, core.ErrNotFound) {
			outcomes[result.ID] = result.Err
		}
	}
	for _, id := range ids {
		err, tried := outcomes[id]
		if !tried {
			err = q.Remove(context.Background(), id)
		}
		delete(outcomes, id)
		b.note(changedJob{JobID: id}, err)
	}
	return b.outcome()
}

func (b *bulk) removeSelected(q *core.Queue, selected *selector) error {
	remove := func(jobs []core.Job) []core.Result {
		results, _ := q.RemoveJobs(context.Background(), jobs)
		return results
	}
	release, _ := q.MinRelease() // the removal reports a failure
	mayWait := slices.DeleteFunc(slices.Clone(selected.states()), func(state core.State) bool {
		return state != core.Delayed && (state != core.Ready || release < 2) // a ready job waits only for its turn
	})
	if len(mayWait) > 0 {
		var waiters []core.Job
		for job, err := range only(selected.jobs(q, mayWait...), core.Job.Waits) {
			if err != nil {
				return err
			}
			job.Metadata = nil // they are all in memory at once
			waiters = append(waiters, job)
		}
		b.noteAll(waiters, remove(waiters))
		if b.outcome() != nil {
			return b.total() // to go on would free those that are left
		}
	}
	return b.eachListed(selected.jobs(q, selected.states()...), remove)
}

func setupPurge(flags *pflag.FlagSet) action {
	selected := newRemovalSelector(flags)
	yes := flags.Bool("yes", false, "do not ask")
	ticketOutFlag(flags)
	return func(c *call, args []string) error {
		if err := selected.checkForRemoval(); err != nil {
			return err
		}
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		b := bulk{c: c, verb: "removed", quiet: true}
		if !*yes {
			err = confirmPurge(q, selected)
		}
		switch {
		case errors.Is(err, errNothingToPurge):
			return b.total()
		case err != nil:
			return err
		}
		return b.removeSelected(q, selected)
	}
}

var errNothingToPurge = errors.New("nothing to purge")

func confirmPurge(q *core.Queue, selected *selector) error {
	if !isTerminal(os.Stdin) {
		return invalidf("nothing was deleted: there is no terminal to ask on, so add --yes")
	}
	n, err := selected.count(q, math.MaxUint64)
	if err != nil {
		return err
	}
	if n == 0 {
		return errNothingToPurge
	}
	fmt.Fprintf(os.Stderr, "Delete %s from %s for good? [y/N] ", display.Plural(int(n), "job"), display.Escape(q.Dir()))
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr) // Ctrl-D leaves the cursor after the question
	}
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return invalidf("nothing was deleted")
	}
	return nil
}
