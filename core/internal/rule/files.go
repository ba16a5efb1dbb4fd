package rule

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/names"
)

// This file is for rules that give a job a file in its subject's directory, which holds others back until
// the job is acked or removed.

// FileOf returns the path of such a file, if the job has one.
type FileOf func(Job) (names.Path, bool)

// Erase removes such files durably. One that came back after its job had gone would hold others back for
// good, so a failed barrier is not left for a later one to repeat.
func Erase(d *queuedir.Dir, files ...names.Path) error {
	unlinks := d.Disk.NewChanges()
	defer unlinks.Close()
	var dirs []string
	var err error
	for i := 0; i < len(files) && err == nil; i++ {
		file := files[i]
		err = unlinks.Unlink(file)
		if errors.Is(err, syscall.EISDIR) { // left by a crash in the StabilizeAbsence below
			err = d.Disk.StabilizeAbsence(file)
		}
		dirs = append(dirs, file.Dir)
	}
	if err == nil {
		err = unlinks.Sync(dirs...)
	}
	for i := 0; i < len(dirs) && err != nil; i++ {
		_ = d.Disk.StabilizeAbsence(files[i])
	}
	return err
}

// RetireFiles makes durable that the files of acked jobs have gone, or one could come back with no receipt
// to clear it. top holds the subjects' directories.
func RetireFiles(d *queuedir.Dir, top string, receipts []Job, fileOf FileOf) error {
	var files []names.Path
	for _, job := range receipts {
		if file, ok := fileOf(job); ok {
			files = append(files, file)
		}
	}
	if err := Erase(d, files...); err != nil || len(files) == 0 {
		return err
	}
	return d.Disk.SyncDirs(top, records.Dir) // a subject's directory may have been removed
}

// AfterLeaving removes the files of the jobs that are acked. It calls wake for each subject that has lost
// one, now or by a removal, and that jobs are parked for.
func (p *Parking) AfterLeaving(jobs []Departure, fileOf FileOf, wake func(Subject) error) {
	var changed []Subject
	var spent []names.Path
	for _, left := range jobs {
		file, ok := fileOf(left.Job)
		if ok && left.To.State == names.Receipt {
			spent = append(spent, file)
		}
		if ok && (left.To.State == names.Receipt || left.To.State == 0) {
			changed = append(changed, Subject(names.SplitPath(file.Dir).File))
		}
	}
	_ = p.Records.Discard(spent...) // or else a poll finds the receipts
	p.WakeEach(changed, wake)
}

// WakeEach calls wake once for each of the subjects that jobs are parked for. If that fails, the next poll
// begins with it.
func (p *Parking) WakeEach(subjects []Subject, wake func(Subject) error) {
	slices.Sort(subjects)
	for _, subject := range slices.Compact(subjects) {
		marked, err := p.Marked(subject)
		if marked {
			err = wake(subject)
		}
		if err != nil {
			p.miss(subject)
		}
	}
}

// EraseIfMissing erases the file of a job that is not in the queue, and reports whether that was so. It
// holds the subject's lock, without which the job may be on its way in.
func (p *Parking) EraseIfMissing(ctx context.Context, subject Subject, id names.JobID, file names.Path) (bool, error) {
	var held *Locks
	err := WhileBusy(ctx, func() (err error) {
		held, err = TryLocks(p.Dir, subject)
		return err
	})
	if err != nil {
		return false, err
	}
	defer held.Close()
	if _, err := p.Catalog.Find(ctx, id); !errs.IsAny(err, errs.ErrNotFound, catalog.ErrUnproven) {
		return false, err
	}
	defer p.miss(subject)
	return true, Erase(p.Dir, file)
}

// SweepSubjects calls tidy for the entries of one type in dir, within a pass's budget. It passes over a busy subject.
func SweepSubjects(p *recovery.Pass, dir string, entries fs.FileMode, tidy func(context.Context, Subject) error) error {
	subjects, err := ListSubjects(p.Records, dir, entries)
	from, _ := slices.BinarySearch(subjects, Subject(p.From))
	for _, subject := range subjects[from:] {
		if p.Stop(string(subject)) {
			break
		}
		p.Fail(IgnoreBusy(tidy(p.Ctx, subject)))
	}
	return err
}

// CheckRecord reports damage if the record at its path is no T, and with repair deletes it. That needs no
// lock, since nobody else writes over a damaged record.
func CheckRecord[T any](d *queuedir.Dir, damage Finding, repair bool, report func(Finding)) (err error) {
	if _, err := records.Read[T](d.Records, damage.Path); !errors.Is(err, errs.ErrCorrupt) {
		return errs.IgnoreAbsent(err)
	}
	if repair {
		err = d.Disk.Unlink(damage.Path)
	}
	damage.Severe, damage.Repaired = true, repair && err == nil
	report(damage)
	return errs.IgnoreAbsent(err)
}
