package settings

import (
	"context"
	"fmt"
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
	decode := func(data []byte) (Settings, error) {
		disk.Reconsider() // whoever forces the full sequence replaces the settings next
		return Decode(ext, data)
	}
	return &File{disk, ext, executor.Follow(disk, Path, decode)}
}

// Decode reads the contents of the file.
func Decode(ext *records.Records, data []byte) (Settings, error) {
	return records.Decode[Settings](ext, Path, data, guardedVersion)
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
	var seen Settings
	var next []byte
	return f.disk.Swap(ctx, Path, func() ([]byte, error) {
		before, err := f.Get()
		if err != nil || next != nil && before == seen { // change may be a user's, and need not answer alike twice
			return next, err
		}
		after := before
		if err := change(&after); err != nil {
			return nil, err
		}
		if after == before && !always {
			return nil, executor.ErrKeep
		}
		seen, next = before, after.encode()
		return next, nil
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
