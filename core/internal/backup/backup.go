// Package backup copies a queue that is in use into a tar stream, and makes a queue from one.
//
// A backup takes no lock and changes nothing. It rests on two facts: a job's bytes never change, and its name
// is all of its state. So it first takes a cut, which is every name as it stood at one moment, and writes
// nothing meanwhile. Then it copies each job under the name that it had in the cut, from wherever the file has
// got to. A slow reader thus delays only the bytes, and the states in an archive all belong together: no
// follower is free there unless its group is complete there.
//
// survey.go lists directories without missing what moves, cut.go takes the cut, jobs.go copies the jobs,
// and files.go the rest. archive.go has the stream, and restore.go the way back. spec/backup.md describes
// the archive, and says what becomes of each file.
package backup

import (
	"bufio"
	"context"
	"io"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/rules"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/names"
)

// Report is core.BackupReport, which documents the fields.
type Report struct {
	Jobs     int64
	Receipts int64
	Bytes    int64
}

func (r *Report) count(state names.State) {
	if state == names.Receipt {
		r.Receipts++
	} else {
		r.Jobs++
	}
}

type backup struct {
	*queuedir.Dir
	ctx   context.Context
	out   *writer
	cut   *cut
	rules *rule.Set

	hasGuests bool
	since     uint64               // no job that was made during the backup has an earlier creation time
	copies    map[names.JobID]bool // requeued since then, and in the archive
	replaced  map[names.JobID]bool // the jobs that those are copies of
	lost      *pile                // unfinished in the cut, and gone before they could be copied
}

// Write archives a queue. progress is called after each file, and along a large one.
func Write(ctx context.Context, d *queuedir.Dir, to io.Writer, progress func(Report)) (Report, error) {
	buffer := bufio.NewWriterSize(to, bufferSize)
	b := &backup{
		Dir: d, ctx: ctx, out: newWriter(ctx, buffer, progress), cut: newCut(d), rules: rules.New(d),
		copies: map[names.JobID]bool{}, replaced: map[names.JobID]bool{}, lost: newPile(1),
	}
	defer b.cut.close()
	defer b.lost.close()
	for _, step := range []func() error{b.begin, b.writeHead, b.copyJobs, b.copyFiles, b.out.close, buffer.Flush} {
		if err := step(); err != nil {
			return b.out.Report, err
		}
	}
	return b.out.Report, nil
}

func (b *backup) begin() error {
	floor, err := b.Wall.Peek()
	if err != nil {
		return err
	}
	b.since = floor - min(floor, 2*b.Format.DelayedWidth) // a floor can fall back within its bucket
	if _, err := b.Settings.Get(); err != nil {           // those of a later release may mean anything
		return err
	}
	if err := b.cut.take(b.ctx); err != nil {
		return err
	}
	b.hasGuests, err = rule.AnyMovedIn(b.Dir)
	return err
}

// writeHead comes after the cut, since the settings get their marks before the jobs that need them.
func (b *backup) writeHead() error {
	layout, err := b.Format.Encode()
	if err != nil {
		return err
	}
	current, err := b.Disk.ReadFile(settings.Path)
	if errs.Absent(err) {
		current = records.Encode(records.Version, settings.Settings{})
	} else if err != nil {
		return err
	}
	return b.out.head(head{[]byte(version), layout, current}, b.Sys.Now())
}
