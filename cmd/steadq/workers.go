package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux/session"
)

func init() {
	register(&command{
		name:    "workers",
		args:    "QUEUE",
		section: sectionLook,
		summary: "List the live workers and their jobs",
		help: `Each worker has a line, and each job that it is running an indented one. With
--json each worker is an object on a line.`,
		examples: "steadq workers jobs",
		setup:    func(*pflag.FlagSet) action { return runWorkers },
	})
	register(&command{
		name:    "stop",
		args:    "QUEUE [WORKER]",
		section: sectionOperate,
		summary: "Have workers finish their jobs and exit",
		help: `It tells one worker, or all of the queue's, and returns once they have heard, or
with --wait once they have exited. It interrupts no job. WORKER is an id from
"steadq workers", or its first few digits.`,
		examples: "steadq stop jobs --wait\nsteadq stop jobs 9c41 --after 1h",
		setup: func(flags *pflag.FlagSet) action {
			var after time.Duration
			durationVar(flags, &after, "after", 0, "go on taking jobs for this long")
			wait := flags.Bool("wait", false, "return only when the workers have exited")
			return func(c *call, args []string) error { return runStop(c, args, after, *wait) }
		},
	})
	register(&command{
		name:    "set-filter",
		args:    "QUEUE WORKER [TEXT]",
		section: sectionOperate,
		summary: "Change a running worker's --filter",
		help: `It returns once the new filter is in force. Running jobs and --meta are not
affected.`,
		examples: "steadq set-filter jobs 9c41 customer=42\nsteadq set-filter jobs 9c41 --remove",
		setup: func(flags *pflag.FlagSet) action {
			remove := flags.Bool("remove", false, "have no filter")
			return func(c *call, args []string) error { return runSetFilter(c, args, *remove) }
		},
	})
	register(&command{
		name:    "cancel",
		args:    "QUEUE ID",
		section: sectionOperate,
		summary: "Stop a running job and bury it",
		help: `The job's worker sends its processes SIGTERM, and SIGKILL after its --grace. The
command returns once the job is dead, and exits 1 if it was not running.`,
		examples: "steadq cancel jobs 3fa9c2",
		setup:    func(*pflag.FlagSet) action { return runCancel },
	})
}

type workerJSON struct {
	ID          core.WorkerID `json:"worker_id"`
	Host        string        `json:"host"`
	PID         int           `json:"pid"`
	Started     time.Time     `json:"started"`
	Concurrency int           `json:"concurrency"`
	Filter      string        `json:"filter,omitempty"`
	Metadata    core.Metadata `json:"meta,omitempty"`
	StopAt      time.Time     `json:"stop_at,omitzero"`
	Jobs        []runningJSON `json:"jobs"`
	Elsewhere   int           `json:"jobs_elsewhere,omitzero"`
}

type runningJSON struct {
	JobID    core.JobID   `json:"job_id"`
	Attempt  uint32       `json:"attempt"`
	Started  time.Time    `json:"started"`
	Progress progressJSON `json:"progress,omitzero"`
}

func runWorkers(c *call, args []string) error {
	_, workers, err := c.openWorkers(args[0], nil)
	if err == nil && len(workers) == 0 && !c.json {
		c.remarkf("no live workers")
	}
	for _, w := range workers {
		j := workerJSON{
			w.ID, w.Host, w.PID, w.Started.UTC(), w.Concurrency, w.Contains, w.Metadata, w.StopAt.UTC(), []runningJSON{},
			w.JobsElsewhere,
		}
		for _, job := range w.Jobs {
			j.Jobs = append(j.Jobs, runningJSON{job.ID, job.Attempt, job.Started.UTC(), describeProgress(job.Progress)})
		}
		if err := c.result(j, "%s", workerLines(w, time.Now())); err != nil {
			return err
		}
	}
	return err
}

