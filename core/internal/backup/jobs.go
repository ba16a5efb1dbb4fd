package backup

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// copyJobs takes the receipts after the jobs, whose payloads may not outlast their acks for long. A job that
// was being requeued comes last, because it is wanted only if its copy has turned out not to be there.
func (b *backup) copyJobs() error {
	turns := []func(names.Name) bool{
		func(job names.Name) bool { return !b.cut.replacing[job.ID] && job.State != names.Receipt },
		func(job names.Name) bool { return !b.cut.replacing[job.ID] && job.State == names.Receipt },
		func(job names.Name) bool { return b.cut.replacing[job.ID] && !b.replaced[job.ID] },
	}
	if len(b.cut.replacing) == 0 {
		turns = turns[:2]
	}
	for _, inTurn := range turns {
		moved := map[names.JobID]sighting{}
		err := b.cut.eachJob(func(job sighting) error {
			if !inTurn(job.name) {
				return nil
			}
			if err := b.copyJob(job, job); !errs.Absent(err) {
				return err
			}
			moved[job.name.ID] = job
			if len(moved) < maxFollowed {
				return nil
			}
			return b.followMoved(moved)
		})
		if err == nil {
			err = b.followMoved(moved)
		}
		if err != nil {
			return err
		}
	}
	for _, batch := range b.cut.committed {
		if err := batch.checkWhole(); err != nil {
			return err
		}
	}
	return b.followRequeued()
}

// opened is a job's file, which can be read to its end whatever becomes of its name.
type opened struct {
	*store.Object                // nil if it is corrupt
	corrupt       *executor.File // or else this is
	result        *executor.File
}

func (o opened) release() {
	o.Close()
	o.corrupt.Close()
	o.result.Close()
}

// open fails with ENOENT if the job has moved on.
func (b *backup) open(at sighting) (o opened, err error) {
	if at.name.State == names.Receipt { // first, since a result is deleted only after its receipt
		o.result, err = b.Disk.Open(resultPath(b.Format.Layout, at.name), fslinux.ReadOnly)
		if errs.IgnoreAbsent(err) != nil {
			return o, err
		}
	}
	o.Object, err = b.Store.Open(catalog.Entry{Name: at.name, Path: at.path})
	if errors.Is(err, errs.ErrCorrupt) { // its bytes are evidence, and may be worth saving
		o.corrupt, err = b.Disk.Open(at.path, fslinux.ReadOnly)
	}
	if err != nil {
		o.release()
	}
	return o, err
}

func resultPath(layout names.Layout, receipt names.Name) names.Path {
	dir := attachments.ResultsDir + "/" + layout.Shard(receipt.ID).String()
	return names.Path{Dir: dir, File: receipt.ID.String() + "." + hex.EncodeToString(receipt.Token[:])}
}

// copyJob archives the file at one place as the job that the cut had. ENOENT means that it is not there.
func (b *backup) copyJob(was, at sighting) error {
	batch := b.cut.batchOf[at.name.ID]
	if batch != nil && at.nonce == "" {
		batch.published = true
	}
	o, err := b.open(at)
	if err != nil {
		return err
	}
	defer o.release()
	if batch != nil && at.nonce != "" {
		batch.staged++
	}
	if at.name.State == names.Receipt && (was.name.State == names.Receipt || o.Object != nil && o.Compact) {
		b.lose(was) // with no payload left, it stays done
		was = at
	}
	return b.writeJob(was, o)
}

func (b *backup) lose(job sighting) {
	if job.name.State != names.Receipt {
		b.lost.add(0, job.path.String())
	}
}

func (b *backup) writeJob(as sighting, o opened) (err error) {
	path := as.path // a schedule's staged job is left for the restored schedule to put
	if as.name.State == names.Leased {
		as.name = ticket.Released(as.name)
	}
	if as.name.State != 0 {
		path = b.Format.Path(as.name)
	}
	b.out.count(as.name.State)
	if o.Object == nil {
		return b.writeFile(path, o.corrupt)
	}
	if parent, requeued := requeuedFrom(o.Object); requeued && (o.Header.Created >= b.since || b.cut.replacing[parent]) {
		b.copies[o.Header.ID], b.replaced[parent] = true, true
	}
	e := entry{name: path.String(), size: o.Info.Size, modified: o.Info.Modified}
	_, _, timed := as.name.ID.Order()
	e.exactTime = !timed
	if e.guest, err = b.isGuest(o.Object); err != nil {
		return err
	}
	if err := b.out.file(e, o.Raw()); err != nil || as.name.State != names.Receipt || o.result == nil {
		return err
	}
	return b.writeFile(o.result.Path, o.result)
}

func (b *backup) writeFile(path names.Path, file *executor.File) error {
	info, err := file.Stat()
	if err != nil || info.Type != 0 {
		return err
	}
	if path.String() == runJournal {
		info.Size = min(info.Size, b.cut.journalSize)
	}
	e := entry{name: path.String(), size: info.Size, modified: info.Modified}
	return b.out.file(e, io.NewSectionReader(file, 0, info.Size))
}

func requeuedFrom(job rule.Job) (parent names.JobID, requeued bool) {
	text, _ := job.Extension.Metadata[engine.RequeuedFromKey].Text()
	parent, err := names.ParseJobID(text)
	return parent, err == nil
}

// isGuest reports whether a job was moved in, so that its key, group or place belongs to another queue. A job
// that has gone on since it was opened may have given its records up, and is taken for one of this queue.
func (b *backup) isGuest(job rule.Job) (bool, error) {
	if !b.hasGuests || !isJobDir(job.Path.Dir) || job.Name.State == names.Receipt {
		return false, nil
	}
	lacks := false
	for _, want := range b.rules.RecordsOf(job) {
		if want.Path.Dir == rule.WaitsDir {
			continue
		}
		data, err := b.Disk.ReadFile(want.Path)
		if errs.IgnoreAbsent(err) != nil {
			return false, err
		}
		var owner struct {
			ID names.JobID `json:"job_id"`
		}
		if err == nil && (json.Unmarshal(data, &owner) != nil || owner.ID == job.Name.ID) {
			return false, nil
		}
		lacks = true
	}
	if !lacks {
		return false, nil
	}
	return b.Disk.Exists(job.Path)
}
