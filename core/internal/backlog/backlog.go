// Package backlog holds a queue to a cap on its unfinished jobs, without listing them for each put.
//
// Producers share a tally that is never too low: each put adds to it, and nothing that finishes a job takes
// from it, so consumers pay nothing. Only when the tally has reached the cap is it brought down, by
// counting those shards again whose directory has changed. spec/extensions.md describes the file.
package backlog

import (
	"bytes"
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	// patience is how long a producer waits for the tally before it starts a new one, since whoever has
	// the old one may be suspended.
	patience = time.Second
	// Within margin of the cap, producers take turns until their jobs have appeared.
	margin = 1024
)

var tallyPath = names.Path{Dir: records.Dir, File: "backlog"}

// Admission is leave for some jobs to appear. Close it once they have.
type Admission struct {
	Jobs       int   // how many of those asked for, from the first
	Unfinished int64 // before them. It is exact if any was refused
	lock       *executor.File
}

// Close lets the next producer in.
func (a Admission) Close() { a.lock.Close() }

// Admit makes room for as many of the jobs as the cap allows, or if whole is set for all or none.
func Admit(ctx context.Context, d *queuedir.Dir, limit int64, jobs []names.JobID, whole bool) (Admission, error) {
	file, data, err := lockTally(ctx, d)
	if err != nil {
		return Admission{}, err
	}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	t, err := records.Decode[tally](d.Records, tallyPath, line, records.Version)
	if err != nil || t.Boot != d.Boot.String() || len(t.Shards) != int(d.Format.Shards) {
		err = t.countAll(ctx, d)
	} else if t.total()+int64(len(jobs)) > limit {
		err = t.bringDown(ctx, d)
	}
	if err != nil {
		file.Close()
		return Admission{}, err
	}
	a := Admission{Unfinished: t.total(), lock: file}
	a.Jobs = int(min(max(limit-a.Unfinished, 0), int64(len(jobs))))
	if whole && a.Jobs < len(jobs) {
		a.Jobs = 0
	}
	for _, id := range jobs[:a.Jobs] {
		shard := &t.Shards[d.Format.Shard(id)]
		shard.Jobs++
		shard.Changed = 0 // the put may fail, or go to delayed/
	}
	if _, err := file.WriteAt(append(records.Encode(records.Version, t), '\n'), 0); err != nil {
		Reset(d) // it may be torn
		file.Close()
		return Admission{}, err
	}
	if limit-t.total() >= margin {
		file.Close()
	}
	return a, nil
}

// Reset drops the tally, so that the next put counts every job. It is for whoever changes the cap, adds
// unfinished jobs other than by a put, or takes delayed ones away.
func Reset(d *queuedir.Dir) {
	_ = d.Disk.Unlink(tallyPath) // the change that called for this has its own outcome
}

// lockTally returns the file, locked, and its contents.
func lockTally(ctx context.Context, d *queuedir.Dir) (*executor.File, []byte, error) {
	for {
		file, err := d.Disk.OpenOrCreate(tallyPath)
		if errs.Absent(err) { // it was reset as soon as it was made
			file, err = d.Disk.OpenOrCreate(tallyPath)
		}
		if err != nil {
			return nil, nil, err
		}
		data, current, err := awaitTurn(ctx, d, file)
		if current {
			return file, data, nil
		}
		file.Close()
		if err != nil {
			return nil, nil, err
		}
	}
}

// awaitTurn locks and reads a tally, and reports whether it is still the queue's.
func awaitTurn(ctx context.Context, d *queuedir.Dir, file *executor.File) (data []byte, current bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = gate.Poll(waiting, func() (bool, error) { return file.TryLock(fslinux.Exclusive, fslinux.Span{}) })
	abandoned := err != nil && waiting.Err() != nil
	if ctx.Err() != nil {
		return nil, false, errs.New(ctx.Err(), "waiting to count the jobs of %s: %v", d.Root, ctx.Err())
	} else if err != nil && !abandoned {
		return nil, false, err
	}
	data, held, err := file.ReadAll()
	if err != nil {
		return nil, false, err
	}
	named, err := d.Disk.Stat(tallyPath)
	if err != nil || named.Inode != held.Inode {
		return nil, false, errs.IgnoreAbsent(err)
	}
	if abandoned {
		return nil, false, errs.IgnoreAbsent(d.Disk.Unlink(tallyPath))
	}
	return data, true, nil
}