func workerLines(w core.Worker, now time.Time) string {
	line := fmt.Sprintf("%s host=%s pid=%d age=%s jobs=%d/%d",
		w.ID, w.Host, w.PID, display.Duration(now.Sub(w.Started)), len(w.Jobs), w.Concurrency)
	if w.JobsElsewhere > 0 {
		line += fmt.Sprintf(" jobs-elsewhere=%d", w.JobsElsewhere)
	}
	if w.Contains != "" {
		line += fmt.Sprintf(" filter=%q", w.Contains)
	}
	for _, key := range slices.Sorted(maps.Keys(w.Metadata)) {
		line += fmt.Sprintf(" meta.%s=%q", key, w.Metadata[key])
	}
	if w.StopAt.After(now) {
		line += " stops-in=" + display.Duration(w.StopAt.Sub(now))
	} else if !w.StopAt.IsZero() {
		line += " stopping"
	}
	lines := []string{display.Escape(line)}
	for _, job := range w.Jobs {
		lines = append(lines, fmt.Sprintf("  %s attempt=%d running=%s%s",
			job.ID, job.Attempt, display.Duration(now.Sub(job.Started)), progressFields(job.Progress)))
	}
	return strings.Join(lines, "\n")
}

// openWorkers returns all of a queue's live workers, or, if which has an id or a prefix, that one.
func (c *call) openWorkers(dir string, which []string) (*core.Queue, []core.Worker, error) {
	q, err := c.open(dir)
	if err != nil {
		return nil, nil, err
	}
	workers, err := q.Workers()
	if err != nil || len(which) == 0 {
		return q, workers, err
	}
	prefix := strings.ToLower(strings.TrimSpace(which[0]))
	workers = slices.DeleteFunc(workers, func(w core.Worker) bool {
		return prefix == "" || !strings.HasPrefix(string(w.ID), prefix)
	})
	if len(workers) == 0 {
		return nil, nil, invalidf("no live worker of %s has an id that begins with %q; `steadq workers` lists them",
			dir, which[0])
	} else if len(workers) > 1 {
		return nil, nil, invalidf("%q fits %d workers of %s; give more digits", which[0], len(workers), dir)
	}
	return q, workers, nil
}

type toldWorker struct {
	ID core.WorkerID `json:"worker_id"`
}

func runStop(c *call, args []string, after time.Duration, wait bool) error {
	q, workers, err := c.openWorkers(args[0], args[1:])
	if err == nil && len(workers) == 0 && !c.json {
		c.remarkf("no live workers")
	}
	answers := make([]chan error, len(workers))
	for i, w := range workers {
		answers[i] = make(chan error, 1)
		go func() { answers[i] <- q.StopWorker(context.Background(), w.ID, after) }()
	}
	for i, w := range workers {
		if failure := <-answers[i]; failure != nil && !errors.Is(failure, core.ErrNotFound) { // it has ended by itself
			err = errors.Join(err, failure)
		} else {
			c.committed = true
			_ = c.report(toldWorker{w.ID}, "told to stop: %s", w.ID) // finish reports a failure
		}
	}
	if err == nil && wait {
		_ = c.stdout.Flush() // as above
		err = awaitExit(q, workers)
	}
	return err
}

// awaitExit waits until the workers are unlisted, and then a little for their processes, which may be
// programs that go on with something else.
func awaitExit(q *core.Queue, workers []core.Worker) error {
	const pause, lastSteps = 20 * time.Millisecond, time.Second
	awaited := map[core.WorkerID]bool{}
	for _, w := range workers {
		awaited[w.ID] = true
	}
	for {
		live, err := q.Workers()
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(live, func(w core.Worker) bool { return awaited[w.ID] }) {
			break
		}
		time.Sleep(pause)
	}
	deadline := time.Now().Add(lastSteps)
	for _, w := range workers {
		for !session.Ended(w.PID) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

func runSetFilter(c *call, args []string, remove bool) error {
	q, workers, err := c.openWorkers(args[0], args[1:2])
	if err != nil {
		return err
	} else if remove == (len(args) == 3) {
		return usageErrorf("give either TEXT or --remove")
	}
	w, text := workers[0], cmp.Or(args[2:]...)
	if err := q.SetWorkerFilter(context.Background(), w.ID, text); err != nil {
		return err
	}
	c.committed = true
	return c.report(toldWorker{w.ID}, "filter of %s: %q", w.ID, text)
}

func runCancel(c *call, args []string) error {
	q, id, err := c.openJob(args[0], args[1])
	if err == nil {
		err = q.Cancel(context.Background(), id)
	}
	if err != nil {
		return err
	}
	c.committed = true
	return c.report(waitedJob{JobID: id, Result: core.Dead.String()}, "cancelled: %s", id)
}
