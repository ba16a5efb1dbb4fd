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
// the disk. After that it only renames.

// draft is a record under a temporary name.
type draft struct {
	records.File
	temp *executor.File
}

// committed marks a failure that came after an intent was committed, or may have been.
type committed struct{ error }

// commit makes the intent durable. After an error other than committed nothing has happened, and the
// job files are gone.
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
	for _, file := range in.unsynced {
		file.Close()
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
	var dirs []string // installing the record syncs tmp/, where the files come from
	if in.lane != firstLane {
		dirs = append(dirs, records.Dir) // for the announcement
	}
	if len(in.jobs) > 0 {
		dirs = append(dirs, in.lane.staging)
	}
	if err := t.stageJobs(in); err != nil {
		return record, err
	}
	own := records.File{Path: in.lane.record, Data: records.Encode(records.Version, in)}
	for _, file := range append(t.recordsOf(in.jobs), own) {
		if err := t.addDraft(in, file); err != nil {
			return record, err
		}
	}
	if err := t.syncFiles(in, dirs...); err != nil {
		return record, err
	}
	last := len(in.drafts) - 1
	record, in.drafts = in.drafts[last], in.drafts[:last]
	return record, nil
}

func (t *Txn) stageJobs(in *intent) error {
	for _, job := range in.jobs {
		home := t.Format.Path(job.Name)
		staged := names.Path{Dir: in.lane.staging, File: in.Nonce + "." + home.File}
		if err := t.Disk.Install(job.Path, staged, executor.Advisory|executor.Exclusive); err != nil {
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
	in.drafts, in.unsynced = append(in.drafts, draft{file, temp}), append(in.unsynced, temp)
	if len(file.Data) > 0 {
		_, err = temp.WriteAt(file.Data, 0)
		temp.StartWriteback()
	}
	return err
}

// syncFiles syncs and closes the intent's open files, side by side with some directories.
func (t *Txn) syncFiles(in *intent, dirs ...string) error {
	files := in.unsynced
	in.unsynced = nil
	failures := make([]error, len(files)+len(dirs))
	t.Sys.Parallel(len(failures), func(i int) {
		if i >= len(files) {
			failures[i] = t.Disk.SyncDir(dirs[i-len(files)])
			return
		}
		failures[i] = files[i].Sync()
		files[i].Close()
	})
	return cmp.Or(failures...)
}

// install gives drafts their names, durably. It leaves no temporary file.
func (t *Txn) install(drafts ...draft) error {
	moves, files := make([]executor.Move, len(drafts)), make([]records.File, len(drafts))
	for i, d := range drafts {
		moves[i], files[i] = executor.Move{From: d.temp.Path, To: d.Path}, d.File
	}
	err := t.Disk.InstallAll(moves...)
	if executor.IsUnsynced(err) {
		// Whoever finds the records will trust an fsync of their own, which would write nothing.
		_ = t.Records.WriteAll(files...)
	} else if err != nil {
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
