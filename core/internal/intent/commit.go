package intent

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/names"
)

// An intent writes every file that it will need before its commit, so that all their contents share one wait for
// the disk. After that it only renames. Each of its barriers but the last is there for the order alone, and so may
// cost nothing: see executor.InstallAhead.

// draft is a record under a temporary name.
type draft struct {
	records.File
	temp *executor.File
}

// committed marks a failure that came after an intent was committed, or may have been.
type committed struct{ error }

// addJob takes a job whose file is open and unsynced. A late file stays open, to be synced with its last name.
func (in *intent) addJob(job rule.Job, file *executor.File) {
	if in.files == nil {
		in.files = map[names.JobID]*executor.File{}
	}
	file.StartWriteback()
	in.jobs, in.files[job.Name.ID] = append(in.jobs, job), file
	in.syncs = append(in.syncs, func() error {
		if file.Late() {
			return file.WriteBack()
		}
		defer file.Close()
		return file.Sync()
	})
}

func (in *intent) closeFiles() {
	for _, job := range in.jobs {
		in.files[job.Name.ID].Close()
	}
}

// commit puts the intent's record ahead of all that it is to do. After an error other than committed nothing has
// happened, and the job files are gone.
func (t *Txn) commit(in *intent) error {
	nonce := t.Disk.Unique()
	in.Nonce = hex.EncodeToString(nonce[:])
	record, err := t.stage(in)
	if err == nil {
		if err = t.install(record); err == nil {
			return nil
		}
		if exists, statErr := t.Disk.Exists(in.lane.record); exists || statErr != nil {
			discardDrafts(in.drafts)
			return committed{err}
		}
	}
	discardDrafts(in.drafts)
	t.discard(in.jobs)
	return err
}

// stage does all that comes before the commit, and returns the draft of the commit record.
func (t *Txn) stage(in *intent) (record draft, err error) {
	if err := t.Disk.Healthy(); err != nil {
		return record, err
	}
	if err := rule.Announce(t.caller, t.Dir); err != nil {
		return record, err
	}
	if in.lane, err = t.takeLane(in.Nonce); err != nil {
		return record, err
	}
	t.held.Vouch(in.lane.lock)
	staged := t.Disk.NewChanges() // installing the record syncs tmp/, where the files come from
	defer staged.Close()
	if err := t.stageJobs(in, staged); err != nil {
		return record, err
	}
	own := records.File{Path: in.lane.record, Data: records.Encode(records.Version, in)}
	for _, file := range append(t.recordsOf(in.jobs), own) {
		if err := t.addDraft(in, file); err != nil {
			return record, err
		}
	}
	if in.lane != firstLane { // for the announcement
		in.syncs = append(in.syncs, func() error { return t.Disk.SyncDirAhead(records.Dir) })
	}
	if len(in.jobs) > 0 {
		in.syncs = append(in.syncs, staged.SyncAhead)
	}
	if err := t.syncFiles(in); err != nil {
		return record, err
	}
	last := len(in.drafts) - 1
	record, in.drafts = in.drafts[last], in.drafts[:last]
	return record, nil
}

func (t *Txn) stageJobs(in *intent, changes *executor.Changes) error {
	in.Subjects = []rule.Subject{}
	for _, job := range in.jobs {
		in.Subjects = append(in.Subjects, t.rules.Subjects(job)...)
		home := t.Format.Path(job.Name)
		staged := names.Path{Dir: in.lane.staging, File: in.Nonce + "." + home.File}
		if err := changes.Stage(job.Path, staged); err != nil {
			_ = t.Disk.Unlink(staged)
			return err
		}
		job.Path, in.Paths = staged, append(in.Paths, home.String())
	}
	return nil
}

// recordsOf returns each file once, although many jobs may call for the same marker.
func (l *Log) recordsOf(jobs []rule.Job) (files []records.File) {
	for _, job := range jobs {
		files = append(files, l.rules.RecordsOf(job)...)
	}
	slices.SortStableFunc(files, func(a, b records.File) int {
		return cmp.Or(strings.Compare(a.Path.Dir, b.Path.Dir), strings.Compare(a.Path.File, b.Path.File))
	})
	return slices.CompactFunc(files, func(a, b records.File) bool { return a.Path == b.Path })
}

// addDraft leaves the file open for syncFiles, which it runs early if descriptors are short.
func (t *Txn) addDraft(in *intent, file records.File) error {
	if t.Disk.Crowded() {
		if err := t.syncFiles(in); err != nil {
			return err
		}
	}
	temp, err := t.Disk.CreateTemp()
	if err != nil {
		return err
	}
	in.drafts = append(in.drafts, draft{file, temp})
	if len(file.Data) > 0 {
		_, err = temp.WriteAt(file.Data, 0)
		temp.StartWriteback()
	}
	in.syncs = append(in.syncs, func() error {
		defer temp.Close()
		return temp.SyncAhead()
	})
	return err
}

// syncFiles runs the syncs that the intent has gathered, side by side.
func (t *Txn) syncFiles(in *intent) error {
	syncs := in.syncs
	in.syncs = nil
	failures := make([]error, len(syncs))
	t.Sys.Parallel(len(syncs), func(i int) { failures[i] = syncs[i]() })
	return cmp.Or(failures...)
}

// install gives drafts their names. It leaves no temporary file.
func (t *Txn) install(drafts ...draft) error {
	moves, files := make([]executor.Move, len(drafts)), make([]records.File, len(drafts))
	for i, d := range drafts {
		moves[i], files[i] = executor.Move{From: d.temp.Path, To: d.Path}, d.File
	}
	err := t.Disk.InstallAhead(moves...)
	if executor.IsUnsynced(err) {
		// Whoever finds the records will trust an fsync of their own, which would write nothing.
		_ = t.Records.WriteAll(files...)
	}
	if err != nil {
		discardDrafts(drafts)
	}
	return err
}

func discardDrafts(drafts []draft) {
	for _, d := range drafts {
		d.temp.Discard()
	}
}

func (l *Log) writeRecord(in *intent) error { return records.Write(l.Records, in.lane.record, in, 0) }

func (t *Txn) discard(jobs []rule.Job) {
	for _, job := range jobs {
		_ = t.Disk.Unlink(job.Path) // or else a sweep does
	}
}
