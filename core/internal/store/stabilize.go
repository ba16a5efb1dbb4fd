package store

import (
	"cmp"
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/names"
)

// compactionWait bounds the wait for a compaction of the same receipt, since an ack takes no context.
const compactionWait = 5 * time.Second

// rewrite writes a job's directory entry again, by renaming it to its next generation and back. A
// failed fsync leaves the entry's block marked clean, so no later fsync would write it otherwise. If
// this stops half way, the job is in the same state under a valid name.
func (s *Store) rewrite(entry catalog.Entry) ([]*executor.Step, error) {
	alias := entry.Name
	alias.Generation++
	away := s.layout.Path(alias)
	var steps []*executor.Step
	for _, ends := range [][2]names.Path{{entry.Path, away}, {away, entry.Path}} {
		step, err := s.disk.Begin(executor.Move{From: ends[0], To: ends[1], Remedy: true})
		if err != nil {
			return steps, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// StabilizeAll is Stabilize for those of the names that exist, under few barriers.
func (s *Store) StabilizeAll(entries []catalog.Entry) (err error) {
	bulk := s.NewBulk()
	for i := 0; i < len(entries) && err == nil; i++ {
		steps, failure := s.rewrite(entries[i])
		for _, step := range steps {
			bulk.Add(&Change{step: *step}) // it is no transition, so it has nothing but barriers
		}
		err = errs.IgnoreAbsent(failure)
	}
	_, barrierErr := bulk.Commit()
	return cmp.Or(err, barrierErr)
}

// Stabilize makes a visible name durable, even if an earlier barrier for it failed, and then the
// absence of the names that the job had in the directories left. ENOENT means that it has moved on.
func (s *Store) Stabilize(entry catalog.Entry, left ...string) error {
	if entry.Name.State == names.Receipt {
		waiting, cancel := context.WithTimeout(context.Background(), compactionWait)
		defer cancel()
		held, err := s.HoldReceipt(waiting, entry.Path)
		if err != nil {
			return err
		}
		defer held.Close()
	}
	steps, err := s.rewrite(entry)
	s.disk.Commit(steps...)
	for _, step := range steps {
		if step.Err != nil {
			return step.Err
		}
	}
	for _, dir := range left {
		if err == nil && dir != entry.Path.Dir {
			err = s.disk.SyncIfPresent(dir)
		}
	}
	return err
}
