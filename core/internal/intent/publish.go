package intent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Put is one job for Publish, and its outcome.
type Put struct {
	Ctx    context.Context
	Staged *store.Staged
	Synced bool // whether its file is synced and closed already
	// Source, if set, is a file that goes if and only if the job comes. ENOENT means that it has gone.
	Source names.Path

	Job       catalog.Entry // its name, or that of the job that it duplicates
	Duplicate bool
	Err       error
}

// Publish adds jobs and their records. If atomic, one that is refused fails them all. Otherwise a job
// whose subjects are busy waits for them alone, for as long as its context lasts.
func (l *Log) Publish(puts []*Put, atomic bool) {
	puts = l.getReady(puts, atomic)
	shared := len(puts) == 1 && !atomic && puts[0].Source == names.Path{}
	waited := false // for a subject
	_ = gate.Poll(context.Background(), func() (done bool, _ error) {
		if shared {
			verdict := l.publishShared(puts[0])
			if verdict == concluded {
				return true, nil
			} else if verdict == withdrawn && !waited {
				fail(puts, fmt.Errorf("%w while waiting for this handle's earlier puts to be written", puts[0].Ctx.Err()))
				return true, nil
			}
			shared, waited = verdict != tryAlone, true
		}
		if !shared {
			puts = l.publishAlone(puts, atomic)
		}
		puts = dropCancelled(puts, atomic)
		return len(puts) == 0, nil
	})
}

// getReady does what only a queue's first puts have to, which can mean a wait for another process. So each put
// does it under its own context and with no lock. It returns those that have not failed.
func (l *Log) getReady(puts []*Put, atomic bool) (ready []*Put) {
	for _, put := range puts {
		err := l.Store.MergeOncePerBoot(put.Ctx)
		if err == nil && !l.Settings.LastRead().Coordinated {
			err = rule.Announce(put.Ctx, l.Dir)
		}
		switch {
		case err == nil:
			ready = append(ready, put)
		case atomic:
			fail(puts, err)
			return nil
		default:
			fail([]*Put{put}, err)
		}
	}
	return ready
}

func (l *Log) publishAlone(puts []*Put, atomic bool) (waiting []*Put) {
	if len(puts) == 0 {
		return nil
	}
	waiting, err := l.publishFree(puts, atomic)
	if err != nil {
		return waitOrFail(puts, err)
	}
	return waiting
}

// dropCancelled ends the waiting puts whose contexts have ended, and returns the others.
func dropCancelled(puts []*Put, atomic bool) (waiting []*Put) {
	for _, put := range puts {
		if put.Ctx.Err() == nil {
			waiting = append(waiting, put)
			continue
		}
		err := fmt.Errorf("%w while %s", put.Ctx.Err(), new(rule.Busy).Error())
		if atomic {
			fail(puts, err)
			return nil
		}
		fail([]*Put{put}, err)
	}
	return waiting
}

func fail(puts []*Put, err error) {
	for _, put := range puts {
		put.Staged.File.Discard()
		put.Err = err
	}
}

// publishFree publishes, in one intent, the puts whose subjects can be locked now, and returns the others.
// After an error no put has been touched.
func (l *Log) publishFree(puts []*Put, atomic bool) (waiting []*Put, err error) {
	ctx := puts[0].Ctx
	if len(puts) > 1 {
		ctx = context.WithoutCancel(ctx) // or its end would fail the others
	}
	t, err := l.open(ctx)
	if err != nil {
		return nil, err
	}
	free, waiting, err := t.lockEach(puts)
	if err == nil && (len(free) == 0 || atomic && len(waiting) > 0) {
		err = &rule.Busy{}
	}
	if err == nil {
		err = t.finishOverlapping()
	}
	var parkedFor []rule.Subject
	if err == nil {
		parkedFor, err = t.publish(free, atomic)
	}
	t.Close()
	if err != nil {
		return nil, err
	}
	// What they wait for may have come about already. If this fails, consumers poll.
	_, _ = l.rules.Wake(t.ctx, parkedFor, nil)
	return waiting, nil
}

func waitOrFail(puts []*Put, err error) (waiting []*Put) {
	if rule.IsBusy(err) {
		return puts
	}
	fail(puts, err)
	return nil
}

// lockEach lets no put overtake an earlier one with which it shares a subject.
func (t *Txn) lockEach(puts []*Put) (free, waiting []*Put, err error) {
	behind := map[rule.Subject]bool{}
	for _, put := range puts {
		subjects := t.rules.Subjects(put.Staged.Object())
		if !slices.ContainsFunc(subjects, func(s rule.Subject) bool { return behind[s] }) {
			if err := t.held.Try(subjects...); err == nil {
				free = append(free, put)
				continue
			} else if !rule.IsBusy(err) {
				return nil, nil, err
			}
		}
		waiting = append(waiting, put)
		for _, subject := range subjects {
			behind[subject] = true
		}
	}
	return free, waiting, nil
}

