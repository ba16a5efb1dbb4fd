package core

import (
	"cmp"
	"context"
	"io"

	"github.com/steadq-go/steadq/core/internal/backup"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/fslinux"
)

// BackupOptions configures [Backup]. The zero value, or nil, is the default.
type BackupOptions struct {
	// Progress is given the counts so far, after each file and along a large one.
	Progress func(BackupReport)
	// System replaces the kernel, in tests.
	System fslinux.System
}

// RestoreOptions configures [Restore]. The zero value, or nil, is the default.
type RestoreOptions struct {
	// AllowUnsupportedFS and Shared are as in [InitOptions].
	AllowUnsupportedFS bool
	Shared             bool
	// Progress is as in [BackupOptions].
	Progress func(BackupReport)
	// System replaces the kernel, in tests.
	System fslinux.System
}

// BackupReport counts what [Backup] has written, or [Restore] has read.
type BackupReport struct {
	Jobs     int64 // ready, delayed and dead
	Receipts int64
	Bytes    int64 // of the archive
}

// Backup writes the queue in dir as a tar archive. Its memory grows only with the number of directories, of which
// a group or an order key has one. The queue may be in use: Backup changes nothing in it and holds nobody up,
// however slow w is.
//
// The archive has the queue as it was at one moment near the start, with its leased jobs ready. Each job that was
// committed before the call, and is unfinished at its end, is there exactly once. After an error, what has been
// written is no archive, and [Restore] refuses it.
func Backup(ctx context.Context, dir string, w io.Writer, options *BackupOptions) (BackupReport, error) {
	o := orZero(options)
	d, err := queuedir.OpenDamaged(cmp.Or(o.System, fslinux.Kernel()), dir)
	if err != nil {
		return BackupReport{}, err
	}
	defer d.Close()
	report, err := backup.Write(ctx, d, w, backupProgress(o.Progress))
	return BackupReport(report), err
}

// Restore makes a queue in dir from what [Backup] wrote, and reads r to its end. The queue has the id of the one
// that was backed up, and is durable when Restore returns.
//
// It fails with [ErrExists] unless dir is absent or empty, and with [ErrCorrupt] if the archive is cut short or
// altered, or has a link or a name outside dir. A restore that fails, or is killed, leaves no queue.
func Restore(ctx context.Context, r io.Reader, dir string, options *RestoreOptions) (BackupReport, error) {
	o := orZero(options)
	report, err := backup.Restore(ctx, cmp.Or(o.System, fslinux.Kernel()), r, dir, backup.RestoreOptions{
		AllowUnsupportedFS: o.AllowUnsupportedFS, Shared: o.Shared, Progress: backupProgress(o.Progress),
	})
	return BackupReport(report), err
}

func backupProgress(progress func(BackupReport)) func(backup.Report) {
	return func(r backup.Report) {
		if progress != nil {
			progress(BackupReport(r))
		}
	}
}
