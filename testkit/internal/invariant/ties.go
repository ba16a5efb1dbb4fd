package invariant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
)

// LastingKey is a KeyTTL that no test outlives. A key that has it must make one job at most; with a
// shorter one, one job at most that is not acknowledged.
const LastingKey = 7 * 24 * time.Hour

// ties are the promises that bind a job to others.
type ties struct {
	options core.JobOptions
	answer  core.JobID // what a committed put with a key returned: this job's id, or an earlier one's
	awaits  []int      // the members of its After group that were committed before it was put
	atomic  int        // the batch that it is all or nothing with, or 0
	payload []byte     // of a unique job
	repeats Outcome    // the most certain outcome of its further puts
}

// Put describes one job of [Ledger.BeginPuts].
type Put struct {
	Payload []byte
	Options *core.JobOptions
}

// BeginPuts is [Ledger.BeginPut] for jobs with keys, limits or groups, or in an atomic batch.
func (l *Ledger) BeginPuts(atomic bool, puts ...Put) (ends []func(core.JobID, error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	batch := len(l.jobs) + 1
	for _, put := range puts {
		var t ties
		if put.Options != nil {
			t.options = *put.Options
		}
		if t.options.Unique {
			t.payload = put.Payload
		}
		if atomic {
			t.atomic = batch
		}
		for i, member := range l.jobs {
			if t.options.After != "" && member.options.Group == t.options.After && member.put == Committed {
				t.awaits = append(t.awaits, i)
			}
		}
		ends = append(ends, l.beginPut(put.Payload, t))
	}
	return ends
}

// repeatPut enters another put of a unique job, which needs a [LastingKey]. Whichever try makes the
// job, all must give one id.
func (l *Ledger) repeatPut(j *job) (end func(core.JobID, error)) {
	j.put, j.repeats = max(j.put, Unknown), max(j.repeats, Unknown)
	return func(id core.JobID, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if err == nil {
			j.put, j.repeats = Committed, Committed
			l.identify(j, id)
		}
	}
}

// checkRelease runs when j is delivered.
func (l *Ledger) checkRelease(j *job) {
	for _, i := range j.awaits {
		if l.jobs[i].outcome(Ack) == NotCommitted {
			l.breach("%s was delivered before %s was acknowledged", j.label, l.jobs[i].label)
		}
	}
}

// parked reports whether a job waits for a condition, under a time in the year 2160 or later.
func parked(f File) bool { return f.State == names.Delayed && f.NotBefore >= 6e18 }

// compareTies holds the name that counts for each job against its ties. A committed intent may be
// half carried out until somebody has used the queue, and settled says that somebody has.
func (t *trial) compareTies(settled bool) (err error) {
	boot, _ := t.sys.BootID()
	keys, slots, batches := map[string]int{}, map[string]int{}, map[int]bool{}
	for _, j := range t.ledger.jobs {
		f, exists := t.latest[j]
		o := j.options
		if o.Key != "" && exists && (f.State != names.Receipt || o.KeyTTL == LastingKey) {
			if keys[o.Key]++; keys[o.Key] > 1 {
				err = errors.Join(err, fmt.Errorf("key %q has made a second job, %s", o.Key, f.Path))
			}
		}
		if j.answer != (core.JobID{}) && !t.ReceiptsExpire && !slices.ContainsFunc(t.ledger.jobs, func(holder *job) bool {
			return holder.options.Key == o.Key && t.latest[holder].ID == j.answer
		}) {
			err = errors.Join(err, fmt.Errorf("key %q was answered with %s, which is lost", o.Key, j.answer))
		}
		if o.LimitKey != "" && f.State == names.Leased && f.Boot.String() == boot {
			if slots[o.LimitKey]++; slots[o.LimitKey] > max(o.Limit, 1) {
				err = errors.Join(err, fmt.Errorf("limit %q is exceeded by %s", o.LimitKey, f.Path))
			}
		}
		for _, i := range j.awaits {
			if member, there := t.latest[t.ledger.jobs[i]]; exists && !parked(f) && there && member.State != names.Receipt {
				err = errors.Join(err, fmt.Errorf("%s was released early, with a member at %s", j.label, member.Path))
			}
		}
		if j.atomic != 0 && o.Key == "" && settled && !t.ReceiptsExpire {
			if others, seen := batches[j.atomic]; seen && others != exists {
				err = errors.Join(err, fmt.Errorf("only part of the atomic batch of %s exists", j.label))
			}
			batches[j.atomic] = exists
		}
	}
	return err
}

// heldBack reports whether j rightly waits for ever, because a dead job is somewhere before it.
func (t *trial) heldBack(j *job, depth int) bool {
	return depth < len(t.ledger.jobs) && parked(t.latest[j]) && j.options.After != "" && slices.ContainsFunc(t.ledger.jobs, func(member *job) bool {
		return member.options.Group == j.options.After && (t.latest[member].State == names.Dead || t.heldBack(member, depth+1))
	})
}

// repeatKeys puts each key once more, as a producer does that cannot know what became of its put.
func (t *trial) repeatKeys(q *core.Queue) error {
	repeated := map[string]bool{"": true}
	for _, j := range t.ledger.jobs {
		key, payload := j.options.Key, j.payload
		if !repeated[key] {
			repeated[key], payload = true, []byte("repeat of "+key)
		} else if !j.options.Unique {
			continue
		}
		options := &core.JobOptions{Key: key, Unique: j.options.Unique, KeyTTL: j.options.KeyTTL}
		if _, err := t.ledger.Enqueue(context.Background(), q, payload, options); err != nil {
			return err
		}
	}
	return nil
}
