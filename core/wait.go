package core

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/query"
)

// Wait blocks until each job is finished, and returns their states in order: [Receipt], [Dead] or
// [Quarantine]. One of the [Queue.DeadLetters] counts as dead. It fails with [ErrNotFound] as soon as one of
// them does not exist. With any error it returns the states that it last saw, and zero for a job that it
// did not find. It looks once even if ctx has ended.
func (q *Queue) Wait(ctx context.Context, ids ...JobID) ([]State, error) {
	states := make([]State, len(ids))
	err := q.runUntilClosed(ctx, func(ctx context.Context) (err error) {
		states, err = query.Wait(ctx, q.dir, ids...)
		return err
	})
	return states, err
}

// DeadLetter is a job that a worker has moved to its [WorkOptions].DeadLetter queue.
type DeadLetter struct {
	ID    JobID
	Queue string // that queue's absolute path
}

// DeadLetters lists the jobs that failed in this queue and are now in a dead-letter queue, in any state.
// With ids, it looks only for those.
func (q *Queue) DeadLetters(ctx context.Context, ids ...JobID) ([]DeadLetter, error) {
	return call(q, func() (letters []DeadLetter, err error) {
		found, err := history.DeadLetters(ctx, q.dir, ids...)
		for _, letter := range found {
			letters = append(letters, DeadLetter(letter))
		}
		return letters, err
	})
}

// WaitEmpty blocks until no job is ready, leased or delayed.
func (q *Queue) WaitEmpty(ctx context.Context) error {
	return q.runUntilClosed(ctx, func(ctx context.Context) error { return query.WaitEmpty(ctx, q.dir) })
}
