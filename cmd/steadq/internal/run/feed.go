package run

import (
	"cmp"
	"context"
	"time"

	"github.com/steadq-go/steadq/cmd/steadq/internal/journal"
	"github.com/steadq-go/steadq/core"
)

const (
	// BatchItems is the best size for a [Batch]: so many jobs in a row share a directory, and its barrier.
	BatchItems = 256

	// itemKey is the metadata key under which a job has its item.
	itemKey = "run.item"

	// feedPatience is how long a run waits for another's put. After that it takes the other for suspended, and
	// risks putting a second job for some items. Only one of the two is ever run.
	feedPatience = 5 * time.Second
)

// entry is an item that is to get a job, provided that it still has the status.
type entry struct {
	item   journal.Item
	text   []byte
	status journal.Status
}

// feed gives the new items of a batch their jobs.
func (r *Run) feed(ctx context.Context, batch Batch) error {
	items := make([]journal.Item, len(batch.Items))
	var fresh []entry
	for i, text := range batch.Items {
		items[i] = r.journal.Identify(text)
		if status, _ := r.journal.Lookup(items[i]); status == journal.New {
			fresh = append(fresh, entry{items[i], text, status})
		}
	}
	err := r.put(ctx, fresh)
	r.fed.Add(int64(len(items)))
	if r.options.KeepOrder {
		r.order = append(r.order, items...)
	}
	return cmp.Or(err, batch.Err)
}

// put commits jobs, and then binds them. A crash in between leaves jobs that name their items, for adopt.
func (r *Run) put(ctx context.Context, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	if err := r.lockFeed(ctx); err != nil {
		return err
	}
	defer r.journal.Unlock(journal.FeedLock)
	if err := r.journal.Refresh(); err != nil {
		return err
	}

	batch := r.q.Batch()
	var staged []entry
	var refused error
	for _, e := range entries {
		if !r.stillWanted(e) {
			continue
		}
		options := &core.JobOptions{
			MaxAttempts: r.options.MaxAttempts,
			Delay:       -1,
			Metadata:    core.Metadata{itemKey: core.Text(e.item.String())},
		}
		if _, refused = batch.Enqueue(ctx, e.text, options); refused != nil {
			break
		}
		staged = append(staged, e)
	}
	results, failed := batch.Commit()

	var bindings []journal.Record
	for i, result := range results {
		if result.Err == nil && r.stillWanted(staged[i]) { // the worker may have been quicker
			bindings = append(bindings, journal.Record{Event: journal.Bound, Item: staged[i].item, Job: result.ID})
		}
	}
	return cmp.Or(r.journal.Append(bindings...), failed, refused)
}

func (r *Run) stillWanted(e entry) bool {
	status, _ := r.journal.Lookup(e.item)
	return status == e.status
}

// lockFeed may give up and return nil, since the lock only saves work.
func (r *Run) lockFeed(ctx context.Context) error {
	for deadline := time.Now().Add(feedPatience); ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		locked, err := r.journal.TryLock(journal.FeedLock)
		r.impatient = !locked && (r.impatient || time.Now().After(deadline))
		if locked || r.impatient || err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// itemOf returns the item that a job is for. A job that no run put is an item of its own.
func (r *Run) itemOf(job core.Job) journal.Item {
	text, _ := job.Metadata[itemKey].Text()
	item, ours := journal.ParseItem(text)
	if !ours {
		return journal.ItemFor(job.ID)
	} else if job.RequeuedFrom != (core.JobID{}) {
		return r.journal.ItemOfCopy(job.ID, item)
	}
	return item
}

// adopt binds a job to its item if it can, and reports whether the job is the item's. The job was unfinished when
// the caller saw it, but a worker may have finished it since.
func (r *Run) adopt(job core.Job) (item journal.Item, bound bool, err error) {
	item = r.itemOf(job)
	if _, binding := r.journal.Lookup(item); binding.Job == job.ID {
		return item, true, nil
	}
	var records []journal.Record
	if job.RequeuedFrom != (core.JobID{}) {
		records = append(records, journal.Record{Event: journal.Dropped, Item: item, Job: job.RequeuedFrom})
	}
	err = r.journal.Append(append(records, journal.Record{Event: journal.Bound, Item: item, Job: job.ID})...)
	if err == nil && r.itemOf(job) != item { // the append has read that the item is done, which is for good
		return r.adopt(job)
	}
	_, binding := r.journal.Lookup(item)
	return item, binding.Job == job.ID, err
}

// Pending tells the items that a run would start from those that it would pass over, and changes nothing.
type Pending struct {
	journal     *journal.Journal
	retryFailed bool
}

// ReadPending takes the directory of a queue, and the queue itself if there is one yet.
func ReadPending(ctx context.Context, dir string, q *core.Queue, retryFailed bool) (*Pending, error) {
	j, err := journal.Read(folderOf(dir).journal())
	if err != nil {
		return nil, err
	}
	j.Close() // it has all been read
	if q != nil {
		r := Run{q: q, journal: j}
		for job, err := range q.Jobs(ctx, &core.Filter{States: []core.State{core.Dead}}) {
			if err != nil {
				return nil, err
			}
			j.NoteFailed(r.itemOf(job))
		}
	}
	return &Pending{j, retryFailed}, nil
}

// WouldRun is called for each item of the input in turn.
func (p *Pending) WouldRun(text []byte) bool {
	status, binding := p.journal.Lookup(p.journal.Identify(text))
	switch status {
	case journal.Open:
		return !binding.Succeeded && (!binding.Settled || p.retryFailed)
	case journal.Failed:
		return p.retryFailed
	}
	return status == journal.New
}
