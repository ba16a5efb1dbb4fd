package coord

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// keyRecord says which job took a key. Whether it still holds it follows from that job's state, so
// nobody has to touch the record to settle the job.
type keyRecord struct {
	Version int           `json:"version"`
	ID      names.JobID   `json:"job_id"`
	Path    string        `json:"first_path"` // saves a search while the job has not moved
	TTL     time.Duration `json:"ttl_ns"`
	Acked   uint64        `json:"acked_ns,omitzero"` // set when the receipt is about to go
}

func keyPath(key hash) names.Path {
	return names.Path{Dir: keysDir + "/" + string(key[1:2]), File: string(key)}
}

func (r keyRecord) at(key hash) record {
	r.Version = recordVersion
	data, _ := json.Marshal(r) // none of its fields can fail
	return record{keyPath(key), data}
}

func (c *Coordinator) readKey(key hash) (r keyRecord, err error) {
	data, err := c.Disk.ReadFile(keyPath(key))
	if err == nil && (json.Unmarshal(data, &r) != nil || r.Version != recordVersion) {
		err = errs.Repair.Errorf(errs.ErrCorrupt, "%s is damaged", c.Disk.Abs(keyPath(key).String()))
	}
	return r, err
}

func (c *Coordinator) outlived(r keyRecord, acked uint64) bool {
	return r.TTL <= 0 || wall.Nanos(c.Sys.Now()) >= wall.Add(acked, r.TTL)
}

// keyHolder returns the job that holds a key, if any does.
func (x *session) keyHolder(key hash) (holder catalog.Entry, held bool, err error) {
	r, err := x.readKey(key)
	if err != nil {
		return holder, false, errs.IgnoreAbsent(err)
	}
	if r.Acked != 0 {
		return catalog.Entry{Name: names.Name{ID: r.ID, State: names.Receipt}}, !x.outlived(r, r.Acked), nil
	}
	if first, err := x.Catalog.Parse(names.SplitPath(r.Path)); err == nil {
		if unmoved, err := x.Disk.Exists(first.Path); unmoved || err != nil {
			return first, unmoved, err
		}
	}
	holder, err = x.locator.Locate(x.ctx, r.ID)
	if errors.Is(err, errs.ErrNotFound) {
		return holder, false, nil
	} else if err != nil || holder.Name.State != names.Receipt {
		return holder, err == nil, err
	}
	receipt, err := x.Disk.Stat(holder.Path)
	if err != nil || !x.outlived(r, wall.Nanos(receipt.Changed)) {
		return holder, err == nil, errs.IgnoreAbsent(err)
	}
	// If the ack were undone by a crash, two jobs would have the key.
	return holder, false, x.syncAck(holder.Path)
}

// syncAck makes a receipt that the locator has seen durable. One barrier covers all that it had seen.
func (x *session) syncAck(receipt names.Path) error {
	if census := x.locator.Censuses(); x.synced[receipt.Dir] != census {
		if err := x.Disk.SyncIfPresent(receipt.Dir); err != nil {
			return err
		}
		x.synced[receipt.Dir] = census
	}
	return nil
}

// dropKeys frees the keys that these jobs took.
func (x *session) dropKeys(jobs []leaving) error {
	byDir := map[string][]string{}
	for _, job := range jobs {
		if job.Key == "" {
			continue
		}
		r, err := x.readKey(job.Key)
		if path := keyPath(job.Key); err == nil && r.ID == job.ID {
			byDir[path.Dir] = append(byDir[path.Dir], path.File)
		} else if errs.IgnoreAbsent(err) != nil && !errors.Is(err, errs.ErrCorrupt) {
			return err
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		if err := x.Disk.Erase(dir, byDir[dir]...); err != nil {
			return err
		}
	}
	return nil
}
