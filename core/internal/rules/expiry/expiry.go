// Package expiry buries a job that has not been started in time. No job has a record: its header says
// when it was put, and its metadata for how long it is good.
package expiry

import (
	"cmp"
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/backlog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

const field = "steadq.expire"

// usedPath exists once a job has been put with an expiry. It spares other queues the sweep.
var usedPath = names.Path{Dir: records.Dir, File: "expiring"}

// Options are those of core.JobOptions, which documents them.
type Options struct{ Expire time.Duration }

// AddTo checks the options, and writes them into a job's metadata.
func (o Options) AddTo(metadata format.Metadata) error {
	if o.Expire < 0 {
		return errs.New(errs.ErrInvalid, "the expiry %v is negative", o.Expire)
	}
	if o.Expire > 0 {
		metadata[field] = format.Int(int64(o.Expire))
	}
	return nil
}

// Of reads them back.
func Of(metadata format.Metadata) Options {
	nanos, _ := metadata[field].Int()
	return Options{time.Duration(nanos)}
}

// Rule is expiry in one queue.
type Rule struct {
	rule.Base
	d *queuedir.Dir
}

// New touches nothing on disk.
func New(d *queuedir.Dir) *Rule { return &Rule{d: d} }

// Prepare refuses a job that would expire while it is still delayed.
func (r *Rule) Prepare(_ context.Context, draft *store.Draft) (guard bool, err error) {
	expire := Of(draft.Extension.Metadata).Expire
	if expire > 0 && draft.Extension.NotBefore >= wall.Add(draft.Floor, expire) {
		const never = "the job would expire after %v, before it is due; expiry counts from the put, so give a longer one"
		return false, errs.New(errs.ErrInvalid, never, expire)
	}
	if expire <= 0 {
		return false, nil
	}
	if used, err := r.d.Disk.Exists(usedPath); used || err != nil {
		return true, err
	}
	return true, r.d.Records.WriteAll(records.File{Path: usedPath})
}

func expired(job rule.Job, floor uint64) bool {
	expire := Of(job.Extension.Metadata).Expire
	return expire > 0 && job.Name.Attempt == 0 && floor >= wall.Add(job.Header.Created, expire)
}

func (r *Rule) burial(job rule.Job, floor uint64) ticket.Transition {
	return job.Transition(ticket.Bury, ticket.Buried(r.d.Format.Layout, job.Name, names.Expired, floor))
}

// Claim implements [rule.Rule].
func (r *Rule) Claim(_ context.Context, c rule.Claim) (rule.Permit, error) {
	if expired(c.Job, c.Floor) {
		return nil, &rule.Detour{Transition: r.burial(c.Job, c.Floor), Permit: rule.NoPermit}
	}
	return rule.NoPermit, nil
}

// Phases implements [rule.Rule].
func (r *Rule) Phases() []recovery.Phase {
	return []recovery.Phase{rule.GuardedPhase("expiry", r.sweep)}
}

// sweep buries the expired jobs that no claim has come to: those far back, and those that are parked.
func (r *Rule) sweep(p *recovery.Pass) error {
	if used, err := r.d.Disk.Exists(usedPath); !used {
		return err
	}
	dirs, err := r.d.Catalog.BucketDirs(names.Delayed)
	p.Each(append(dirs, names.Ready.Dir()), func(dir string) error {
		shards, err := r.d.Catalog.ShardDirs(dir)
		p.Each(shards, func(shard string) error { return r.sweepDir(p, shard) })
		return err
	})
	return err
}

func (r *Rule) sweepDir(p *recovery.Pass, dir string) error {
	files, err := r.d.Records.Names(dir, 0)
	bulk := r.d.Store.NewBulk()
	for _, file := range files {
		path := names.Path{Dir: dir, File: file}
		if place := path.String(); place < p.From {
			continue
		} else if p.Stop(place) {
			break
		}
		entry, invalid := r.d.Catalog.Parse(path)
		if invalid != nil || entry.Name.Attempt > 0 {
			continue
		}
		// What cannot be read is for a claim to report.
		if job, unread := r.d.Store.ReadHeader(entry); unread == nil && expired(job, p.Floor) {
			p.Fail(bulk.Begin(p.Ctx, path, r.burial(job, p.Floor)))
			p.Ops++
		}
	}
	buried, barrierErr := bulk.Commit()
	p.Dead += len(buried)
	if len(buried) > 0 && buried[0].From.State == names.Delayed {
		backlog.Reset(r.d)
	}
	return cmp.Or(err, barrierErr)
}
