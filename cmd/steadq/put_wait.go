package main

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/cmd/steadq/internal/records"
	"github.com/steadq-go/steadq/core"
)

// putAndWait prints each job's result in turn while put is still reading its input. The limit of the wait counts
// from the end of that input.
func putAndWait(report *putReport, wait *waitFlag, put func() error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	putErr := make(chan error, 1)
	committed := func(yield func(core.JobID) bool) {
		report.committed = func(id core.JobID) { yield(id) } // every batch is taken, below
		err := put()
		putErr <- err
		if err != nil {
			cancel()
		} else if wait.limited {
			time.AfterFunc(wait.limit, cancel)
		}
	}

	answers := answers{c: report.c, q: report.q, wait: wait}
	// The put never waits for the answers, so the whole input is committed however the wait ends.
	for ids := range records.ReadAhead(committed, func(core.JobID) int { return 0 }, math.MaxInt, 1) {
		for _, id := range ids {
			answers.print(ctx, id)
		}
	}
	if err := <-putErr; err != nil {
		return err
	}
	return answers.status()
}

// answers prints results until something other than a job's failure goes wrong.
type answers struct {
	c      *call
	q      *core.Queue
	wait   *waitFlag
	failed int
	err    error
}

func (a *answers) print(ctx context.Context, id core.JobID) {
	if a.err != nil {
		return
	}
	result, err := a.q.WaitResult(ctx, id)
	_, none := errors.AsType[*core.NoResultError](err)
	switch {
	case err == nil:
		a.err = printResult(a.c, id, result)
	case isAckedWithoutResult(err):
		a.c.warn(err)
	case none:
		a.failed++
		a.c.warn(explainNoResult(a.q, err))
	case errors.Is(err, context.Canceled):
		a.err = a.wait.timedOut(a.q, id)
	case errors.Is(err, core.ErrNotFound):
		a.err = withExitCode(exitNoSuchJob, err)
	default:
		a.err = err
	}
}

func (a *answers) status() error {
	if a.failed > 0 && (a.err == nil || isClosedPipe(a.err)) {
		return invalidf("%s did not succeed", display.Plural(a.failed, "job"))
	}
	return a.err
}
