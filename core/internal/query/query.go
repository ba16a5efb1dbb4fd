// Package query looks at jobs, and changes nothing. Its callers keep the queue open meanwhile.
package query

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Job is what is known of one job.
type Job struct {
	catalog.Entry               // of a quarantined file, whatever its header gives for a name
	File          *store.Object // closed, and nil if the header is damaged
	Preview       []byte

	Quarantine names.QuarantineReason
	Modified   time.Time // of a quarantined file
}

// Inspect finds a job in any state. If its header is damaged the error is ErrCorrupt, and the Job holds
// its name.
func Inspect(ctx context.Context, d *queuedir.Dir, id names.JobID) (job Job, err error) {
	err = d.Catalog.WithJob(ctx, id, func(entry catalog.Entry) error {
		o, err := d.Store.Open(entry)
		job = Job{Entry: entry, File: o}
		if err != nil {
			return err
		}
		defer o.Close()
		job.Preview, err = engine.PayloadHead(o, engine.FilterSpan)
		return err
	})
	if !errors.Is(err, errs.ErrNotFound) {
		return job, err
	}
	file, found, searchErr := d.Catalog.FindQuarantined(id)
	if !found {
		return Job{}, cmp.Or(searchErr, err)
	}
	job, err = quarantined(d, file)
	job.Name.ID = id
	return job, err
}

// quarantined gives as much of the header as is valid.
func quarantined(d *queuedir.Dir, file catalog.Quarantined) (job Job, err error) {
	job.Path, job.Name.State, job.Quarantine = file.Path, names.Quarantine, file.Reason
	job.File, err = d.Store.ReadHeader(catalog.Entry{Path: file.Path})
	if err == nil {
		job.Name.ID, job.Name.MaxAttempts = job.File.Header.ID, job.File.Header.MaxAttempts
	} else if errors.Is(err, errs.ErrCorrupt) {
		job.Name.ID, err = d.Catalog.ClaimedID(file.Path)
	}
	if info, err := d.Disk.Stat(file.Path); err == nil {
		job.Modified = info.Modified
	}
	return job, err
}

// OpenVerified returns a job that still has its payload, for the caller to close.
func OpenVerified(ctx context.Context, d *queuedir.Dir, id names.JobID) (o *store.Object, err error) {
	err = d.Catalog.WithJob(ctx, id, func(entry catalog.Entry) (err error) {
		o, err = d.Store.OpenVerified(ctx, entry)
		return err
	})
	if err == nil && o.Compact {
		const compacted = "job %s is done, and its receipt has been compacted, which drops the payload"
		return nil, errs.New(errs.ErrNotFound, compacted, id)
	}
	return o, err
}

// Export copies a whole file, valid or not.
func Export(d *queuedir.Dir, path names.Path, to io.Writer) error {
	file, err := d.Disk.Open(path, fslinux.ReadOnly)
	if errs.Absent(err) {
		return errs.ErrMovedOn
	} else if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, io.NewSectionReader(file, 0, math.MaxInt64))
	return err
}

// FindID returns the one id that begins or ends with these lower-case digits. text is for messages.
func FindID(ctx context.Context, d *queuedir.Dir, digits, text string) (match names.JobID, err error) {
	found := false
	for id, err := range everyID(ctx, d) {
		if err != nil {
			return names.JobID{}, err
		}
		if whole := id.String(); !strings.HasPrefix(whole, digits) && !strings.HasSuffix(whole, digits) {
			continue
		}
		if found && match != id {
			const ambiguous = "%q fits both %s and %s; give more digits (the last ones differ most)"
			return names.JobID{}, errs.New(errs.ErrInvalid, ambiguous, text, match, id)
		}
		match, found = id, true
	}
	if !found {
		return match, errs.New(errs.ErrNotFound, "no job in %s has an id that begins or ends with %q", d.Root, text)
	}
	return match, nil
}

func everyID(ctx context.Context, d *queuedir.Dir) iter.Seq2[names.JobID, error] {
	return func(yield func(names.JobID, error) bool) {
		for _, state := range catalog.JobStates {
			for job, err := range d.Catalog.Walk(ctx, state) {
				if !yield(job.Name.ID, err) {
					return
				}
			}
		}
		for file, err := range d.Catalog.WalkQuarantine() {
			if err != nil {
				yield(names.JobID{}, err)
				return
			}
			// A file that cannot be read has no id, and must not hide the jobs that have one.
			if id, err := d.Catalog.ClaimedID(file.Path); err == nil && !yield(id, nil) {
				return
			}
		}
	}
}
