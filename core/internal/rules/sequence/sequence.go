// Package sequence runs the jobs with one order key one at a time, in the order of their puts.
//
// Each job is given a place when it is put: a time, which a requeued copy keeps. The key's directory has a
// file for each place, which goes when its job is acked or removed. Only the job at the first place may be
// claimed, and any other that a consumer meets is parked until it is the first.
package sequence

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// Kind is that of an order key's subject.
const Kind rule.Kind = 'o'

const (
	dir                  = records.Dir + "/order"
	keyField, placeField = "steadq.order_key", "steadq.order_place"
	// markField holds the path of the place of a job that is being taken out.
	markField = "place"
)

// Options are those of core.JobOptions, which documents them.
type Options struct{ Key string }

// AddTo checks the options, and writes them into a job's metadata.
func (o Options) AddTo(metadata format.Metadata) error {
	rule.SetName(metadata, keyField, o.Key)
	return rule.CheckName(o.Key)
}

// Of reads them back.
func Of(metadata format.Metadata) Options { return Options{rule.Name(metadata, keyField)} }

// Rule is the order keys of one queue.
type Rule struct {
	rule.Base
	parking *rule.Parking
	d       *queuedir.Dir
	locker  *rule.Locker
	epoch   atomic.Uint64 // of this boot, once it is known to be durable

	mu        sync.Mutex
	lastPlace uint64                         // the latest time that this handle has given out
	fronts    map[rule.Subject][]string      // the first places of long lines
	polled    map[rule.Subject]time.Duration // for those lines, when the job at the head was last searched for
}

// New touches nothing on disk.
func New(parking *rule.Parking) *Rule {
	d := parking.Dir
	return &Rule{
		parking: parking, d: d, locker: rule.NewLocker(d),
		fronts: map[rule.Subject][]string{}, polled: map[rule.Subject]time.Duration{},
	}
}

// record is what a place's file holds.
type record struct {
	ID   names.JobID `json:"job_id"`
	Path string      `json:"first_path"` // saves a search
}

func dirOf(key rule.Subject) string { return dir + "/" + string(key) }

func keyOf(place names.Path) rule.Subject { return rule.Subject(names.SplitPath(place.Dir).File) }

// Prepare gives the job its place.
func (r *Rule) Prepare(ctx context.Context, draft *store.Draft) (guard bool, err error) {
	if Of(draft.Extension.Metadata).Key == "" {
		return false, nil
	}
	draft.Extension.Metadata = maps.Clone(draft.Extension.Metadata)
	draft.Extension.Metadata[placeField], err = r.newPlace(ctx, draft.Floor)
	return true, err
}

// Subjects implements [rule.Rule].
func (r *Rule) Subjects(job rule.Job) []rule.Subject { return r.Conditions(job) }

// Conditions implements [rule.Rule].
func (r *Rule) Conditions(job rule.Job) []rule.Subject {
	if place, ordered := placeOf(job); ordered {
		return []rule.Subject{keyOf(place)}
	}
	return nil
}

// IsWaiting reports whether a job is parked for its turn.
func IsWaiting(job rule.Job) bool {
	place, ordered := placeOf(job)
	return ordered && job.Name.NotBefore == keyOf(place).ParkTime()
}

// Records implements [rule.Rule].
func (r *Rule) Records(job rule.Job) []records.File {
	place, ordered := placeOf(job)
	if !ordered || job.Name.State == names.Receipt {
		return nil
	}
	rec := record{job.Header.ID, r.d.Format.Path(job.Name).String()}
	return []records.File{{Path: place, Data: records.Encode(records.Version, rec)}}
}

// holds reports whether a place is there, and not another job's.
func (r *Rule) holds(place names.Path, id names.JobID) (bool, error) {
	rec, err := records.Read[record](r.d.Records, place)
	if errors.Is(err, errs.ErrCorrupt) {
		return true, nil // its name says enough
	}
	return err == nil && rec.ID == id, errs.IgnoreAbsent(err)
}

// Inherit lets a copy keep a place that old still has. Any other goes to the back, unless the job was
// moved into a queue that release 1 can open.
func (r *Rule) Inherit(ctx context.Context, old rule.Job, copied format.Metadata) error {
	place, ordered := placeOf(old)
	if !ordered {
		return nil
	}
	if own, err := r.holds(place, old.Header.ID); err != nil || own && old.Name.State != names.Receipt {
		return err
	}
	if current, err := r.d.Settings.Get(); !current.Guarded {
		delete(copied, keyField)
		delete(copied, placeField)
		return err
	}
	floor, err := r.d.Wall.Floor(ctx)
	if err == nil {
		copied[placeField], err = r.newPlace(ctx, floor)
	}
	return err
}

// Mark implements [rule.Rule].
func (r *Rule) Mark(job rule.Job) (field, value string) {
	if place, ordered := placeOf(job); ordered {
		value = place.String()
	}
	return markField, value
}

// Drop leaves a place that a copy has taken over.
func (r *Rule) Drop(gone []rule.Marks) error {
	var places []names.Path
	for _, job := range gone {
		if path := job.Fields[markField]; strings.HasPrefix(path, dir+"/") {
			rec, err := records.Read[record](r.d.Records, names.SplitPath(path))
			if errs.IgnoreAbsent(err) != nil && !errors.Is(err, errs.ErrCorrupt) {
				return err
			} else if err != nil || rec.ID == job.ID { // one that is absent may still lack its barrier
				places = append(places, names.SplitPath(path))
			}
		}
	}
	return rule.Erase(r.d, places...)
}

// Retire makes durable that the places of acked jobs have gone.
func (r *Rule) Retire(receipts []rule.Job) ([]rule.Job, error) {
	return receipts, rule.RetireFiles(r.d, dir, receipts, placeOf)
}

// DropMissing gives up the place of a job that is not in the queue.
func (r *Rule) DropMissing(ctx context.Context, id names.JobID) (bool, error) {
	keys, err := rule.ListSubjects(r.d.Records, dir, fs.ModeDir)
	for _, key := range keys {
		places, err := r.places(key)
		if err != nil {
			return false, err
		}
		for _, place := range places {
			path := names.Path{Dir: dirOf(key), File: place}
			if rec, _ := records.Read[record](r.d.Records, path); rec.ID == id {
				return r.parking.EraseIfMissing(ctx, key, id, path)
			}
		}
		if err := ctx.Err(); err != nil {
			return false, err
		}
	}
	return false, err
}

// Check implements [rule.Rule]. The check of the jobs then writes a deleted place again.
func (r *Rule) Check(repair bool, report func(rule.Finding)) error {
	keys, err := rule.ListSubjects(r.d.Records, dir, fs.ModeDir)
	for _, key := range keys {
		places, err := r.places(key)
		for i := 0; i < len(places) && err == nil; i++ {
			path := names.Path{Dir: dirOf(key), File: places[i]}
			damage := rule.Finding{Path: path, Kind: "order_record_damaged", Detail: "the jobs behind it may never be woken"}
			err = rule.CheckRecord[record](r.d, damage, repair, report)
		}
		if err != nil {
			return err
		}
	}
	return err
}
