package store

import (
	"cmp"
	"context"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/names"
)

// MergeOncePerBoot leaves each job one name. A power cut can leave both ends of a rename, and the
// stale one must go before any transition, or it could overtake the other. A filesystem that is mounted
// again counts as a new boot.
//
// The lock only spares a crowd the work. A stale name never comes back, so it may be dropped twice, or late.
func (s *Store) MergeOncePerBoot(ctx context.Context) error {
	if done, err := s.isMerged(); done || err != nil {
		return err
	}
	lock, err := s.lockIfSoon(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if done, err := s.isMerged(); done || err != nil {
		return err
	}
	twins, err := s.Twins(ctx)
	if s.Merged() {
		return nil // by another, so jobs have been moving under this walk
	}
	if err == nil {
		err = s.dropTwins(ctx, twins)
	}
	if err != nil {
		return err
	}
	_ = s.RecordMerged() // without the record, the next handle merely looks again
	s.merged.Store(true)
	return nil
}

// RefuseUnchecked stops at a filesystem that has crashed and has not been through e2fsck. Its kernel
// would give the inode or block of a job to the next new file, even a watermark.
func (s *Store) RefuseUnchecked() error {
	if !s.disk.Unjournaled() {
		return nil
	}
	if done, err := s.isMerged(); done || err != nil {
		return err
	}
	if !s.sys.StaleBitmaps(s.disk.Root) {
		_ = s.MergeOncePerBoot(context.Background()) // its record spares the next handle this walk
		return nil
	}
	return errs.New(errs.ErrCorrupt, "%s has files that are damaged or in blocks that are marked free: "+
		"the filesystem was not checked after a crash, and a new file could overwrite a job; "+
		"unmount it and run `e2fsck -f`", s.disk.Root)
}

// Merge finds every job with several names and keeps the one that has Precedence. It changes
// nothing if the filesystem's link counts are wrong.
func (s *Store) Merge(ctx context.Context) error {
	twins, err := s.Twins(ctx)
	if err != nil {
		return err
	}
	return s.dropTwins(ctx, twins)
}

// dropTwins also drops the stale names that jobs have left in other queues.
func (s *Store) dropTwins(ctx context.Context, twins [][2]catalog.Entry) error {
	for _, pair := range twins {
		if err := s.dropTwin(ctx, pair[0], pair[1]); err != nil {
			return err
		}
	}
	return s.mergeMoves(ctx)
}

// MergeTwins is Merge for one job, whose next name turned out to be taken. The error is ENOENT if
// that has cleared the way.
func (s *Store) MergeTwins(ctx context.Context, id names.JobID) error {
	twins, err := s.twinsOf(ctx, id)
	for _, pair := range twins {
		if err == nil {
			err = s.dropTwin(ctx, pair[0], pair[1])
		}
	}
	return cmp.Or(err, errs.New(syscall.ENOENT, "job %s had another name", id))
}

// dropTwin unlinks a stale name of the same job. Anything else under that id is quarantined, and so
// is a winner that is corrupt while its twin is a sound copy.
func (s *Store) dropTwin(ctx context.Context, keep, drop catalog.Entry) error {
	kept, err := s.OpenVerified(ctx, keep)
	if corrupt, quarantineErr := s.Quarantine(err); corrupt {
		return quarantineErr
	} else if err != nil {
		return errs.IgnoreAbsent(err)
	}
	kept.Close()
	dropped, err := s.Open(drop)
	if err == nil {
		dropped.Close()
		if dropped.Header.EnvelopeDigest != kept.Header.EnvelopeDigest {
			err = s.catalog.Corrupt(drop.Path, names.DuplicateStateConflict, "another job has this id")
		}
	}
	if corrupt, quarantineErr := s.Quarantine(err); corrupt {
		return quarantineErr
	} else if err != nil {
		return errs.IgnoreAbsent(err)
	}
	if err := s.disk.SyncDir(keep.Path.Dir); err != nil {
		return err
	}
	return errs.IgnoreAbsent(s.disk.Do(executor.Move{From: drop.Path}))
}
