// Package limits lets at most so many jobs with one limit key be leased at once, over all processes.
// A job that finds the slots full is parked in line, and the first in line is woken when one comes free.
//
// No slot is kept for a woken job: it may be far back among the ready ones, and a more urgent job must
// not have to wait for it.
package limits

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Kind is that of a limit's subject.
const Kind rule.Kind = 'l'

const (
	dir                  = records.Dir + "/limits"
	keyField, limitField = "steadq.limit_key", "steadq.limit"
	// maxLimit keeps a claim cheap, since it looks at every holder.
	maxLimit = 1000
)

// Options are those of core.JobOptions, which documents them.
type Options struct {
	Key   string
	Limit int
}

// AddTo checks the options, and writes them into a job's metadata.
func (o Options) AddTo(metadata format.Metadata) error {
	switch {
	case o.Key == "" && o.Limit != 0:
		return errs.New(errs.ErrInvalid, "a concurrency limit needs a limit key")
	case o.Key == "":
		return nil
	case o.Limit < 0 || o.Limit > maxLimit:
		return errs.New(errs.ErrInvalid, "a concurrency limit is from 1 to %d, not %d", maxLimit, o.Limit)
	}
	rule.SetName(metadata, keyField, o.Key)
	metadata[limitField] = format.Int(int64(max(o.Limit, 1)))
	return rule.CheckName(o.Key)
}

// Of reads them back.
func Of(metadata format.Metadata) Options {
	o := Options{Key: rule.Name(metadata, keyField)}
	if limit, _ := metadata[limitField].Int(); o.Key != "" {
		o.Limit = int(max(limit, 1))
	}
	return o
}

// Rule is the limits of one queue.
type Rule struct {
	rule.Base
	parking *rule.Parking
	d       *queuedir.Dir
	locker  *rule.Locker

	mu    sync.Mutex
	lines map[rule.Subject]*line
}

// New touches nothing on disk.
func New(parking *rule.Parking) *Rule {
	d := parking.Dir
	return &Rule{parking: parking, d: d, locker: rule.NewLocker(d), lines: map[rule.Subject]*line{}}
}

// Conditions implements [rule.Rule].
func (r *Rule) Conditions(job rule.Job) []rule.Subject {
	if key := Of(job.Extension.Metadata).Key; key != "" {
		return []rule.Subject{Kind.Of(key)}
	}
	return nil
}

// Claim takes a slot under the job's new name, and holds the limit's lock until the job has that name.
func (r *Rule) Claim(ctx context.Context, c rule.Claim) (rule.Permit, error) {
	o := Of(c.Job.Extension.Metadata)
	if o.Key == "" {
		return rule.NoPermit, nil
	}
	s, err := r.lock(ctx, Kind.Of(o.Key))
	if err != nil {
		return nil, err
	}
	if !c.Renews() {
		err = s.admit(c.To.ID, o.Limit)
	}
	if err == nil {
		err = s.take(c.To)
	}
	if err != nil {
		s.Done(false)
		return nil, err
	}
	return s, nil
}

// admit lets a job in if a slot is free, unless it would jump the line.
func (s *slots) admit(id names.JobID, limit int) error {
	blocked := &rule.Blocked{Subject: s.limit, Why: "the job is waiting for a free slot under its concurrency limit"}
	state, known := s.holders[id]
	switch {
	case state == names.Leased:
		return nil // another has just claimed it, as the rename will find
	case s.leased >= limit:
		return blocked
	case known: // it has been woken
		return nil
	}
	waiting, err := s.line()
	if err == nil && len(waiting.front) > 0 && idOf(waiting.front[0]) < id.String() {
		return blocked
	}
	return err
}

// Park implements [rule.Rule].
func (r *Rule) Park(ctx context.Context, limit rule.Subject, jobs []catalog.Entry) ([]names.Path, error) {
	if limit.Kind() != Kind {
		return nil, nil
	}
	s, err := r.lock(ctx, limit)
	if err != nil {
		return nil, err
	}
	defer s.Done(false)
	slices.SortFunc(jobs, func(a, b catalog.Entry) int { return strings.Compare(a.Path.File, b.Path.File) })
	if err := r.parking.Mark(ctx, limit); err != nil {
		return nil, err
	}
	if err := s.extend(idOf(jobs[0].Path), idOf(jobs[len(jobs)-1].Path)); err != nil {
		return nil, err
	}
	parked, err := r.parking.Park(ctx, limit, jobs)
	for _, change := range parked {
		delete(s.holders, change.To.ID)
	}
	if err != nil {
		return nil, err
	}
	return s.wakeFront()
}

// Left wakes the next in line for each slot that has come free.
func (r *Rule) Left(ctx context.Context, jobs []rule.Departure) {
	var limits []rule.Subject
	for _, left := range jobs {
		limits = append(limits, r.Conditions(left.Job)...)
	}
	r.parking.WakeEach(limits, func(limit rule.Subject) error { return r.wakeNext(ctx, limit) })
	if !r.d.Disk.WasFull() {
		return
	}
	for _, limit := range limits {
		if marked, err := r.parking.Marked(limit); !marked && err == nil {
			_ = r.removeIfIdle(ctx, limit) // its files may have come out of the reserve; or else they are swept
		}
	}
}

func (r *Rule) wakeNext(ctx context.Context, limit rule.Subject) error {
	s, err := r.lock(ctx, limit)
	if err != nil {
		return err
	}
	defer s.Done(false)
	_, err = s.wakeFront()
	return err
}

// Wake also ends the polling for an idle limit. A busy one keeps its marker and directories.
func (r *Rule) Wake(ctx context.Context, subjects []rule.Subject, wants rule.Filter) (woken []names.Path, err error) {
	for _, limit := range subjects {
		if limit.Kind() == Kind && ctx.Err() == nil {
			paths, failure := r.poll(ctx, limit, wants)
			woken, err = append(woken, paths...), cmp.Or(err, rule.IgnoreBusy(failure))
		}
	}
	return woken, cmp.Or(err, ctx.Err())
}

func (r *Rule) poll(ctx context.Context, limit rule.Subject, wants rule.Filter) ([]names.Path, error) {
	s, err := r.lock(ctx, limit)
	if err != nil {
		return nil, err
	}
	defer s.Done(false)
	woken, err := s.wakeFront()
	switch {
	case err != nil:
	case len(s.holders) == 0:
		err = r.parking.Unmark(ctx, limit)
	case wants != nil && len(s.holders) > s.leased: // this consumer may not want those that have been woken
		var wanted []names.Path
		wanted, err = s.wakeWanted(wants)
		woken = append(woken, wanted...)
	}
	return woken, err
}

// Phases has one that runs in every queue, since a limit that parks no job is not announced.
func (r *Rule) Phases() []recovery.Phase { return []recovery.Phase{{Name: "limits", Run: r.sweep}} }

func (r *Rule) sweep(p *recovery.Pass) error {
	return rule.SweepSubjects(p, dir, fs.ModeDir, r.removeIfIdle)
}

func (r *Rule) removeIfIdle(ctx context.Context, limit rule.Subject) error {
	s, err := r.lock(ctx, limit)
	if err != nil {
		return err
	}
	defer s.Done(false)
	if len(s.holders) > 0 {
		return nil
	}
	if err := s.dropTail(); err != nil {
		return err
	}
	_, err = r.d.Disk.RemoveDir(s.dir())
	return err
}
