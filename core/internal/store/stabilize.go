package store

import (
	"cmp"
	"context"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// rewrite writes a job's directory entry again, by renaming it to its next generation and back. A
// failed fsync leaves the entry's block marked clean, so no later fsync would write it otherwise. If
// this stops half way, the job is in the same state under a valid name.
func (s *Store) rewrite(entry Entry) ([]*executor.Step, error) {
	alias := entry.Name
	alias.Generation++
	away := s.Format.Path(alias)
	var steps []*executor.Step
	for _, move := range []executor.Move{{From: entry.Path, To: away, Remedy: true}, {From: away, To: entry.Path, Remedy: true}} {
		step, err := s.Disk.Begin(move)
		if err != nil {
			return steps, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// StabilizeAll is Stabilize for those of the names that exist, under few barriers.
func (s *Store) StabilizeAll(entries []Entry) (err error) {
	var steps []*executor.Step
	for i := 0; i < len(entries) && err == nil; i++ {
		begun, failure := s.rewrite(entries[i])
		steps, err = append(steps, begun...), errs.IgnoreAbsent(failure)
		if err != nil || i == len(entries)-1 || s.Disk.Crowded() {
			s.Disk.Commit(steps...)
			for _, step := range steps {
				err = cmp.Or(err, step.Err)
			}
			steps = nil
		}
	}
	return err
}

// LockRecovery excludes recovery passes, and others who stabilize: they would miss a name while it
// is being written again.
func (s *Store) LockRecovery(ctx context.Context) (*executor.File, error) {
	if err := s.MergeOncePerBoot(ctx); err != nil {
		return nil, err
	}
	return s.Disk.Lock(ctx, RecoveryLock, fslinux.Exclusive)
}

// Stabilize makes a visible name durable, even if an earlier barrier for it failed, and then the
// absence of the names that the job had in the directories left. ENOENT means that it has moved on.
func (s *Store) Stabilize(entry Entry, left ...string) error {
	steps, err := s.rewrite(entry)
	s.Disk.Commit(steps...)
	for _, step := range steps {
		if step.Err != nil {
			return step.Err
		}
	}
	for _, dir := range left {
		if err == nil && dir != entry.Path.Dir {
			err = s.SyncIfPresent(dir)
		}
	}
	return err
}

// Efface is Stabilize for a name that has been unlinked.
func (s *Store) Efface(path names.Path) error {
	return s.WithRoom(func() error { return s.Disk.Efface(path) })
}

// SyncIfPresent runs the barrier of a directory that is made on demand.
func (s *Store) SyncIfPresent(dir string) error {
	if present, err := s.Disk.Exists(names.Path{Dir: dir}); !present {
		return err
	}
	return s.Disk.SyncDir(dir)
}
