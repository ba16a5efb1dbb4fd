// Package keys makes puts idempotent. A key's record says which job took it, and whether it is still
// held follows from that job: it is while the job is in the queue, and for a time after its ack. So a
// program that knows nothing of keys can settle the job.
package keys

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	dir = records.Dir + "/keys"
	// markField holds the key of a job that is being taken out.
	markField = "key"
)

// Rule is the keys of one queue.
type Rule struct {
	rule.Base
	d *queuedir.Dir
}

// New touches nothing on disk.
func New(d *queuedir.Dir) *Rule { return &Rule{d: d} }

type record struct {
	ID    names.JobID   `json:"job_id"`
	Path  string        `json:"first_path"` // saves a search while the job has not moved
	TTL   time.Duration `json:"ttl_ns"`
	Acked uint64        `json:"acked_ns,omitzero"`
	Until string        `json:"until,omitzero"`
}

func pathOf(key rule.Subject) names.Path {
	return names.Path{Dir: dir + "/" + string(key[1]), File: string(key)}
}

func (rec record) file(key rule.Subject) records.File {
	return records.File{Path: pathOf(key), Data: records.Encode(records.Version, rec)}
}

func (r *Rule) read(key rule.Subject) (record, error) {
	return records.Read[record](r.d.Records, pathOf(key))
}

// readOwn reports whether the key's record is that of this job.
func (r *Rule) readOwn(key rule.Subject, id names.JobID) (rec record, own bool, err error) {
	rec, err = r.read(key)
	if records.Unusable(err) {
		return rec, false, nil
	}
	return rec, err == nil && rec.ID == id, err
}

func (r *Rule) outlived(ttl time.Duration, acked uint64) bool {
	return ttl <= 0 || wall.Nanos(r.d.Sys.Now()) >= wall.Add(acked, ttl)
}

// ackedBy dates an ack that nobody has recorded. A copy or a chmod renews a file's change time, but
// cannot move a receipt out of its bucket.
func (r *Rule) ackedBy(receipt names.Name, file fslinux.Info) uint64 {
	return min(wall.Nanos(file.Changed), (uint64(receipt.Bucket)+1)*r.d.Format.TerminalWidth)
}

// Subjects implements [rule.Rule].
func (r *Rule) Subjects(job rule.Job) []rule.Subject {
	if key, keyed := keyOf(job); keyed {
		return []rule.Subject{key}
	}
	return nil
}

// Admit finds the duplicates.
func (r *Rule) Admit(ctx context.Context, _ *rule.Locks, puts []*rule.Put) error {
	locator := r.d.Catalog.NewLocator()
	defer locator.Close()
	first := map[rule.Subject]*rule.Put{}
	for _, put := range puts {
		key, keyed := keyOf(put.Job)
		switch {
		case !keyed || !put.Open():
		case first[key] != nil:
			put.Duplicate, put.SameAs = true, first[key]
		default:
			put.Holder, put.Duplicate, put.Err = r.holder(ctx, locator, key)
			if put.Open() {
				first[key] = put
			}
		}
	}
	return nil
}

// holder returns the job that holds a key, if any does.
func (r *Rule) holder(ctx context.Context, locator *catalog.Locator, key rule.Subject) (catalog.Entry, bool, error) {
	rec, err := r.read(key)
	if err != nil {
		return catalog.Entry{}, false, errs.IgnoreAbsent(err)
	}
	if acked := r.ackedAt(key, rec); acked != 0 {
		return catalog.Entry{Name: names.Name{ID: rec.ID, State: names.Receipt}}, !r.outlived(rec.TTL, acked), nil
	}
	if first, err := r.d.Catalog.Parse(names.SplitPath(rec.Path)); err == nil {
		if unmoved, err := r.d.Disk.Exists(first.Path); unmoved || err != nil {
			return first, unmoved, err
		}
	}
	job, err := locator.Locate(ctx, rec.ID)
	switch {
	case rec.Until == UntilLeased && (errors.Is(err, catalog.ErrMoving) || err == nil && !unstarted(job.Name)):
		return job, false, nil // it may have read its input already, so a new put is no duplicate
	case errors.Is(err, catalog.ErrMoving):
		return catalog.Entry{Name: names.Name{ID: rec.ID, State: names.Leased}}, true, nil
	case errs.IsAny(err, errs.ErrNotFound, catalog.ErrUnproven): // it would have had to dodge every listing
		return job, false, nil
	case err != nil || job.Name.State != names.Receipt:
		return job, err == nil, err
	}
	file, err := r.d.Disk.Stat(job.Path)
	if err != nil || !r.outlived(rec.TTL, r.ackedBy(job.Name, file)) {
		return job, err == nil, errs.IgnoreAbsent(err)
	}
	// If the ack were undone by a crash, two jobs would have the key.
	return job, false, locator.SyncDirOf(job)
}

func unstarted(job names.Name) bool {
	return job.Attempt == 0 && (job.State == names.Ready || job.State == names.Delayed)
}

// Prepare implements [rule.Rule].
func (r *Rule) Prepare(_ context.Context, draft *store.Draft) (guard bool, err error) {
	return Of(draft.Extension.Metadata).Until != "", nil
}

// Records gives a receipt one for as long as it is sure to hold the key.
func (r *Rule) Records(job rule.Job) []records.File {
	const margin = 10 * time.Second // or a check could race with the sweep
	key, keyed := keyOf(job)
	if !keyed {
		return nil
	}
	o := Of(job.Extension.Metadata)
	ttl := max(o.TTL, 0)
	if o.Until == UntilLeased && job.Name.Generation > 0 {
		return nil // it may have given the key up
	}
	if job.Name.State == names.Receipt && r.outlived(ttl-margin, r.ackedBy(job.Name, job.Info)) {
		return nil
	}
	rec := record{ID: job.Name.ID, Path: r.d.Format.Path(job.Name).String(), TTL: ttl, Until: o.Until}
	return []records.File{rec.file(key)}
}

// Inherit lets a copy keep a key that old holds here, or once held and nobody has taken since.
func (r *Rule) Inherit(ctx context.Context, old rule.Job, copied format.Metadata) error {
	key, keyed := keyOf(old)
	if !keyed {
		return nil
	}
	if _, own, err := r.readOwn(key, old.Header.ID); own || err != nil {
		return err
	}
	locator := r.d.Catalog.NewLocator()
	defer locator.Close()
	_, taken, err := r.holder(ctx, locator, key)
	foreign, statErr := rule.AnyMovedIn(r.d)
	if taken || foreign {
		delete(copied, keyField)
		delete(copied, uniqueField)
		delete(copied, ttlField)
		delete(copied, untilField)
	}
	return cmp.Or(err, statErr)
}

// Mark implements [rule.Rule].
func (r *Rule) Mark(job rule.Job) (field, value string) {
	key, _ := keyOf(job)
	return markField, string(key)
}

// Drop frees the keys that these jobs took.
func (r *Rule) Drop(gone []rule.Marks) error {
	var free []rule.Subject
	for _, job := range gone {
		key, keyed := rule.ParseSubject(job.Fields[markField])
		if !keyed {
			continue
		}
		if _, own, err := r.readOwn(key, job.ID); err != nil {
			return err
		} else if own {
			free = append(free, key)
		}
	}
	return r.erase(free)
}

func (r *Rule) erase(keys []rule.Subject) error {
	byDir := map[string][]string{}
	for _, key := range keys {
		path := pathOf(key)
		byDir[path.Dir] = append(byDir[path.Dir], path.File)
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		if err := r.d.Disk.Erase(dir, byDir[dir]...); err != nil {
			return err
		}
	}
	return nil
}
