package backup

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/rules"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// syncBatch is how many files, or directories, are synced side by side.
const syncBatch = 64

// RestoreOptions is core.RestoreOptions, which documents the fields. Progress must be set.
type RestoreOptions struct {
	AllowUnsupportedFS, Shared bool
	Progress                   func(Report)
}

type restore struct {
	*queuedir.Dir
	ctx      context.Context
	in       *reader
	rules    *rule.Set // nil if no rule has a record in this queue
	unsynced []*executor.File
}

// Restore is an init that fills the queue before it writes FORMAT. So until the whole archive has been checked
// and is durable, the folder is no queue.
func Restore(ctx context.Context, sys fslinux.System, from io.Reader, root string, o RestoreOptions) (Report, error) {
	target, err := claimFolder(sys, root)
	if err != nil {
		return Report{}, err
	}
	defer target.disk.Close()
	in := newReader(ctx, bufio.NewReaderSize(from, bufferSize), o.Progress)
	plan, err := readPlan(in, records.New(target.disk))
	if err == nil {
		plan.Shared = o.Shared
		plan.Settings.AllowUnsupportedFS = plan.Settings.AllowUnsupportedFS || o.AllowUnsupportedFS
		plan.Fill = func(d *queuedir.Dir) error {
			target.filled = true
			r := &restore{Dir: d, ctx: ctx, in: in}
			if plan.Settings.Coordinated {
				r.rules = rules.New(d)
			}
			return r.fill()
		}
		err = queuedir.Init(sys, root, plan)
		target.begun = !errs.IsAny(err, errs.ErrExists, errs.ErrInvalid, errs.ErrUnsupported)
	}
	if err != nil {
		return in.Report, errors.Join(err, target.clear(plan.Record.Queue))
	}
	return in.Report, nil
}

func readPlan(in *reader, ext *records.Records) (plan queuedir.Plan, err error) {
	contents, err := in.head()
	if err != nil {
		return plan, err
	}
	if string(contents[0]) != version {
		const newer = "the archive has version %.20q; use a newer version of steadq"
		return plan, errs.New(errs.ErrUnsupported, newer, contents[0])
	}
	if plan.Record, err = format.DecodeQueue(contents[1]); err != nil {
		return plan, errs.New(err, "the archive's queue: %v", err)
	}
	plan.Settings, err = settings.Decode(ext, contents[2])
	return plan, err
}

func (r *restore) fill() error {
	for {
		e, err := r.in.next()
		if err != nil {
			return err
		}
		if e.name == endDigest {
			return r.finish(e)
		}
		err = r.place(e)
		if errs.IsAny(err, syscall.EEXIST, syscall.ENAMETOOLONG, syscall.ENOTDIR, syscall.EINVAL) && r.in.failure == nil {
			return damaged("has a name that is taken or impossible, %.200q", e.name)
		} else if err != nil {
			return err
		}
	}
}

func (r *restore) place(e entry) error {
	path := names.SplitPath(e.name)
	job, notJob := r.Catalog.Parse(path)
	switch {
	case notJob == nil && job.Name.State != names.Leased:
		r.in.count(job.Name.State)
		if err := r.extract(path, e); err != nil {
			return err
		}
		return r.enrol(job, e.guest)
	case path == wall.MarkPath:
		mark, err := r.in.small(e)
		if err != nil {
			return err
		}
		return r.Disk.WriteFile(path, mark, 0)
	case path.Dir == engine.StagedDir:
		r.in.Jobs++
		return r.extract(path, e)
	case path.Dir != "" && isCopied(e.name) || under(path.Dir, attachments.ResultsDir):
		if err := r.extract(path, e); !errors.Is(err, syscall.EEXIST) {
			return err
		}
		return nil // it has been written from its job, as it stood in the cut
	}
	return damaged("has an entry that no backup writes, %.200q", e.name)
}

func (r *restore) extract(path names.Path, e entry) error {
	file, err := r.Disk.Create(path)
	if err != nil {
		return err
	}
	if err := r.in.contents(e, io.NewOffsetWriter(file, 0)); err != nil {
		return err
	}
	if err := file.SetModified(e.modified); err != nil {
		return err
	}
	return r.syncSoon(file)
}

// enrol writes the records that a job's options call for. Those that the queue had may be of a later moment
// than the job's name, by which the job may even have given them up.
func (r *restore) enrol(at catalog.Entry, guest bool) error {
	if r.rules == nil || at.Name.State == names.Receipt {
		return nil
	}
	job, err := r.Store.ReadHeader(at)
	if errors.Is(err, errs.ErrCorrupt) {
		return nil // it was so in the queue, or else the digest will tell
	} else if err != nil {
		return err
	}
	for _, record := range r.rules.RecordsOf(job) {
		if guest && record.Path.Dir != rule.WaitsDir {
			continue
		}
		file, err := r.Disk.Create(record.Path)
		if errors.Is(err, syscall.EEXIST) {
			continue // a marker, which many jobs share
		} else if err != nil {
			return err
		}
		if _, err := file.WriteAt(record.Data, 0); err != nil {
			return err
		}
		if err := r.syncSoon(file); err != nil {
			return err
		}
	}
	return nil
}

func (r *restore) syncSoon(file *executor.File) error {
	file.StartWriteback()
	r.unsynced = append(r.unsynced, file)
	if len(r.unsynced) < syncBatch && !r.Disk.Crowded() {
		return nil
	}
	return r.syncFiles()
}

func (r *restore) syncFiles() error {
	failures := make([]error, len(r.unsynced))
	r.Sys.Parallel(len(r.unsynced), func(i int) {
		failures[i] = r.unsynced[i].Sync()
		r.unsynced[i].Close()
	})
	r.unsynced = r.unsynced[:0]
	return cmp.Or(failures...)
}

func (r *restore) finish(e entry) error {
	if err := r.in.finish(e); err != nil {
		return err
	}
	if err := r.syncFiles(); err != nil {
		return err
	}
	// The jobs that were put after the cut are gone without trace, so no ticket may resolve as never put.
	if err := r.Records.Forget(r.ctx, wall.Nanos(r.Sys.Now()), func() bool { return false }); err != nil {
		return err
	}
	if err := r.Disk.Unlink(restoringMarker); err != nil || r.Disk.Volatile {
		return err
	}
	return r.syncTree([]string{""})
}

// syncTree syncs some directories, and all that are below them.
func (r *restore) syncTree(dirs []string) error {
	for batch := range slices.Chunk(dirs, syncBatch) {
		var below []string
		for _, dir := range batch {
			children, err := r.Records.Names(dir, fs.ModeDir)
			if err != nil {
				return err
			}
			for _, child := range children {
				if path := (names.Path{Dir: dir, File: child}).String(); path != lostAndFound {
					below = append(below, path)
				}
			}
		}
		if err := r.syncTree(below); err != nil {
			return err
		}
		if err := cmp.Or(r.ctx.Err(), r.Disk.SyncDirs(batch...)); err != nil {
			return err
		}
	}
	return nil
}
