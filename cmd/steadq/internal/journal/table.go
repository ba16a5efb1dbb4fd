package journal

import (
	"bytes"
	"slices"

	"github.com/steadq-go/steadq/core"
)

// Status says how far an item has got.
type Status uint8

// The statuses.
const (
	New    Status = iota
	Open          // it has a job, which is unfinished or whose output is not printed
	Failed        // its job is dead
	Done

	seen Status = 1 << 7 // added in the table to an item of this process's input
)

// Binding is what is known of an open item's job.
type Binding struct {
	Item       Item
	Job        core.JobID
	Generation uint64 // of the last attempt that ended, or 0
	Succeeded  bool   // whether that attempt did; once Settled, whether the job was acked
	Silent     bool   // whether it is known to have no output
	Settled    bool
}

// table is what the records come to. Only open items take more than a hash and a byte.
type table struct {
	statuses map[Item]Status
	open     map[Item]Binding
	settled  int             // how many of those are
	repeats  map[Item]uint32 // under a text's first item, how many more times the text has come

	copies map[core.JobID]Item // the requeued copies that have ever been bound, and to what
	last   Record              // a copy's Bound comes straight after the Dropped of its original
}

func newTable() table {
	return table{
		statuses: map[Item]Status{}, open: map[Item]Binding{}, repeats: map[Item]uint32{}, copies: map[core.JobID]Item{},
	}
}

func (t *table) status(item Item) Status { return t.statuses[item] &^ seen }

func (t *table) setStatus(item Item, status Status) {
	t.statuses[item] = t.statuses[item]&seen | status
}

// apply gives the same bindings in every process, since all read the same records in the same order.
func (t *table) apply(r Record) {
	binding, open := t.open[r.Item]
	if r.Event == Bound && !open && t.status(r.Item) != Done {
		t.open[r.Item] = Binding{Item: r.Item, Job: r.Job}
		t.setStatus(r.Item, Open)
		if t.last.Event == Dropped && t.last.Item == r.Item {
			t.copies[r.Job] = r.Item
		}
	}
	t.last = r
	if !open || binding.Job != r.Job {
		return
	}
	switch r.Event {
	case AttemptSucceeded, AttemptSilent, AttemptFailed:
		if r.Generation > binding.Generation && !binding.Settled { // a holder that lost its lease can come late
			binding.Generation = r.Generation
			binding.Succeeded, binding.Silent = r.Event != AttemptFailed, r.Event == AttemptSilent
			t.open[r.Item] = binding
		}
	case Acked, Died:
		if !binding.Settled {
			t.settled++
			binding.Settled, binding.Succeeded = true, r.Event == Acked
			t.open[r.Item] = binding
		}
	case ClosedDone:
		t.close(binding, Done)
	case ClosedFailed:
		t.close(binding, Failed)
	case Dropped:
		t.close(binding, New)
	}
}

func (t *table) close(binding Binding, status Status) {
	if binding.Settled {
		t.settled--
	}
	delete(t.open, binding.Item)
	t.setStatus(binding.Item, status)
}

// Identify names the next item of the input. Call it once for each, in order.
func (j *Journal) Identify(text []byte) Item {
	item := itemOf(text, 0)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.statuses[item]&seen != 0 {
		j.repeats[item]++
		item = itemOf(text, uint64(j.repeats[item]))
	}
	j.statuses[item] |= seen
	return item
}

// Lookup returns an item's status as of the last record read, and its binding if it is open.
func (j *Journal) Lookup(item Item) (Status, Binding) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.status(item), j.open[item]
}

// ItemOfCopy returns the item of a requeued copy, given the one that it names. A copy of a job that is done is an
// item of its own. But one that has been bound keeps its item, which may be done because the copy is.
func (j *Journal) ItemOfCopy(job core.JobID, named Item) Item {
	j.mu.Lock()
	defer j.mu.Unlock()
	if item, bound := j.copies[job]; bound {
		return item
	} else if j.status(named) == Done {
		return ItemFor(job)
	}
	return named
}

// NoteFailed says that a new item has a dead job. The queue knows best which jobs are dead, so a failure from
// before the journal was opened counts only once it has been noted.
func (j *Journal) NoteFailed(item Item) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.status(item) == New {
		j.setStatus(item, Failed)
	}
}

// Bindings returns the open items, in the order of their jobs.
func (j *Journal) Bindings() []Binding {
	j.mu.Lock()
	defer j.mu.Unlock()
	bindings := make([]Binding, 0, len(j.open))
	for _, binding := range j.open {
		bindings = append(bindings, binding)
	}
	slices.SortFunc(bindings, func(a, b Binding) int { return bytes.Compare(a.Job[:], b.Job[:]) })
	return bindings
}

// CountOpen returns how many items are open, and how many of those have yet to finish.
func (j *Journal) CountOpen() (open, unsettled int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.open), len(j.open) - j.settled
}

// CountInput returns how many of the items given to Identify have each status.
func (j *Journal) CountInput() (counts [Done + 1]int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, status := range j.statuses {
		if status&seen != 0 {
			counts[status&^seen]++
		}
	}
	return counts
}
