package records

import (
	"iter"
	"sync"
)

// ReadAhead runs items in a goroutine and yields, each time, all that have arrived since the
// last. A fast source thus makes large batches, and a slow one is never kept waiting for a batch
// to fill. Reading pauses while maxCount items, or maxBytes by size, are waiting.
//
// If the caller stops early, the goroutine ends once its read in progress returns.
func ReadAhead[T any](items iter.Seq[T], size func(T) int, maxCount, maxBytes int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		box := &mailbox[T]{}
		box.changed.L = &box.mu
		defer box.close()
		go func() {
			defer box.close()
			for item := range items {
				if !box.put(item, size(item), maxCount, maxBytes) {
					return
				}
			}
		}()
		for batch := box.takeAll(); len(batch) > 0 && yield(batch); {
			batch = box.takeAll()
		}
	}
}

type mailbox[T any] struct {
	mu      sync.Mutex
	changed sync.Cond
	items   []T
	bytes   int
	closed  bool
}

// put adds an item, waits until there is room for another, and reports whether one is wanted.
func (m *mailbox[T]) put(item T, size, maxCount, maxBytes int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items, m.bytes = append(m.items, item), m.bytes+size
	m.changed.Broadcast()
	for !m.closed && (len(m.items) >= maxCount || m.bytes >= maxBytes) {
		m.changed.Wait()
	}
	return !m.closed
}

// takeAll waits for at least one item. It returns none once the mailbox is closed and empty.
func (m *mailbox[T]) takeAll() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.items) == 0 && !m.closed {
		m.changed.Wait()
	}
	items := m.items
	m.items, m.bytes = nil, 0
	m.changed.Broadcast()
	return items
}

func (m *mailbox[T]) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.changed.Broadcast()
}
