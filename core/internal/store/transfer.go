package store

import (
	"context"
	"encoding/json"
	"errors"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

const movesDir = ExtDir + "/moves"

// moveRecord stands in both queues while a job goes from one to the other. A power cut can leave
// both names, and whichever queue is used first afterwards then knows where to look for the other.
type moveRecord struct {
	Version    int           `json:"version"`
	ID         names.JobID   `json:"job_id"`
	SourcePath string        `json:"source_path"`
	Source     ticket.Target `json:"source"`
	Target     ticket.Target `json:"target"`
}

func (s *Store) address() (ticket.Target, error) {
	root, err := s.Sys.RealPath(s.Disk.Root)
	return ticket.Target{Queue: s.Format.Queue, Root: []byte(root)}, errs.System("resolve", s.Disk.Root, err)
}

// OpenTarget opens the other queue of a move.
func (s *Store) OpenTarget(target ticket.Target) (*Store, error) {
	other, err := Open(s.Sys, string(target.Root), true)
	if err == nil && other.Format.Queue != target.Queue {
		other.Close()
		return nil, errs.New(errs.ErrNotQueue, "%s is not queue %s", target.Root, target.Queue)
	}
	return other, err
}

// Transfer moves a job to another queue in one rename, with fresh attempts, and commits that.
func (s *Store) Transfer(ctx context.Context, o *Object, into *Store) error {
	record := moveRecord{Version: 1, ID: o.Name.ID, SourcePath: o.Path.String()}
	var sourceErr, targetErr error
	record.Source, sourceErr = s.address()
	record.Target, targetErr = into.address()
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return err
	}
	if err := s.checkTransfer(ctx, o, into); err != nil {
		return err
	}
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	path := names.Path{Dir: movesDir, File: names.TempFile(0, s.Disk.Unique())}
	for _, side := range []*Store{s, into} {
		if err == nil {
			err = side.Disk.WriteFile(path, data, 0)
		}
	}
	var change *Change
	if err == nil {
		to := ticket.Next(o.Name, names.Ready)
		to.Attempt = 0
		change, err = s.begin(ctx, o.Path, o.Transition(ticket.Move, to), into)
	}
	if errors.Is(err, syscall.EXDEV) {
		err = s.errOtherFilesystem(into)
	} else if err == nil {
		change.target = record.Target
		if err := s.Finish(change, nil); err != nil {
			return err // and the records stay
		}
	}
	_, _ = s.Disk.Unlink(path), into.Disk.Unlink(path) // one that is left goes after the next boot
	return err
}

func (s *Store) errOtherFilesystem(into *Store) error {
	return errs.New(errs.ErrInvalid, "%s and %s are on different filesystems or mounts, so no single rename can move a job; "+
		"put a copy and then remove the job instead", s.Disk.Root, into.Disk.Root)
}

func (s *Store) checkTransfer(ctx context.Context, o *Object, into *Store) error {
	if into.Format.Queue == s.Format.Queue {
		return errs.New(errs.ErrInvalid, "%s and %s are the same queue, or copies of it; name another", s.Disk.Root, into.Disk.Root)
	}
	settings, err := into.Settings()
	if err != nil {
		return err
	}
	if err := into.AdmitPut(settings); err != nil {
		return err
	} else if limit := into.MaxPayload(settings); o.Header.PayloadLength > limit {
		return TooLarge(limit)
	}
	if into.Disk.Volatile != s.Disk.Volatile {
		return errs.New(errs.ErrInvalid, "only one of %s and %s is volatile, so a crash could lose the job between them; put a copy instead", s.Disk.Root, into.Disk.Root)
	}
	if err := into.MergeOncePerBoot(ctx); err != nil {
		return err
	}
	found, err := into.SearchAll(ctx, o.Name.ID)
	if len(found) > 0 {
		return errs.New(errs.ErrExists, "%s already has a job %s", into.Disk.Root, o.Name.ID)
	}
	return err
}

// mergeMoves removes the source name of each move whose target name has survived too.
func (s *Store) mergeMoves(ctx context.Context) error {
	for entry, err := range s.Disk.List(movesDir) {
		if err != nil {
			return err
		}
		_, random, ours := names.ParseTempFile(entry.Name)
		maker, _ := executor.MakerOf(random)
		if !ours || entry.Type != 0 {
			continue
		}
		path := names.Path{Dir: movesDir, File: entry.Name}
		data, err := s.Disk.ReadFile(path)
		var record moveRecord
		if err == nil && json.Unmarshal(data, &record) == nil {
			err = s.mergeMove(ctx, record)
		}
		if alive, _ := s.Disk.Alive(maker); err == nil && !alive {
			err = s.Disk.Unlink(path)
		}
		if err := errs.IgnoreAbsent(err); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) mergeMove(ctx context.Context, record moveRecord) error {
	other := record.Target
	if other.Queue == s.Format.Queue {
		other = record.Source
	}
	opened, err := OpenDamaged(s.Sys, string(other.Root))
	if errors.Is(err, errs.ErrNotQueue) {
		return nil
	} else if err != nil {
		return err
	}
	defer opened.Close()
	source, target := s, opened
	if other.Queue == record.Source.Queue {
		source, target = opened, s
	}
	stale := names.SplitPath(record.SourcePath)
	if _, err := source.Parse(stale); err != nil || opened.Format.Queue != other.Queue {
		return nil
	}
	arrived, err := target.SearchAll(ctx, record.ID)
	if len(arrived) == 0 {
		return err
	}
	kept, err := target.Disk.Stat(arrived[0].Path)
	if err != nil {
		return err
	}
	dropped, err := source.Disk.Stat(stale)
	if err != nil || dropped.Inode != kept.Inode || dropped.Device != kept.Device {
		return err // another inode is a copy of the queue, which keeps its job
	} else if dropped.Links < 2 {
		return errUnchecked(source.Disk.Abs(stale.String()), target.Disk.Abs(arrived[0].Path.String()))
	}
	if err := target.Disk.SyncDir(arrived[0].Path.Dir); err != nil {
		return err
	}
	return source.Disk.Do(executor.Move{From: stale})
}
