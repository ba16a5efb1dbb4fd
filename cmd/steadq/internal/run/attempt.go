package run

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/steadq-go/steadq/cmd/steadq/internal/journal"
	"github.com/steadq-go/steadq/core"
)

// ErrDuplicate says that a job's item has another job, or is done. The job is to be acked and not run.
var ErrDuplicate = errors.New("the item has another job")

// Attempt is one try at an item.
type Attempt struct {
	run            *Run
	record         journal.Record
	stdout, stderr spool
}

// Begin is called before a job's command is started. Unless it fails, call [Attempt.End] afterwards.
func (r *Run) Begin(job core.Job, text string) (*Attempt, error) {
	item, bound, err := r.adopt(job)
	if err != nil {
		return nil, err
	} else if !bound {
		return nil, ErrDuplicate
	}
	// Without its binding, a power cut would make the item look new although its job is acked.
	if err := r.journal.SyncBindings(); err != nil {
		return nil, err
	}
	r.running.Add(1)
	stdout, stderr := r.folder.spoolPaths(job.ID, job.Generation)
	record := journal.Record{Item: item, Job: job.ID, Generation: job.Generation}
	a := &Attempt{run: r, record: record}
	a.stdout = spool{folder: r.folder, path: stdout, item: text}
	a.stderr = spool{folder: r.folder, path: stderr, item: text}
	return a, nil
}

// Stdout takes the command's stdout.
func (a *Attempt) Stdout() io.Writer { return &a.stdout }

// Stderr takes the command's stderr.
func (a *Attempt) Stderr() io.Writer { return &a.stderr }

// End is called before the job is settled. After an error, which is no fault of the job, release it.
func (a *Attempt) End(succeeded bool) error {
	a.run.running.Add(-1)
	if err := cmp.Or(a.stdout.close(), a.stderr.close()); err != nil {
		return fmt.Errorf("cannot keep a job's output: %w", err)
	}
	switch {
	case !succeeded:
		a.record.Event = journal.AttemptFailed
	case a.stdout.file == nil && a.stderr.file == nil:
		a.record.Event = journal.AttemptSilent
	default:
		a.record.Event = journal.AttemptSucceeded
	}
	return a.run.journal.Append(a.record)
}

// spool is a file that is made by its first write, since many commands print nothing. It begins with the item's
// text and a NUL.
type spool struct {
	folder     *folder
	path, item string
	file       *os.File
	err        error
}

func (s *spool) Write(p []byte) (n int, err error) {
	if s.file == nil && s.err == nil {
		s.err = s.create()
	}
	if s.err == nil {
		n, s.err = s.file.Write(p)
	}
	return n, s.err
}

func (s *spool) create() (err error) {
	if s.file, err = s.folder.create(s.path); err == nil {
		_, err = s.file.WriteString(s.item + "\x00")
	}
	return err
}

func (s *spool) close() error {
	if s.file == nil {
		return s.err
	}
	return cmp.Or(s.err, s.file.Close())
}

// spoolPaths names the files by the lease's generation, which unlike the attempt's number never comes twice.
func (f *folder) spoolPaths(job core.JobID, generation uint64) (stdout, stderr string) {
	stem := filepath.Join(f.spools(), fmt.Sprintf("%s.%d", job, generation))
	return stem + ".out", stem + ".err"
}

func (f *folder) removeSpools(job core.JobID, generation uint64) {
	stdout, stderr := f.spoolPaths(job, generation)
	_ = os.Remove(stdout) // what is left is swept
	_ = os.Remove(stderr)
}

// sweepSpools removes what interrupted attempts left behind. It is only tidiness, so it ignores failures.
func (r *Run) sweepSpools() {
	// A job is bound before its spool is made, so the listing has to come first.
	files, _ := os.ReadDir(r.folder.spools())
	if len(files) == 0 || r.journal.Refresh() != nil {
		return
	}
	open := map[core.JobID]bool{}
	for _, binding := range r.journal.Bindings() {
		open[binding.Job] = true
	}
	for _, file := range files {
		text, _, _ := strings.Cut(file.Name(), ".")
		if id, err := core.ParseJobID(text); err == nil && !open[id] {
			_ = os.Remove(filepath.Join(r.folder.spools(), file.Name()))
		}
	}
}
