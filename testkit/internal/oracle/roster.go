package oracle

import (
	"fmt"
	"slices"
	"time"

	"github.com/steadq-go/steadq/names"
)

// Roster is a second, coarser model, of two queues. It knows nothing of names or order, but says
// exactly what keys, limits, groups and an operator's commands allow. Each operation is all or
// nothing, so a crash leaves the roster from before it or the one from after.
type Roster []Entry

// Entry is one job. A job that is parked for a group or a slot counts as ready.
type Entry struct {
	ID      names.JobID // zero until it has been seen
	Payload string
	State   names.State
	Moved   bool // to the other queue, where its key, limit and group count for nothing
	Erased  bool // it has no file

	Key          string
	KeyTTL       time.Duration
	Acked        time.Time
	Limit        int // jobs with the same limit share its key
	Group, After string
	AckedIn      string // the group that its ack took it out of
	Freed        bool   // the group that it waits for has been complete
}

// KeyHolder returns the index of the job that a put with this key duplicates, or -1.
func (r Roster) KeyHolder(key string, now time.Time) int {
	return slices.IndexFunc(r, func(e Entry) bool {
		return key != "" && e.Key == key && (e.State != names.Receipt || now.Before(e.Acked.Add(e.KeyTTL)))
	})
}

// Complete reports whether nothing holds a group back.
func (r Roster) Complete(group string) bool {
	return group == "" || !slices.ContainsFunc(r, func(e Entry) bool { return e.Group == group })
}

// MayRun reports whether a job may be delivered from its queue.
func (r Roster) MayRun(e Entry) bool {
	running := 0
	for _, other := range r {
		if other.State == names.Leased && other.Limit == e.Limit {
			running++
		}
	}
	return e.State == names.Ready && !e.Erased && (e.Moved || e.Freed && (e.Limit == 0 || running < e.Limit))
}

// MustRun is MayRun, but for a follower whose group gained a member before anyone had freed it.
func (r Roster) MustRun(e Entry) bool { return r.MayRun(e) && (e.Moved || r.Complete(e.After)) }

// With returns the roster after a change to job i.
func (r Roster) With(i int, change func(*Entry)) Roster {
	r = slices.Clone(r)
	change(&r[i])
	for i := range r {
		r[i].Freed = r[i].Freed || r.Complete(r[i].After)
	}
	return r
}

// Put adds a job, unless its key is held.
func (r Roster) Put(e Entry, now time.Time) Roster {
	if r.KeyHolder(e.Key, now) >= 0 {
		return r
	}
	return append(slices.Clip(r), Entry{}).With(len(r), func(added *Entry) { *added = e })
}

// Become changes only a job's state.
func (r Roster) Become(i int, state names.State) Roster {
	return r.With(i, func(e *Entry) { e.State = state })
}

// Ack starts the key's time to live, and takes the job out of its group.
func (r Roster) Ack(i int, now time.Time) Roster {
	return r.With(i, func(e *Entry) {
		e.State, e.Acked = names.Receipt, now
		if !e.Moved {
			e.Group, e.AckedIn = "", e.Group
		}
	})
}

// Move frees the key, but the job still holds its group back.
func (r Roster) Move(i int) Roster {
	return r.With(i, func(e *Entry) { e.State, e.Moved, e.Key = names.Ready, true, "" })
}

// Remove frees the job's place in its group, and its key unless it has been acked.
func (r Roster) Remove(i int) Roster {
	return r.With(i, func(e *Entry) {
		e.Group, e.Erased = "", !e.Moved
		if e.State != names.Receipt {
			e.Key = ""
		}
	})
}

// Requeue makes a job ready. A dead or acked one gets a new id, and keeps its limit, its group, and its
// key unless another job has taken that.
func (r Roster) Requeue(i int, now time.Time) Roster {
	return r.With(i, func(e *Entry) {
		if holder := r.KeyHolder(e.Key, now); holder >= 0 && holder != i {
			e.Key = ""
		}
		if e.State == names.Receipt {
			e.Group = e.AckedIn
		}
		if e.State == names.Dead || e.State == names.Receipt {
			e.ID = names.JobID{}
		}
		e.State = names.Ready
	})
}

// Reboot ends every lease.
func (r Roster) Reboot() Roster {
	for i, e := range r {
		if e.State == names.Leased {
			r = r.Become(i, names.Ready)
		}
	}
	return r
}

// Files describes what the two queues hold, in a form that can be compared.
func (r Roster) Files() (lines []string) {
	for _, e := range r {
		if !e.Erased {
			lines = append(lines, fmt.Sprintf("%s %q: %s, moved: %v", e.ID, e.Payload, e.State, e.Moved))
		}
	}
	slices.Sort(lines)
	return lines
}
