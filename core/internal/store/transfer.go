package store

import (
	"context"
	"errors"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

const movesDir = records.Dir + "/moves"

// moveRecord stands in both queues while a job goes from one to the other. A power cut can leave
// both names, and whichever queue is used first afterwards then knows where to look for the other.
type moveRecord struct {
	ID         names.JobID   `json:"job_id"`
	SourcePath string        `json:"source_path"`
	Source     ticket.Target `json:"source"`
	Target     ticket.Target `json:"target"`
}

func (s *Store) address() (ticket.Target, error) {
	root, err := s.sys.RealPath(s.disk.Root)
	return ticket.Target{Queue: s.layout.Queue, Root: []byte(root)}, errs.System("resolve", s.disk.Root, err)
}

// Transfer is a job's move to another queue.
type Transfer struct {
	from, into *Store
	job        *Object
	record     moveRecord
	recordPath names.Path // zero unless the records are to be removed
}

// NewTransfer changes nothing. Close it.
func (s *Store) NewTransfer(o *Object, into *Store) (*Transfer, error) {
	source, sourceErr := s.address()
	target, targetErr := into.address()
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return nil, err
	}
	if into.layout.Queue == s.layout.Queue {
		const same = "%s and %s are the same queue, or copies of it; name another"
		return nil, errs.New(errs.ErrInvalid, same, s.disk.Root, into.disk.Root)
	}
	return &Transfer{from: s, into: into, job: o, record: moveRecord{o.Name.ID, o.Path.String(), source, target}}, nil
}

// Commit moves the job in one rename, with fresh attempts, and returns the outcome.
func (t *Transfer) Commit(ctx context.Context) error {
	s, o := t.from, t.job
	if err := s.checkTransfer(ctx, o, t.into); err != nil {
		return err
	}
	t.recordPath = names.Path{Dir: movesDir, File: names.TempFile(0, s.disk.Unique())}
	for _, side := range []*Store{s, t.into} {
		if err := records.Write(side.ext, t.recordPath, t.record, 0); err != nil {
			return err
		}
	}
	to := ticket.Next(o.Name, names.Ready)
	to.Attempt = 0
	change, err := s.begin(ctx, o.Path, o.Transition(ticket.Move, to), t.into)
	if errors.Is(err, syscall.EXDEV) {
		return s.errOtherFilesystem(t.into)
	} else if err != nil {
		return err
	}
	change.target = t.record.Target
	s.Commit(change)
	if err = change.Outcome(); err != nil {
		t.recordPath = names.Path{}
	}
	return err
}

// Close removes the records, unless the outcome is unknown. One that is left goes after the next boot.
func (t *Transfer) Close() {
	if t.recordPath != (names.Path{}) {
		_, _ = t.from.disk.Unlink(t.recordPath), t.into.disk.Unlink(t.recordPath)
	}
}

func (s *Store) errOtherFilesystem(into *Store) error {
	return errs.New(errs.ErrInvalid,
		"%s and %s are on different filesystems or mounts, so no single rename can move a job; "+
			"put a copy and then remove the job instead", s.disk.Root, into.disk.Root)
}

func (s *Store) checkTransfer(ctx context.Context, o *Object, into *Store) error {
	if into.disk.Volatile != s.disk.Volatile {
		return errs.New(errs.ErrInvalid, "only one of %s and %s is volatile, so a crash could lose the job between them; "+
			"put a copy instead", s.disk.Root, into.disk.Root)
	}
	if err := into.MergeOncePerBoot(ctx); err != nil {
		return err
	}
	found, err := into.catalog.SearchAll(ctx, o.Name.ID)
	if len(found) > 0 {
		return errs.New(errs.ErrExists, "%s already has a job %s", into.disk.Root, o.Name.ID)
	}
	return err
}

// mergeMoves removes the source name of each move whose target name has survived too.
func (s *Store) mergeMoves(ctx context.Context) error {
	for entry, err := range s.disk.List(movesDir) {
		if err != nil {
			return err
		}
		_, random, ours := names.ParseTempFile(entry.Name)
		maker, _ := executor.MakerOf(random)
		if !ours || entry.Type != 0 {
			continue
		}
		path := names.Path{Dir: movesDir, File: entry.Name}
		record, err := records.Read[moveRecord](s.ext, path)
		if err == nil {
			err = s.mergeMove(ctx, record)
		} else if errors.Is(err, errs.ErrCorrupt) {
			err = nil // it was never durable, so its move never began
		}
		if alive, _ := s.disk.Alive(maker); err == nil && !alive {
			err = s.disk.Unlink(path)
		}
		if err := errs.IgnoreAbsent(err); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) mergeMove(ctx context.Context, record moveRecord) error {
	other := record.Target
	if other.Queue == s.layout.Queue {
		other = record.Source
	}
	disk, layout, err := OpenRoot(s.sys, string(other.Root))
	if errors.Is(err, errs.ErrNotQueue) {
		return nil
	} else if err != nil {
		return err
	}
	defer disk.Close()
	opened := New(disk, layout, s.totals)
	source, target := s, opened
	if other.Queue == record.Source.Queue {
		source, target = opened, s
	}
	stale := names.SplitPath(record.SourcePath)
	if _, err := source.catalog.Parse(stale); err != nil || opened.layout.Queue != other.Queue {
		return nil
	}
	arrived, err := target.catalog.SearchAll(ctx, record.ID)
	if len(arrived) == 0 {
		return err
	}
	kept, err := target.disk.Stat(arrived[0].Path)
	if err != nil {
		return err
	}
	dropped, err := source.disk.Stat(stale)
	if err != nil || dropped.Inode != kept.Inode || dropped.Device != kept.Device {
		return err // another inode is a copy of the queue, which keeps its job
	} else if dropped.Links < 2 {
		return errUnchecked(source.disk.Abs(stale.String()), target.disk.Abs(arrived[0].Path.String()))
	}
	if err := target.disk.SyncDir(arrived[0].Path.Dir); err != nil {
		return err
	}
	return source.disk.Do(executor.Move{From: stale})
}
