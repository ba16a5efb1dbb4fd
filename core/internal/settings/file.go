package settings

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

const guardedVersion = 2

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

// Write replaces the settings. The caller excludes other writers.
func (f *File) Write(settings Settings) error {
	version := records.Version
	if settings.Guarded {
		version = guardedVersion
	}
	return f.disk.WriteFile(Path, append(records.Encode(version, settings), '\n'), 0)
}

// Update changes the settings durably. After a failure they are either old or new.
func (f *File) Update(ctx context.Context, change func(*Settings) error) error {
	return f.update(ctx, change, false)
}

// Rewrite is Update, but also writes settings that are as asked already. Those may rest on a barrier
// that never ran, or that failed.
func (f *File) Rewrite(ctx context.Context, change func(*Settings) error) error {
	return f.update(ctx, change, true)
}

func (f *File) update(ctx context.Context, change func(*Settings) error, always bool) error {
	lock, err := f.ext.Lock(ctx, records.SettingsLock)
	if err != nil {
		return err
	}
	defer lock.Close()
	before, err := f.Get()
	if err != nil {
		return err
	}
	after := before
	if err := change(&after); err != nil || after == before && !always {
		return err
	}
	return f.Write(after)
}
