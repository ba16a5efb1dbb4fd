package run

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/steadq-go/steadq/cmd/steadq/internal/journal"
	"github.com/steadq-go/steadq/core"
)

// Settled is told how each attempt ended. It waits while output is being printed, so a slow reader slows the run.
func (r *Run) Settled(result core.TaskResult) {
	var err error
	switch job := result.Job; result.Outcome {
	case core.TaskAcked, core.TaskDead:
		// Of a job that was reaped, or is a duplicate, the journal has no such attempt.
		if _, binding := r.journal.Lookup(r.itemOf(job)); binding.Job == job.ID && binding.Generation == job.Generation {
			err = r.settle(binding.Item, job.ID, result.Outcome == core.TaskAcked)
		}
	case core.TaskRetried, core.TaskReleased:
		r.folder.removeSpools(job.ID, job.Generation)
	}
	if err != nil {
		select {
		case r.failure <- err:
		default:
		}
	}
	if open, _ := r.journal.CountOpen(); open > 0 && !r.options.KeepOrder {
		return // the next tick is soon enough to fill the window
	}
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// settle deals with an item whose job is acked or dead: it prints it, or leaves it for its turn.
func (r *Run) settle(item journal.Item, job core.JobID, acked bool) error {
	record := journal.Record{Event: journal.Died, Item: item, Job: job}
	if acked {
		record.Event = journal.Acked
	}
	if r.options.KeepOrder {
		return r.journal.Append(record)
	}
	_, err := r.printAndClose(item, job, acked)
	return err
}

// printInOrder prints the settled items at the front of the input. Open items that are not in the input, being
// left over from an earlier one, come after its end.
func (r *Run) printInOrder(inputEnded bool) error {
	if !r.options.KeepOrder {
		return nil
	}
	if err := r.printFront(); err != nil || !inputEnded || len(r.order) > 0 {
		return err
	}
	for _, binding := range r.journal.Bindings() {
		r.order = append(r.order, binding.Item)
	}
	return r.printFront()
}

func (r *Run) printFront() error {
	for ; len(r.order) > 0; r.order = r.order[1:] {
		status, binding := r.journal.Lookup(r.order[0])
		if status != journal.Open {
			continue
		} else if !binding.Settled {
			return nil
		}
		if closed, err := r.printAndClose(binding.Item, binding.Job, binding.Succeeded); !closed {
			return err
		}
	}
	return nil
}

// Flush prints what has had its turn. Call it after Drive has returned early and the worker has ended.
func (r *Run) Flush() error {
	select {
	case err := <-r.failure:
		return err
	default:
		return r.printFront()
	}
}

// printAndClose prints an item's output once among all runs, or again after a crash in the middle. It reports
// false if another run is at it.
func (r *Run) printAndClose(item journal.Item, job core.JobID, acked bool) (closed bool, err error) {
	record := journal.Record{Event: journal.ClosedFailed, Item: item, Job: job}
	if acked {
		record.Event = journal.ClosedDone
	}
	if _, binding := r.journal.Lookup(item); acked && binding.Silent {
		err := r.journal.Append(record)
		return err == nil, err
	}
	r.printing.Lock()
	defer r.printing.Unlock()
	lock := journal.PrintLock(item)
	if locked, err := r.journal.TryLock(lock); !locked {
		return false, err
	}
	defer r.journal.Unlock(lock)
	if err := r.journal.Refresh(); err != nil {
		return false, err
	}
	_, binding := r.journal.Lookup(item)
	if binding.Job != job {
		return true, nil
	}

	printed, err := r.print(binding)
	if err != nil {
		return false, err
	}
	if err := r.journal.Append(record); err != nil {
		return false, err
	}
	if printed {
		r.folder.removeSpools(job, binding.Generation)
	}
	return true, nil
}

// print reports whether there was anything to print.
func (r *Run) print(binding journal.Binding) (bool, error) {
	var item string
	var streams [2]io.Reader
	stdout, stderr := r.folder.spoolPaths(binding.Job, binding.Generation)
	for i, path := range []string{stdout, stderr} {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return false, err
		}
		defer file.Close()
		reader := bufio.NewReader(file)
		header, err := reader.ReadString(0)
		if err == nil {
			item, streams[i] = strings.TrimSuffix(header, "\x00"), reader
		} else if !errors.Is(err, io.EOF) { // a power cut can empty a spool
			return false, err
		}
	}
	if streams[0] == nil && streams[1] == nil {
		return false, nil
	}
	return true, r.options.Print(Output{item, streams[0], streams[1]})
}
