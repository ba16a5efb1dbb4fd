package core

import (
	"cmp"
	"context"

	"github.com/steadq-go/steadq/core/internal/fsck"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/fslinux"
)

// FsckOptions configures [Fsck]. The zero value, or nil, reads every header and changes nothing.
type FsckOptions struct {
	// Deep also hashes every payload, in constant memory.
	Deep bool
	// Repair makes lost directories and control files again, leaves each job one name, and
	// quarantines corrupt files. It deletes no job and no stray file.
	Repair bool
	// Found is given each finding as it is made.
	Found func(Finding)
	// Progress is given the counts so far, after each file and along a large payload.
	Progress func(FsckReport)
	// System replaces the kernel, in tests.
	System fslinux.System
}

// Finding is one thing that is wrong with a queue.
type Finding struct {
	Path     string // relative to the queue
	Kind     string // a fixed word such as "payload_corrupt"; docs/operations.md lists them
	Detail   string // for people to read
	Warning  bool   // it does no harm; otherwise it is an error
	Repaired bool
}

// FsckReport counts what [Fsck] saw.
type FsckReport struct {
	Files       int64 // jobs and receipts read
	Bytes       int64 // of payload hashed
	Quarantined int64 // files that were seen in quarantine
	Errors      int64 // repaired or not
	Warnings    int64
	Repaired    int64

	Verified         int64 // Files whose name, header and size agree
	PayloadsVerified int64 // those of them whose payload was hashed, and is whole
	SetAside         int64 // files that this run moved into quarantine
}

// Fsck looks for damage in the queue in dir, which may be in use, or too damaged for [Open]: all it
// needs is FORMAT. What it finds is in the report, and the error says only that it could not finish.
func Fsck(ctx context.Context, dir string, options *FsckOptions) (FsckReport, error) {
	o := orZero(options)
	d, err := queuedir.OpenDamaged(cmp.Or(o.System, fslinux.Kernel()), dir)
	if err != nil {
		return FsckReport{}, err
	}
	defer d.Close()
	report, err := fsck.Run(ctx, d, fsck.Options{
		Deep: o.Deep, Repair: o.Repair,
		Found: func(f fsck.Finding) {
			if o.Found != nil {
				o.Found(Finding(f))
			}
		},
		Progress: func(r fsck.Report) {
			if o.Progress != nil {
				o.Progress(FsckReport(r))
			}
		},
	})
	return FsckReport(report), err
}
