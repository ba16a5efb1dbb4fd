package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "requeue",
		args:    "QUEUE [ID...]",
		section: sectionOperate,
		summary: "Run dead, acked, quarantined, delayed or found jobs",
		help: `A dead job, an acked one whose payload is still kept, or a quarantined one that
verifies, gives way to a ready copy with a new id and fresh attempts. That is
printed as "job_id: ID", followed by "was: OLD". A delayed job becomes ready,
but keeps its id and so its place: behind the jobs that are put before its old
time. A new id ends in the same ten digits, so a short id goes on working.

With --front the jobs are claimed next, whatever the backlog and its priorities.
That holds for one attempt and up to 256 jobs, and takes ready jobs too.

In place of ids, the selectors choose jobs as in "steadq list".

An argument that has a slash or ends in .sqj is a job file, such as one in
lost+found, which is copied and left where it is. It is safe to repeat after a
crash. If only some are requeued it exits 2.`,
		examples: "steadq requeue jobs 3fa9c2 --priority -5\nsteadq requeue jobs --all\n" +
			"steadq requeue jobs 3fa9c2 --front\n" +
			"steadq requeue jobs --meta customer=acme\n" +
			"steadq requeue jobs /lost+found/#1234",
		setup: setupRequeue,
	})
	register(&command{
		name:    "release",
		args:    "QUEUE [ID...]",
		section: sectionOperate,
		summary: "Break leases",
		help: `The jobs become ready, and the attempt does not count. A live worker is told to
stop the job first. Any other holder finds its lease lost.`,
		examples: "steadq release jobs 3fa9c2\nsteadq release jobs --older-than 1h",
		setup:    setupRelease,
	})
}

func isFileArgument(text string) bool {
	return strings.Contains(text, "/") || strings.HasSuffix(text, ".sqj") || strings.HasPrefix(text, "#")
}

func setupRequeue(flags *pflag.FlagSet) action {
	all := flags.Bool("all", false, "every dead job")
	selected := newSelector(flags, core.Dead)
	priority := flags.Int16("priority", 0, "give the new jobs priority `N` in place of their own")
	front := flags.Bool("front", false, "have the jobs claimed before all others")
	ticketOutFlag(flags)
	return func(c *call, args []string) error {
		listed := *all || selected.given()
		if listed == (len(args) > 1) {
			return usageErrorf("give either ids, or --all or selectors such as --filter and --meta")
		}
		if err := selected.checkForChange(); err != nil {
			return err
		}
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		b, options := bulk{c: c, verb: "requeued"}, &core.RequeueOptions{Front: *front}
		if flags.Changed("priority") {
			options.Priority = priority
		}
		if listed {
			return b.requeueSelected(q, selected, options)
		}
		for _, name := range args[1:] {
			if isFileArgument(name) {
				id, err := requeueFile(q, name, options)
				b.note(changedJob{id, name}, err)
			}
		}
		return b.eachID(q, slices.DeleteFunc(args[1:], isFileArgument), func(old core.JobID) (changedJob, error) {
			id, err := q.Requeue(context.Background(), old, options)
			if errors.Is(err, core.ErrNotFound) {
				id, err = requeueByQuarantineID(q, old.String(), options, err)
			}
			return changedJob{id, old.String()}, err
		})
	}
}

func (b *bulk) requeueSelected(q *core.Queue, selected *selector, options *core.RequeueOptions) error {
	// A copy that ends while this runs is not requeued again.
	jobs := only(selected.jobs(q, selected.states()...), func(job core.Job) bool {
		return !isCopyMadeSince(job, selected.begun)
	})
	return b.eachListed(jobs, func(jobs []core.Job) []core.Result {
		results, _ := q.RequeueJobs(context.Background(), jobs, options)
		return results
	})
}

func isCopyMadeSince(job core.Job, t time.Time) bool {
	_, micro, _ := job.ID.Order()
	return job.RequeuedFrom != core.JobID{} && int64(micro) >= t.UnixMicro()
}

// requeueByQuarantineID takes the id that "admin quarantine-list" prints, which is not the job's.
func requeueByQuarantineID(q *core.Queue, id string, options *core.RequeueOptions, notFound error) (core.JobID, error) {
	for job, err := range q.Jobs(context.Background(), &core.Filter{States: []core.State{core.Quarantine}}) {
		if err != nil {
			return core.JobID{}, err
		} else if shelved(job).QuarantineID == id {
			results, _ := q.RequeueJobs(context.Background(), []core.Job{job}, options)
			return results[0].ID, results[0].Err
		}
	}
	return core.JobID{}, notFound
}

func requeueFile(q *core.Queue, name string, options *core.RequeueOptions) (core.JobID, error) {
	file, err := os.Open(name)
	if err != nil {
		return core.JobID{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return core.JobID{}, err
	}
	id, err := q.RequeueFile(context.Background(), file, info.Size(), options)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return id, err
}

func setupRelease(flags *pflag.FlagSet) action {
	var age time.Duration
	durationVar(flags, &age, "older-than", 0, "every lease that was taken longer ago than this")
	ticketOutFlag(flags)
	return func(c *call, args []string) error {
		if flags.Changed("older-than") == (len(args) > 1) {
			return usageErrorf("give either ids or --older-than")
		}
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		b, before := bulk{c: c, verb: "released"}, time.Now().Add(-age)
		if len(args) > 1 {
			return b.eachID(q, args[1:], func(id core.JobID) (changedJob, error) {
				return changedJob{JobID: id}, q.Release(context.Background(), id)
			})
		}
		old := func(job core.Job) bool { return job.LeasedAt.Before(before) }
		leased := q.Jobs(context.Background(), &core.Filter{States: []core.State{core.Leased}})
		return b.eachListed(only(leased, old), func(jobs []core.Job) (results []core.Result) {
			for _, job := range jobs {
				err := q.Release(context.Background(), job.ID)
				if errors.Is(err, core.ErrInvalid) {
					err = core.ErrNotFound // it was settled meanwhile
				}
				results = append(results, core.Result{ID: job.ID, Err: err})
			}
			return results
		})
	}
}
