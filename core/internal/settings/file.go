package settings

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	guardedVersion = 2
	draftPrefix    = ".settings-"
	// patience is far longer than a healthy writer holds the lock.
	patience = 2 * time.Second
)

// Path is absent from a queue that the original made, which then has the zero Settings.
var Path = names.Path{Dir: records.Dir, File: "settings"}

// File is one queue's settings on disk. It is safe for many goroutines.
type File struct {
	disk    *executor.Executor
	ext     *records.Records
	current *executor.Followed[Settings]
}

// New reads nothing yet.
func New(disk *executor.Executor, ext *records.Records) *File {
	decode := func(data []byte) (Settings, error) { return records.Decode[Settings](ext, Path, data, guardedVersion) }
	return &File{disk, ext, executor.Follow(disk, Path, decode)}
}

// Get returns the settings as they are now.
func (f *File) Get() (Settings, error) {
	settings, err := f.current.Get()
	return settings, errs.IgnoreAbsent(err)
}

// LastRead returns what Get last did, with no system call.
func (f *File) LastRead() Settings { return f.current.Last() }

// Write replaces the settings, whatever they are. The caller excludes other writers.
func (f *File) Write(settings Settings) error { return f.disk.WriteFile(Path, settings.encode(), 0) }

func (s Settings) encode() []byte {
	version := records.Version
	if s.Guarded {
		version = guardedVersion
	}
	return append(records.Encode(version, s), '\n')
}

// Update changes the settings durably. After a failure they are either old or new. change may
// be called more than once.
func (f *File) Update(ctx context.Context, change func(*Settings) error) error {
	return f.update(ctx, change, false)
}

// Rewrite is Update, but also writes settings that are as asked already. Those may rest on a barrier
// that never ran, or that failed.
func (f *File) Rewrite(ctx context.Context, change func(*Settings) error) error {
	return f.update(ctx, change, true)
}

func (f *File) update(ctx context.Context, change func(*Settings) error, always bool) error {
	lock, err := f.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	return gate.Poll(ctx, func() (done bool, err error) {
		err = f.swap(change, always)
		if executor.IsUnsynced(err) {
			// Whoever finds the new settings will trust an fsync of their own, which would write nothing.
			_ = f.swap(func(*Settings) error { return nil }, true)
		}
		return !errs.Absent(err), errs.IgnoreAbsent(err)
	})
}

// Lock keeps out release 1, and spares other writers their retries. It goes on without the lock if its
// holder seems to be suspended. Close unlocks.
func (f *File) Lock(ctx context.Context) (*executor.File, error) {
	file, err := f.disk.OpenOrCreate(records.LockPath)
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = gate.Poll(waiting, func() (bool, error) { return file.TryLock(fslinux.Exclusive, records.SettingsLock.Span()) })
	if ctx.Err() != nil {
		err = fmt.Errorf("%w while waiting for another process that is changing the settings", ctx.Err())
	} else if waiting.Err() != nil {
		err = nil
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// swap is a compare-and-swap that needs no lock. A writer makes a draft, deletes everybody else's, and
// only then reads. So its rename fails, with ENOENT, if another can have written since it read.
func (f *File) swap(change func(*Settings) error, always bool) error {
	draft, err := f.disk.Create(names.Path{Dir: records.Dir, File: fmt.Sprintf("%s%x.tmp", draftPrefix, f.disk.Unique())})
	if err != nil {
		return err
	}
	changed, err := f.fill(draft, change, always)
	draft.Close()
	if changed && err == nil {
		err = f.disk.Install(draft.Path, Path, 0)
	}
	if !changed || err != nil {
		draft.Discard()
	}
	return err
}

func (f *File) fill(draft *executor.File, change func(*Settings) error, always bool) (changed bool, err error) {
	files, err := f.ext.Names(records.Dir, 0)
	for _, file := range files {
		if strings.HasPrefix(file, draftPrefix) && file != draft.Path.File && err == nil {
			err = errs.IgnoreAbsent(f.disk.Unlink(names.Path{Dir: records.Dir, File: file}))
		}
	}
	if err != nil {
		return false, err
	}
	before, err := f.Get()
	if err != nil {
		return false, err
	}
	after := before
	if err := change(&after); err != nil || after == before && !always {
		return false, err
	}
	if _, err := draft.WriteAt(after.encode(), 0); err != nil {
		return false, err
	}
	return true, draft.Sync()
}