// judge asks the rules. No put duplicates one that a later rule refuses, so then it asks again without that one.
func (t *Txn) judge(puts []*Put, atomic bool) ([]*rule.Put, error) {
	refusals := make([]error, len(puts))
	for i, put := range puts {
		if put.Source != (names.Path{}) {
			_, refusals[i] = t.Disk.Stat(put.Source)
		}
	}
	for {
		judged := make([]*rule.Put, len(puts))
		for i, put := range puts {
			judged[i] = &rule.Put{Job: put.Staged.Object(), Err: refusals[i]}
		}
		if err := t.rules.Admit(t.ctx, t.held, judged); err != nil {
			return nil, err
		}
		again := false
		for _, put := range judged {
			if twin := put.SameAs; twin != nil && twin.Err != nil && !atomic {
				refusals[slices.Index(judged, twin)], again = twin.Err, true
			}
		}
		if !again {
			return judged, nil
		}
	}
}

// publish gives every put its outcome, unless it fails. It returns the subjects that jobs are parked for.
func (t *Txn) publish(puts []*Put, atomic bool) (parkedFor []rule.Subject, err error) {
	judged, err := t.judge(puts, atomic)
	if err != nil {
		return nil, err
	}
	var in intent
	for i, put := range judged {
		if put.Err != nil && atomic {
			return nil, put.Err
		} else if !put.Open() {
			continue
		}
		if puts[i].Synced {
			in.jobs = append(in.jobs, put.Job)
		} else {
			in.addJob(put.Job, puts[i].Staged.File)
		}
		if source := puts[i].Source; source != (names.Path{}) {
			in.Leaving = append(in.Leaving, leaving{rule.Marks{ID: put.Name.ID}, source.String(), true})
		}
	}
	if len(in.jobs) > 0 {
		err = t.run(&in, atomic)
	}
	_, inDoubt := errors.AsType[committed](err)
	added := map[names.JobID]bool{}
	for _, change := range in.durable {
		added[change.To.ID] = !inDoubt
	}
	for i, put := range judged {
		t.conclude(puts[i], put, added, err, atomic)
		if subject, parked := t.rules.ParkedFor(put.Job); parked && added[put.Name.ID] {
			parkedFor = append(parkedFor, subject)
		}
	}
	slices.Sort(parkedFor)
	return slices.Compact(parkedFor), nil
}

// conclude works out one put's outcome from the rules' verdict, and from how the intent ended.
func (t *Txn) conclude(put *Put, judged *rule.Put, added map[names.JobID]bool, failure error, atomic bool) {
	put.Duplicate = judged.Duplicate
	if !judged.Open() {
		put.Staged.File.Discard()
	}
	judged = cmp.Or(judged.SameAs, judged)
	put.Job = t.Catalog.EntryOf(judged.Name)
	switch {
	case judged.Err != nil:
		put.Err = judged.Err
	case judged.Duplicate && (failure == nil || !atomic):
		put.Job = judged.Holder
	case !added[judged.Name.ID]:
		put.Err = t.outcome(failure, judged.Job)
	}
}

// Replace publishes a staged job in place of the file old, whose records it takes over. It syncs and
// closes the staged file, and t holds the subjects of both. ENOENT means that old has gone.
func (t *Txn) Replace(old rule.Job, staged *store.Staged) error {
	if _, err := t.Disk.Stat(old.Path); err != nil {
		staged.File.Discard()
		return err
	}
	job := staged.Object()
	gone := leaving{t.rules.MarksOf(old), old.Path.String(), true}
	in := intent{Leaving: []leaving{gone}}
	in.addJob(job, staged.File)
	return t.outcome(t.run(&in, true), job)
}

// Removal is an intent to drop the records of those of some jobs that the caller is about to unlink.
type Removal struct {
	t  *Txn
	in intent
}

// BeginRemoval comes before the unlinks, so that the records go even if the caller is killed. With no
// room for that, a kill leaves them: a key is then free, and a member is missing. End it with Finish.
func (t *Txn) BeginRemoval(jobs []rule.Job) (*Removal, error) {
	r := &Removal{t: t}
	for _, job := range jobs {
		if marks := t.rules.MarksOf(job); len(marks.Fields) > 0 {
			r.in.Leaving = append(r.in.Leaving, leaving{Marks: marks, Path: job.Path.String()})
		}
	}
	if len(r.in.Leaving) == 0 {
		return r, nil
	}
	err := t.commit(&r.in)
	if errors.Is(err, errs.ErrNoSpace) {
		r.in.lane, err = lane{}, nil
	}
	return r, cause(err)
}

// Finish drops the records. removed says which jobs are known to be durably gone. If it fails, the next
// to come by does it.
func (r *Removal) Finish(removed map[names.Path]bool) {
	for i := range r.in.Leaving {
		r.in.Leaving[i].Unlink = removed[names.SplitPath(r.in.Leaving[i].Path)] // which spares the search for it
	}
	if r.t.dropLeaving(r.in.Leaving) == nil && r.in.lane != (lane{}) {
		_ = r.t.end(&r.in)
	}
}
