package store

import (
	"cmp"
	"context"

	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Bulk lets any number of transitions share their barriers. Each holds directories open until then, so
// it commits early when descriptors run short. It is for one goroutine, and must end with Commit.
type Bulk struct {
	store     *Store
	begun     []*Change
	committed []*Change
	failure   error
}

// NewBulk returns an empty one.
func (s *Store) NewBulk() *Bulk { return &Bulk{store: s} }

// Add takes a change that has begun.
func (b *Bulk) Add(c *Change) {
	b.begun = append(b.begun, c)
	if b.store.disk.Crowded() {
		b.flush()
	}
}

// Begin is [Store.Begin] and Add.
func (b *Bulk) Begin(ctx context.Context, from names.Path, t ticket.Transition) error {
	c, err := b.store.Begin(ctx, from, t)
	if err == nil {
		b.Add(c)
	}
	return err
}

func (b *Bulk) flush() {
	if len(b.begun) == 0 {
		return
	}
	b.store.Commit(b.begun...)
	for _, c := range b.begun {
		if err := c.Outcome(); err != nil {
			b.failure = cmp.Or(b.failure, Incidental(err))
		} else {
			b.committed = append(b.committed, c)
		}
	}
	b.begun = b.begun[:0]
}

// Commit returns the changes that are durable, and why the first of the others is not.
func (b *Bulk) Commit() ([]*Change, error) {
	b.flush()
	return b.committed, b.failure
}

// Paths returns the places that changes have led to.
func Paths(changes []*Change) []names.Path {
	paths := make([]names.Path, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}
